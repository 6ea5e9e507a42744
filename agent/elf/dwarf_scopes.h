/* A function's whole name. g++ writes no mangled name for one that is private to its file, so its
 * namespaces and classes have to be found from where it is declared. */
#pragma once

#include <elfutils/libdw.h>

typedef struct DwarfScopes DwarfScopes;

DwarfScopes *dwarf_scopes_new(void);
void dwarf_scopes_free(DwarfScopes *scopes);

/* The mangled name if there is one, else such as `(anonymous namespace)::Reader::advance`, or NULL.
 * It lasts as long as `scopes` and the DWARF both do. */
const char *dwarf_scopes_name(DwarfScopes *scopes, Dwarf_Die *function);
