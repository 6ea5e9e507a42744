/* The mapping pool is memory shared with the kernel. It is handed out in runs whose length is a
 * power of two, and a freed run waits for the next request of its length. */
#include "agent/sampler/code_map.h"

#include <bpf/bpf.h>
#include <sys/mman.h>

#include "lib/base/error.h"

#define POOL_BYTES (MAPPING_POOL_SIZE * sizeof(struct code_mapping))

/* The published mappings of one space, which the processes that have it share. */
typedef struct {
    struct process_code code;
    AddressSpace *space;
    unsigned users;
    const Mapping *sources[]; /* of each published mapping */
} Run;

struct CodeMap {
    Binaries *binaries;
    int processes_fd;
    struct code_mapping *pool;
    uint32_t pool_used;
    GQueue free_runs[MAPPING_SEARCH_STEPS + 1]; /* by the logarithm of their length */
    GHashTable *runs;                           /* by serial */
    GHashTable *processes;                      /* Run by PID */
    uint64_t overflows;
};

CodeMap *code_map_new(Programs *programs, Binaries *binaries, GError **error)
{
    void *pool = mmap(NULL, POOL_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED,
                      bpf_map__fd(programs->maps.mappings), 0);
    if (pool == MAP_FAILED) {
        fail_with(error, KILN_ERROR_FAILED, "cannot map a BPF array: %s", g_strerror(errno));
        return NULL;
    }
    CodeMap *map = g_new0(CodeMap, 1);
    map->binaries = binaries;
    map->processes_fd = bpf_map__fd(programs->maps.processes);
    map->pool = pool;
    map->runs = g_hash_table_new(g_int64_hash, g_int64_equal);
    map->processes = g_hash_table_new(NULL, NULL);
    return map;
}

static unsigned size_class(uint32_t count)
{
    return g_bit_storage(count - 1);
}

static bool allocate(CodeMap *map, uint32_t count, uint32_t *first)
{
    GQueue *free_runs = &map->free_runs[size_class(count)];
    uint32_t length = 1U << size_class(count);
    if (free_runs->length) {
        *first = GPOINTER_TO_UINT(g_queue_pop_head(free_runs));
    } else if (map->pool_used + length <= MAPPING_POOL_SIZE) {
        *first = map->pool_used;
        map->pool_used += length;
    } else {
        return false;
    }
    return true;
}

/* Until the table has come, the binary's segments may be unknown too. */
static void link_table(CodeMap *map, const Mapping *source, struct code_mapping *published)
{
    uint32_t table = binaries_table(map->binaries, source->file->binary);
    size_t count;
    const LoadSegment *segments = binary_segments(source->file->binary, &count);
    bool located = false;
    for (size_t i = 0; i < count && !located; i++) {
        const LoadSegment *segment = &segments[i];
        located = source->offset < segment->offset + segment->size &&
                  segment->offset < source->offset + published->size;
        published->elf_address = segment->address + (source->offset - segment->offset);
    }
    __atomic_store_n(&published->table, located || table == TABLE_PENDING ? table : TABLE_NONE,
                     __ATOMIC_RELEASE);
}

static Run *run_new(CodeMap *map, AddressSpace *space)
{
    Run *run = g_malloc0(sizeof *run + space->count * sizeof *run->sources);
    run->space = address_space_ref(space);
    run->code.serial = space->files_serial;
    uint32_t count = 0;
    for (unsigned i = 0; i < space->count && count < MAX_PROCESS_MAPPINGS; i++)
        if (space->mappings[i].file && space->mappings[i].file->binary)
            run->sources[count++] = &space->mappings[i];
    if (count && !allocate(map, count, &run->code.first_mapping)) {
        map->overflows++;
        count = 0;
    }

    run->code.mapping_count = count;
    for (uint32_t i = 0; i < count; i++) {
        const Mapping *source = run->sources[i];
        struct code_mapping *published = &map->pool[run->code.first_mapping + i];
        *published = (struct code_mapping){source->start, source->end - source->start};
        binaries_hold(map->binaries, source->file->binary);
        link_table(map, source, published);
    }
    g_hash_table_insert(map->runs, &run->code.serial, run);
    return run;
}

static void run_release(CodeMap *map, Run *run)
{
    if (--run->users)
        return;
    uint32_t count = run->code.mapping_count;
    for (uint32_t i = 0; i < count; i++)
        binaries_release(map->binaries, run->sources[i]->file->binary);
    if (count)
        g_queue_push_tail(&map->free_runs[size_class(count)],
                          GUINT_TO_POINTER(run->code.first_mapping));
    g_hash_table_remove(map->runs, &run->code.serial);
    address_space_unref(run->space);
    g_free(run);
}

void code_map_free(CodeMap *map)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, map->processes);
    for (void *run; g_hash_table_iter_next(&iterator, NULL, &run);)
        run_release(map, run);
    for (size_t i = 0; i < G_N_ELEMENTS(map->free_runs); i++)
        g_queue_clear(&map->free_runs[i]);
    g_hash_table_unref(map->processes);
    g_hash_table_unref(map->runs);
    munmap(map->pool, POOL_BYTES);
    g_free(map);
}

void code_map_set(CodeMap *map, pid_t pid, AddressSpace *space)
{
    Run *old = g_hash_table_lookup(map->processes, GINT_TO_POINTER(pid));
    if (space) {
        binaries_open(map->binaries, pid, space);
        Run *run = g_hash_table_lookup(map->runs, &space->files_serial);
        run = run ? run : run_new(map, space);
        run->users++;
        g_hash_table_insert(map->processes, GINT_TO_POINTER(pid), run);
        if (bpf_map_update_elem(map->processes_fd, &pid, &run->code, BPF_ANY))
            map->overflows++;
    } else {
        g_hash_table_remove(map->processes, GINT_TO_POINTER(pid));
        bpf_map_delete_elem(map->processes_fd, &pid);
    }
    if (old)
        run_release(map, old);
}

void code_map_link(CodeMap *map, pid_t pid, struct runtime_link link)
{
    const Run *run = g_hash_table_lookup(map->processes, GINT_TO_POINTER(pid));
    if (!run)
        return;
    struct process_code code = run->code;
    code.runtime = link;
    bpf_map_update_elem(map->processes_fd, &pid, &code, BPF_EXIST);
}

void code_map_table_settled(CodeMap *map, const Binary *binary)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, map->runs);
    for (void *value; g_hash_table_iter_next(&iterator, NULL, &value);) {
        const Run *run = value;
        for (uint32_t i = 0; i < run->code.mapping_count; i++)
            if (run->sources[i]->file->binary == binary)
                link_table(map, run->sources[i], &map->pool[run->code.first_mapping + i]);
    }
}

unsigned code_map_process_count(const CodeMap *map)
{
    return g_hash_table_size(map->processes);
}

uint64_t code_map_overflows(const CodeMap *map)
{
    return map->overflows;
}
