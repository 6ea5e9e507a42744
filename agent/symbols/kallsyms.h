/* The kernel's functions, with those of its modules and BPF programs. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct Kallsyms Kallsyms;

/* Reads a file in the format of /proc/kallsyms. NULL if it cannot be read or shows no addresses. */
Kallsyms *kallsyms_read(const char *path);
void kallsyms_free(Kallsyms *kallsyms);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Kallsyms, kallsyms_free)

/* The function's name, or NULL. */
const char *kallsyms_find(const Kallsyms *kallsyms, uint64_t address);

/* Whether the address is in the kernel's own code, whose names cannot go out of date. */
bool kallsyms_is_built_in(const Kallsyms *kallsyms, uint64_t address);
