#include "agent/elf/dwarf_names.h"

#include <dwarf.h>

#include "agent/elf/dwarf_lines.h"
#include "agent/elf/dwarf_scopes.h"
#include "agent/elf/sorted.h"

#define MAX_NESTING 128

/* The addresses that the entry at `die` in .debug_info covers. */
typedef struct {
    uint64_t start, end;
    Dwarf_Off die;
} Extent;

typedef struct {
    GArray *functions; /* of Extent, sorted */
    DwarfLines *lines;
} Unit;

struct DwarfNames {
    const ElfFile *file;
    Dwarf *dwarf;
    Dwarf *shared;
    LineSections line_sections;
    DwarfScopes *scopes;
    GArray *unit_extents; /* sorted */
    GHashTable *units;    /* those that were asked about, by offset */
    GStringChunk *paths;
};

static bool is_debug_section(const char *name)
{
    return g_str_has_prefix(name, ".debug_") || g_str_has_prefix(name, ".zdebug_");
}

static bool is_needed(const char *name)
{
    static const char *const needed[] = {"info",   "abbrev",   "line", "line_str",    "str",
                                         "ranges", "rnglists", "addr", "str_offsets", NULL};
    return g_strv_contains(needed, strchr(name, '_') + 1);
}

bool dwarf_names_present(const ElfFile *file)
{
    return elf_file_find(file, ".debug_info") || elf_file_find(file, ".zdebug_info");
}

uint64_t dwarf_names_inflated_size(const ElfFile *file)
{
    uint64_t total = 0;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf_file_handle(file), section));) {
        const char *name = elf_file_describe(file, section, &header);
        if (is_debug_section(name) && is_needed(name))
            total += MIN(elf_file_inflated_size(file, section), UINT32_MAX);
    }
    return total;
}

/* libdw inflates every section that it knows, so hide those about variables, macros and types. */
static Dwarf *open_dwarf(const ElfFile *file)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf_file_handle(file), section));) {
        const char *name = elf_file_describe(file, section, &header);
        if (is_debug_section(name) && !(is_needed(name) && elf_file_inflate(file, section))) {
            header.sh_type = SHT_NOBITS;
            gelf_update_shdr(section, &header);
        }
    }
    return dwarf_begin_elf(elf_file_handle(file), DWARF_C_READ, NULL);
}

static void add_extents(GArray *extents, Dwarf_Die *die)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;) {
        /* The linker leaves the address 0 in entries for code that it discarded. */
        if (start && start < end)
            g_array_append_val(extents, ((Extent){start, end, dwarf_dieoffset(die)}));
    }
}

static bool find_extent(Dwarf *dwarf, const GArray *extents, uint64_t address, Dwarf_Die *die)
{
    const Extent *sorted = (const Extent *)extents->data;
    size_t count = sorted_count_up_to(sorted, extents->len, sizeof(Extent), 8, address);
    return count && address < sorted[count - 1].end &&
           dwarf_offdie(dwarf, sorted[count - 1].die, die);
}

/* Old compilers give a unit a base address and no ranges. Its functions have theirs. */
static void add_childrens_extents(GArray *extents, Dwarf_Die *unit)
{
    guint first = extents->len;
    Dwarf_Die die;
    for (int end = dwarf_child(unit, &die); !end; end = dwarf_siblingof(&die, &die))
        add_extents(extents, &die);
    for (guint i = first; i < extents->len; i++)
        g_array_index(extents, Extent, i).die = dwarf_dieoffset(unit);
}

/* From the units' own ranges, since clang writes no .debug_aranges. */
static GArray *index_units(Dwarf *dwarf)
{
    GArray *extents = g_array_new(false, false, sizeof(Extent));
    Dwarf_Die unit;
    for (Dwarf_CU *at = NULL; dwarf_get_units(dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;) {
        if (!unit.addr)
            continue;
        if (dwarf_hasattr(&unit, DW_AT_ranges) || dwarf_hasattr(&unit, DW_AT_high_pc))
            add_extents(extents, &unit);
        else if (dwarf_hasattr(&unit, DW_AT_low_pc))
            add_childrens_extents(extents, &unit);
    }
    g_array_sort(extents, sorted_compare);
    return extents;
}

/* Definitions can be anywhere: in namespaces, and for lambdas in a class inside a function. */
static void index_functions(GArray *extents, Dwarf_Die *parent, unsigned depth)
{
    Dwarf_Die die;
    if (depth > MAX_NESTING || dwarf_child(parent, &die) != 0)
        return;
    do {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram && dwarf_hasattr(&die, DW_AT_declaration))
            continue;
        if (tag == DW_TAG_subprogram)
            add_extents(extents, &die);
        if (tag != DW_TAG_inlined_subroutine && tag != DW_TAG_enumeration_type)
            index_functions(extents, &die, depth + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

static const Unit *read_unit(DwarfNames *names, Dwarf_Die *die)
{
    void *key = GSIZE_TO_POINTER(dwarf_dieoffset(die));
    Unit *unit = g_hash_table_lookup(names->units, key);
    if (unit)
        return unit;
    unit = g_new(Unit, 1);
    unit->lines = dwarf_lines_new(die, &names->line_sections, names->paths);
    unit->functions = g_array_new(false, false, sizeof(Extent));
    index_functions(unit->functions, die, 0);
    g_array_sort(unit->functions, sorted_compare);
    g_hash_table_insert(names->units, key, unit);
    return unit;
}

static void free_unit(void *data)
{
    Unit *unit = data;
    g_array_unref(unit->functions);
    dwarf_lines_free(unit->lines);
    g_free(unit);
}

/* libdw has inflated it by now. */
static Span section_bytes(const ElfFile *file, const char *name)
{
    g_autofree char *plain = g_strconcat(".debug_", name, NULL);
    g_autofree char *compressed = g_strconcat(".zdebug_", name, NULL);
    Elf_Data *data =
        elf_getdata(elf_file_find(file, plain) ?: elf_file_find(file, compressed), NULL);
    return data && data->d_buf ? (Span){data->d_buf, data->d_size} : (Span){0};
}

/* libdw frees nothing until it is closed. Inflated sections belong to the ELF file, and stay. */
static bool reopen(DwarfNames *names)
{
    dwarf_end(names->dwarf);
    names->dwarf = open_dwarf(names->file);
    if (names->dwarf && names->shared)
        dwarf_setalt(names->dwarf, names->shared);
    return names->dwarf;
}

DwarfNames *dwarf_names_new(const ElfFile *file, const ElfFile *shared)
{
    g_autoptr(DwarfNames) names = g_new0(DwarfNames, 1);
    names->file = file;
    names->shared = shared ? open_dwarf(shared) : NULL;
    names->units = g_hash_table_new_full(NULL, NULL, NULL, free_unit);
    names->paths = g_string_chunk_new(4096);
    names->scopes = dwarf_scopes_new();
    if (!reopen(names))
        return NULL;
    names->line_sections = (LineSections){
        section_bytes(file, "line"), section_bytes(file, "line_str"), section_bytes(file, "str")};
    names->unit_extents = index_units(names->dwarf);
    return reopen(names) ? g_steal_pointer(&names) : NULL;
}

void dwarf_names_free(DwarfNames *names)
{
    g_hash_table_unref(names->units);
    g_clear_pointer(&names->unit_extents, g_array_unref);
    g_string_chunk_free(names->paths);
    dwarf_scopes_free(names->scopes);
    dwarf_end(names->dwarf);
    dwarf_end(names->shared);
    g_free(names);
}

static SourceFrame describe_function(DwarfNames *names, Dwarf_Die *die)
{
    SourceFrame frame = {dwarf_scopes_name(names->scopes, die)};
    Dwarf_Attribute attribute;
    Dwarf_Word line = 0;
    dwarf_formudata(dwarf_attr_integrate(die, DW_AT_decl_line, &attribute), &line);
    frame.start_line = (uint32_t)line;
    return frame;
}

/* Finds the call that was inlined directly into `scope` and covers `address`. */
static bool find_inlined_call(Dwarf_Die *scope, uint64_t address, unsigned depth, Dwarf_Die *call)
{
    Dwarf_Die die;
    if (depth > MAX_NESTING || dwarf_child(scope, &die) != 0)
        return false;
    do {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&die, address) > 0) {
            *call = die;
            return true;
        }
        /* A block's ranges may be missing, or leave out some of its children's. */
        if (tag == DW_TAG_lexical_block && find_inlined_call(&die, address, depth + 1, call))
            return true;
    } while (dwarf_siblingof(&die, &die) == 0);
    return false;
}

static void place_at_call(SourceFrame *caller, const Unit *unit, Dwarf_Die *call)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file = UINT64_MAX, line = 0;
    dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file);
    dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line);
    caller->file = dwarf_lines_file(unit->lines, file);
    caller->line = (uint32_t)line;
}

bool dwarf_names_find(DwarfNames *names, uint64_t address, SourceChain *chain)
{
    Dwarf_Die scope;
    if (!find_extent(names->dwarf, names->unit_extents, address, &scope))
        return false;

    const Unit *unit = read_unit(names, &scope);
    bool in_function = find_extent(names->dwarf, unit->functions, address, &scope);
    chain->frames[0] = in_function ? describe_function(names, &scope) : (SourceFrame){0};
    chain->count = 1;
    while (in_function && chain->count < MAX_INLINE_DEPTH &&
           find_inlined_call(&scope, address, 0, &scope)) {
        place_at_call(&chain->frames[chain->count - 1], unit, &scope);
        chain->frames[chain->count++] = describe_function(names, &scope);
    }
    dwarf_lines_place(unit->lines, address, &chain->frames[chain->count - 1]);
    return true;
}
