#include "agent/symbols/child/resolver_cache.h"

#include <malloc.h>

#include "agent/elf/resolver.h"
#include "agent/managed/managed_names.h"
#include "agent/symbols/frame_codec.h"

#define MAX_RESOLVERS 256
#define SYMBOLS_BUDGET ((size_t)8 << 20)
#define DWARF_BUDGET ((size_t)24 << 20)
#define TURN_MICROSECONDS 100000
#define TURN_BYTES (1u << 20)

typedef struct {
    uint64_t key;
    Resolver *resolver;    /* NULL for an assembly */
    ManagedNames *managed; /* NULL for a file with no .NET code */
} Entry;

static void free_entry(Entry *entry)
{
    g_clear_pointer(&entry->resolver, resolver_free);
    g_clear_pointer(&entry->managed, managed_names_free);
    g_free(entry);
}

static Entry *take_entry(ResolverCache *cache, uint64_t key)
{
    for (GList *link = cache->entries.head; link; link = link->next) {
        Entry *entry = link->data;
        if (entry->key == key) {
            g_queue_delete_link(&cache->entries, link);
            return entry;
        }
    }
    return NULL;
}

static Resolver *open_resolver(FileSet files)
{
    ElfFile *opened[FILE_ROLE_COUNT] = {0};
    for (int role = 0; role < FILE_ROLE_COUNT; role++) {
        if (files.fds[role] >= 0)
            opened[role] = elf_file_open(files.fds[role]);
        if (!opened[FILE_BINARY])
            return NULL;
    }
    return resolver_new(opened[FILE_BINARY], opened[FILE_DEBUG], opened[FILE_SHARED_DEBUG]);
}

static Entry *open_entry(uint64_t key, FileSet files)
{
    g_autoptr(GBytes) file = managed_file_map(files.fds[FILE_BINARY]);
    g_autoptr(GBytes) pdb = managed_file_map(files.fds[FILE_DEBUG]);
    Entry entry = {key, open_resolver(files), managed_names_new(file, pdb)};
    return entry.resolver || entry.managed ? g_memdup2(&entry, sizeof entry) : NULL;
}

static size_t heap_size(void)
{
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

/* Drops the least recently used until the heap fits. */
static void trim(ResolverCache *cache, size_t budget)
{
    guint before = cache->entries.length;
    while (cache->entries.length > MAX_RESOLVERS || (cache->entries.length && heap_size() > budget))
        free_entry(g_queue_pop_tail(&cache->entries));
    if (cache->entries.length < before)
        malloc_trim(0);
}

static void resolve_for_one_turn(const Entry *entry, const ParseRequest *request, GByteArray *out)
{
    int64_t deadline = g_get_monotonic_time() + TURN_MICROSECONDS;
    for (uint32_t i = 0; i < request->offset_count; i++) {
        SourceChain chain;
        bool is_managed =
            entry->managed && managed_names_find(entry->managed, request->offsets[i], &chain);
        if (!is_managed && entry->resolver)
            resolver_find(entry->resolver, request->offsets[i], &chain);
        frame_codec_write(out, &chain);
        if (out->len > TURN_BYTES || g_get_monotonic_time() > deadline)
            break;
    }
}

SymbolProblem resolver_cache_resolve(ResolverCache *cache, const ParseRequest *request,
                                     FileSet files, GByteArray *out)
{
    Entry *entry = take_entry(cache, request->key);
    bool is_new = !entry;
    if (is_new && !(entry = open_entry(request->key, files)))
        return PROBLEM_NOT_ELF;

    bool use_dwarf = request->use_dwarf && entry->resolver;
    size_t budget = use_dwarf ? DWARF_BUDGET : SYMBOLS_BUDGET;
    SymbolProblem problem = use_dwarf ? resolver_use_dwarf(entry->resolver) : PROBLEM_NONE;
    if (problem) {
        free_entry(entry);
        return problem;
    }
    resolve_for_one_turn(entry, request, out);

    /* Symbols are indexed once, but DWARF grows with each unit that is read. */
    if (is_new || use_dwarf) {
        size_t inflated = use_dwarf ? resolver_inflated_size(entry->resolver) : 0;
        trim(cache, MAX(budget, inflated + budget / 2));
        if (use_dwarf && heap_size() > inflated + budget) {
            free_entry(entry);
            malloc_trim(0);
            return PROBLEM_NONE;
        }
    }
    g_queue_push_head(&cache->entries, entry);
    return PROBLEM_NONE;
}

void resolver_cache_forget(ResolverCache *cache, uint64_t key)
{
    Entry *entry = take_entry(cache, key);
    if (entry) {
        free_entry(entry);
        malloc_trim(0);
    }
}
