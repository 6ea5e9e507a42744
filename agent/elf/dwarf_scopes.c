#include "agent/elf/dwarf_scopes.h"

#include <dwarf.h>
#include <glib.h>

#include "lib/base/demangle.h"

#define MAX_NESTING 64
#define MAX_REFERENCES 16
#define MAX_SCOPE_LENGTH 4096

/* Entries are keyed by where they are in memory, as a shared debug file has offsets of its own. */
struct DwarfScopes {
    GHashTable *units;  /* that have been read */
    GHashTable *scopes; /* of the declarations that need one, such as "io::Reader::" */
    GStringChunk *texts;
};

DwarfScopes *dwarf_scopes_new(void)
{
    DwarfScopes *scopes = g_new(DwarfScopes, 1);
    *scopes = (DwarfScopes){g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL),
                            g_string_chunk_new(4096)};
    return scopes;
}

void dwarf_scopes_free(DwarfScopes *scopes)
{
    g_hash_table_unref(scopes->units);
    g_hash_table_unref(scopes->scopes);
    g_string_chunk_free(scopes->texts);
    g_free(scopes);
}

static const char *mangled_name(Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(
        dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute)
            ?: dwarf_attr_integrate(function, DW_AT_MIPS_linkage_name, &attribute));
}

static Dwarf_Die declaration_of(Dwarf_Die die)
{
    Dwarf_Attribute attribute;
    for (unsigned i = 0; i < MAX_REFERENCES; i++) {
        Dwarf_Die next;
        if (!dwarf_formref_die(dwarf_attr(&die, DW_AT_abstract_origin, &attribute)
                                   ?: dwarf_attr(&die, DW_AT_specification, &attribute),
                               &next))
            break;
        die = next;
    }
    return die;
}

/* The scopes around an entry, innermost first. */
typedef struct Nest {
    const struct Nest *outer;
    Dwarf_Die *die;
} Nest;

static void append_scope(const DwarfScopes *scopes, const Nest *nest, GString *text)
{
    if (!nest->outer)
        return;
    int tag = dwarf_tag(nest->die);
    const char *mangled = tag == DW_TAG_subprogram ? mangled_name(nest->die) : NULL;
    const char *declared_in = g_hash_table_lookup(scopes->scopes, declaration_of(*nest->die).addr);
    g_autofree char *demangled = mangled ? demangle_symbol(mangled) : NULL;
    const char *name = demangled ?: dwarf_diename(nest->die);
    if (declared_in)
        g_string_append(text, declared_in);
    else if (!demangled)
        append_scope(scopes, nest->outer, text);

    if (!name && tag == DW_TAG_namespace)
        name = "(anonymous namespace)";
    else if (!name)
        name = dwarf_tag(nest->outer->die) == DW_TAG_subprogram ? "{lambda}" : "{unnamed type}";
    g_string_append_printf(text, "%.*s::", MAX_SCOPE_LENGTH, name);
    g_string_truncate(text, MIN(text->len, MAX_SCOPE_LENGTH));
}

/* A function that other files can call has no mangled name only if it is `extern "C"`. */
static bool needs_scope(Dwarf_Die *function, const Nest *nest)
{
    return nest->outer && dwarf_hasattr(function, DW_AT_name) && !mangled_name(function) &&
           !(dwarf_tag(nest->die) == DW_TAG_namespace && dwarf_hasattr(function, DW_AT_external));
}

static void read_children(DwarfScopes *scopes, Dwarf_Die *parent, const Nest *nest, unsigned depth)
{
    Dwarf_Die die;
    if (depth > MAX_NESTING || dwarf_child(parent, &die) != 0)
        return;
    const char *scope = NULL;
    do {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram && needs_scope(&die, nest)) {
            if (!scope) {
                g_autoptr(GString) text = g_string_new(NULL);
                append_scope(scopes, nest, text);
                scope = g_string_chunk_insert_const(scopes->texts, text->str);
            }
            g_hash_table_insert(scopes->scopes, die.addr, (void *)scope);
        }
        if (tag == DW_TAG_lexical_block)
            read_children(scopes, &die, nest, depth + 1);
        else if (tag == DW_TAG_namespace || tag == DW_TAG_class_type ||
                 tag == DW_TAG_structure_type || tag == DW_TAG_union_type ||
                 (tag == DW_TAG_subprogram && !dwarf_hasattr(&die, DW_AT_declaration)))
            read_children(scopes, &die, &(Nest){nest, &die}, depth + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

static bool is_c(Dwarf_Die *unit)
{
    int language = dwarf_srclang(unit);
    return language == DW_LANG_C || language == DW_LANG_C89 || language == DW_LANG_C99 ||
           language == DW_LANG_C11;
}

const char *dwarf_scopes_name(DwarfScopes *scopes, Dwarf_Die *function)
{
    const char *mangled = mangled_name(function), *name = dwarf_diename(function);
    Dwarf_Die declaration = declaration_of(*function), unit;
    if (mangled || !name || !dwarf_diecu(&declaration, &unit, NULL, NULL) || is_c(&unit))
        return mangled ?: name;
    if (g_hash_table_add(scopes->units, unit.addr))
        read_children(scopes, &unit, &(Nest){.die = &unit}, 0);
    const char *scope = g_hash_table_lookup(scopes->scopes, declaration.addr);
    g_autofree char *whole = g_strconcat(scope ?: "", name, NULL);
    return g_string_chunk_insert_const(scopes->texts, whole);
}
