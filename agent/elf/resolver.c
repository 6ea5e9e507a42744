#include "agent/elf/resolver.h"

#include "agent/elf/dwarf_names.h"
#include "agent/elf/go_names.h"
#include "agent/elf/symbol_index.h"

struct Resolver {
    ElfFile *binary, *debug_file, *shared_debug_file;
    uint64_t inflated_size;
    bool is_go;
    GoTable go;
    SymbolIndex *symbols; /* built on first use, which for pure Go is never */
    DwarfNames *dwarf;
};

static const ElfFile *file_with_dwarf(const Resolver *resolver)
{
    return resolver->debug_file ? resolver->debug_file : resolver->binary;
}

Resolver *resolver_new(ElfFile *binary, ElfFile *debug_file, ElfFile *shared_debug_file)
{
    Resolver *resolver = g_new(Resolver, 1);
    *resolver = (Resolver){binary, debug_file, shared_debug_file};
    resolver->is_go = go_table_open(&resolver->go, binary);
    resolver->inflated_size = dwarf_names_inflated_size(file_with_dwarf(resolver));
    if (shared_debug_file)
        resolver->inflated_size += dwarf_names_inflated_size(shared_debug_file);
    return resolver;
}

void resolver_free(Resolver *resolver)
{
    g_clear_pointer(&resolver->dwarf, dwarf_names_free);
    g_clear_pointer(&resolver->symbols, symbol_index_free);
    g_clear_pointer(&resolver->shared_debug_file, elf_file_free);
    g_clear_pointer(&resolver->debug_file, elf_file_free);
    elf_file_free(resolver->binary);
    g_free(resolver);
}

SymbolProblem resolver_use_dwarf(Resolver *resolver)
{
    if (resolver->inflated_size > MAX_INFLATED_DEBUG_BYTES)
        return PROBLEM_DEBUG_TOO_LARGE;
    if (!resolver->dwarf)
        resolver->dwarf = dwarf_names_new(file_with_dwarf(resolver), resolver->shared_debug_file);
    return resolver->dwarf ? PROBLEM_NONE : PROBLEM_DEBUG_UNREADABLE;
}

uint64_t resolver_inflated_size(const Resolver *resolver)
{
    return resolver->inflated_size;
}

static void find_native(Resolver *resolver, uint64_t address, SourceChain *chain)
{
    if (!resolver->dwarf || !dwarf_names_find(resolver->dwarf, address, chain)) {
        chain->frames[0] = (SourceFrame){0};
        chain->count = 1;
    }
    /* The symbol wins, so that a function has one name with and without debug information. */
    if (!resolver->symbols)
        resolver->symbols = symbol_index_new(resolver->binary, resolver->debug_file);
    const char *symbol = symbol_index_find(resolver->symbols, address, &chain->reach);
    if (symbol)
        chain->frames[0].name = symbol;
}

void resolver_find(Resolver *resolver, uint64_t offset, SourceChain *chain)
{
    uint64_t address;
    Reach segment;
    chain->count = 0;
    chain->is_managed = false;
    chain->reach = (Reach){0};
    if (!elf_file_address_of(resolver->binary, offset, &address, &segment))
        return;
    chain->mangled = !resolver->is_go || !go_names_find(&resolver->go, address, chain);
    if (chain->mangled)
        find_native(resolver, address, chain);
    bool has_lines = resolver->is_go || resolver->dwarf;
    chain->reach.below = has_lines ? 0 : MIN(chain->reach.below, segment.below);
    chain->reach.above = has_lines ? 0 : MIN(chain->reach.above, segment.above);

    unsigned named = 0;
    while (named < chain->count && chain->frames[named].name && chain->frames[named].name[0])
        named++;
    chain->count = named;
}
