#include "agent/elf/symbol_index.h"

#include <lzma.h>

#include "agent/elf/function_size.h"
#include "agent/elf/sorted.h"

#define MAX_SYMBOLS (2u << 20)
#define MAX_MINI_DEBUG_BYTES ((size_t)32 << 20)
#define MAX_MEASURED_SIZE 16384
#define PLT_ENTRY_SIZE 16
#define RESERVED_GOT_SLOTS 3
#define FEW_EXPORTS 8 /* a static, position-independent program has a table, with little in it */

/* Where a symbol came from, which says what its name is an offset into. */
typedef enum {
    FROM_SYMTAB,
    FROM_DYNSYM,
    FROM_PLT,
    SOURCE_COUNT,
} Source;

typedef struct {
    uint64_t address;
    uint32_t name;
    uint32_t size : 29;
    uint32_t unsized : 1; /* `size` is only an upper bound */
    uint32_t source : 2;
} Symbol;

#define MAX_SYMBOL_SIZE ((1u << 29) - 1)

struct SymbolIndex {
    GArray *symbols;
    Span names[SOURCE_COUNT];
    ElfFile *mini_debug;
    char *stub_name;
};

typedef struct {
    Elf_Data *entries;
    Span names;
} SymbolTable;

static SymbolTable find_table(const ElfFile *file, GElf_Word type)
{
    Elf *elf = elf_file_handle(file);
    GElf_Shdr header, names;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type == type &&
            gelf_getshdr(elf_getscn(elf, header.sh_link), &names))
            return (SymbolTable){elf_getdata(section, NULL),
                                 span_slice(elf_file_bytes(file), names.sh_offset, names.sh_size)};
    return (SymbolTable){0};
}

#define EXPORT_TEXT(name) #name,

/* A static program exports nothing, and neither need one that has CPython linked in. */
static SymbolTable find_exports(const ElfFile *file)
{
    SymbolTable exported = find_table(file, SHT_DYNSYM), all = find_table(file, SHT_SYMTAB);
    bool is_static =
        !exported.entries || exported.entries->d_size <= FEW_EXPORTS * sizeof(GElf_Sym);
    return all.entries && (is_static || elf_file_section(file, ".PyRuntime").bytes.size) ? all
                                                                                         : exported;
}

void symbol_index_read_exports(const ElfFile *file, Export exports[EXPORT_COUNT])
{
    static const char *const names[] = {EXPORT_NAMES(EXPORT_TEXT)};
    SymbolTable table = find_exports(file);
    GElf_Sym symbol;
    for (int i = 1; gelf_getsym(table.entries, i, &symbol); i++) {
        const char *name = span_string(table.names, symbol.st_name);
        for (int known = 0; name && symbol.st_shndx != SHN_UNDEF && known < EXPORT_COUNT; known++)
            if (strcmp(name, names[known]) == 0)
                exports[known] = (Export){symbol.st_value, symbol.st_size,
                                          span_uint(elf_file_at(file, symbol.st_value), 0, 8)};
    }
}

static void add(SymbolIndex *index, Symbol symbol)
{
    if (symbol.size && symbol.name && index->symbols->len < MAX_SYMBOLS)
        g_array_append_val(index->symbols, symbol);
}

/* Assembly often gives its entry points neither a type nor a size. */
static bool may_be_code(const GElf_Sym *symbol)
{
    unsigned type = GELF_ST_TYPE(symbol->st_info);
    return symbol->st_shndx != SHN_UNDEF &&
           (type == STT_FUNC || type == STT_GNU_IFUNC ||
            (type == STT_NOTYPE && GELF_ST_BIND(symbol->st_info) != STB_LOCAL));
}

static uint64_t room_in_code_section(const ElfFile *file, const GElf_Sym *symbol)
{
    GElf_Shdr section;
    if (!gelf_getshdr(elf_getscn(elf_file_handle(file), symbol->st_shndx), &section) ||
        !(section.sh_flags & SHF_EXECINSTR) || symbol->st_value - section.sh_addr > section.sh_size)
        return 0;
    return section.sh_size - (symbol->st_value - section.sh_addr);
}

/* In a full table the next symbol ends one that has no size. Among exported symbols it may be many
 * hidden functions away, as after musl's memset, so there the code has to say. */
static uint64_t size_of(const ElfFile *file, const GElf_Sym *symbol, Source source)
{
    if (symbol->st_size)
        return symbol->st_size;
    uint64_t room = room_in_code_section(file, symbol);
    if (source != FROM_DYNSYM)
        return room;
    Span code = span_slice(elf_file_at(file, symbol->st_value), 0, MIN(room, MAX_MEASURED_SIZE));
    return function_size_of_code(elf_file_header(file)->e_machine, code);
}

static bool add_table(SymbolIndex *index, const ElfFile *file, GElf_Word type, Source source)
{
    SymbolTable table = find_table(file, type);
    guint before = index->symbols->len;
    GElf_Sym symbol;
    for (int i = 1; gelf_getsym(table.entries, i, &symbol); i++) {
        if (!may_be_code(&symbol))
            continue;
        uint64_t size = size_of(file, &symbol, source);
        add(index, (Symbol){.address = symbol.st_value,
                            .name = symbol.st_name,
                            .size = MIN(size, MAX_SYMBOL_SIZE),
                            .unsized = !symbol.st_size,
                            .source = source});
    }
    index->names[source] = table.names;
    return index->symbols->len > before;
}

/* Stubs are in the order of their GOT slots, and end their section, whose header varies. */
static void add_stubs(SymbolIndex *index, const ElfFile *file, const char *section)
{
    ElfRange stubs = elf_file_section(file, section);
    ElfRange slots = elf_file_section(file, ".got.plt");
    if (!slots.address)
        slots = elf_file_section(file, ".got");
    SymbolTable table = find_table(file, SHT_DYNSYM);
    Elf_Data *relocations = elf_getdata(elf_file_find(file, ".rela.plt"), NULL);
    uint64_t count = relocations ? relocations->d_size / sizeof(Elf64_Rela) : 0;
    uint64_t header = stubs.bytes.size - count * PLT_ENTRY_SIZE;
    if (header > 2 * PLT_ENTRY_SIZE)
        return;

    index->names[FROM_PLT] = table.names;
    GElf_Rela relocation;
    GElf_Sym symbol;
    for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
        uint64_t slot = (relocation.r_offset - slots.address) / 8 - RESERVED_GOT_SLOTS;
        if (slot < count && gelf_getsym(table.entries, (int)GELF_R_SYM(relocation.r_info), &symbol))
            add(index, (Symbol){.address = stubs.address + header + slot * PLT_ENTRY_SIZE,
                                .name = symbol.st_name,
                                .size = PLT_ENTRY_SIZE,
                                .source = FROM_PLT});
    }
}

/* MiniDebugInfo is an xz-compressed ELF file with the symbols that .dynsym lacks. */
static ElfFile *open_mini_debug(const ElfFile *binary)
{
    Span packed = elf_file_section(binary, ".gnu_debugdata").bytes;
    for (size_t room = packed.size * 8; room && room <= MAX_MINI_DEBUG_BYTES; room *= 2) {
        g_autofree uint8_t *bytes = g_malloc(room);
        uint64_t memory_limit = UINT64_MAX;
        size_t read = 0, size = 0;
        lzma_ret result = lzma_stream_buffer_decode(&memory_limit, 0, NULL, packed.data, &read,
                                                    packed.size, bytes, &size, room);
        if (result == LZMA_OK)
            return elf_file_take(g_realloc(g_steal_pointer(&bytes), size), size);
        if (result != LZMA_BUF_ERROR)
            break;
    }
    return NULL;
}

static const char *name_of(const SymbolIndex *index, const Symbol *symbol)
{
    return span_string(index->names[symbol->source], symbol->name);
}

/* Of two names for one address, the one that a programmer wrote: malloc, not __libc_malloc. */
static bool is_better_alias(const SymbolIndex *index, const Symbol *a, const Symbol *b)
{
    const char *left = name_of(index, a), *right = name_of(index, b);
    if (!left || !right)
        return left;
    if (a->unsized != b->unsized)
        return b->unsized;
    size_t left_marks = strspn(left, "_"), right_marks = strspn(right, "_");
    if (left_marks != right_marks)
        return left_marks < right_marks;
    size_t left_length = strlen(left), right_length = strlen(right);
    return left_length != right_length ? left_length < right_length : strcmp(left, right) < 0;
}

/* Keeps one symbol for each address, and drops labels that are inside a sized function. */
static void sort_and_prune(SymbolIndex *index)
{
    g_array_sort(index->symbols, sorted_compare);
    Symbol *symbols = (Symbol *)index->symbols->data;
    guint kept = 0;
    for (guint i = 0; i < index->symbols->len; i++) {
        Symbol *last = kept ? &symbols[kept - 1] : NULL;
        if (last && last->address == symbols[i].address) {
            if (is_better_alias(index, &symbols[i], last))
                *last = symbols[i];
        } else if (!last || last->unsized || !symbols[i].unsized ||
                   symbols[i].address - last->address >= last->size) {
            symbols[kept++] = symbols[i];
        }
    }
    GArray *exact = g_array_sized_new(false, false, sizeof(Symbol), kept);
    g_array_append_vals(exact, symbols, kept);
    g_array_unref(index->symbols);
    index->symbols = exact;
}

SymbolIndex *symbol_index_new(const ElfFile *binary, const ElfFile *debug_file)
{
    SymbolIndex *index = g_new0(SymbolIndex, 1);
    index->symbols = g_array_new(false, false, sizeof(Symbol));

    bool complete = (debug_file && add_table(index, debug_file, SHT_SYMTAB, FROM_SYMTAB)) ||
                    add_table(index, binary, SHT_SYMTAB, FROM_SYMTAB);
    if (!complete) {
        add_table(index, binary, SHT_DYNSYM, FROM_DYNSYM);
        index->mini_debug = open_mini_debug(binary);
        if (index->mini_debug)
            add_table(index, index->mini_debug, SHT_SYMTAB, FROM_SYMTAB);
    }
    add_stubs(index, binary, ".plt");
    add_stubs(index, binary, ".plt.sec");
    sort_and_prune(index);
    return index;
}

void symbol_index_free(SymbolIndex *index)
{
    g_array_unref(index->symbols);
    g_clear_pointer(&index->mini_debug, elf_file_free);
    g_free(index->stub_name);
    g_free(index);
}

const char *symbol_index_find(SymbolIndex *index, uint64_t address, Reach *reach)
{
    const Symbol *symbols = (const Symbol *)index->symbols->data;
    size_t count = sorted_count_up_to(symbols, index->symbols->len, sizeof(Symbol), 8, address);
    uint64_t start = count ? symbols[count - 1].address : 0;
    uint64_t size = count ? symbols[count - 1].size : 0;
    uint64_t last = count < index->symbols->len ? symbols[count].address - 1 : UINT64_MAX;
    if (address - start >= size) {
        *reach = reach_between(start + size, address, last);
        return NULL;
    }
    *reach = reach_between(start, address, MIN(start + size - 1, last));

    const char *name = name_of(index, &symbols[count - 1]);
    if (!name || symbols[count - 1].source != FROM_PLT)
        return name;
    g_free(index->stub_name);
    return index->stub_name = g_strconcat(name, "@plt", NULL);
}
