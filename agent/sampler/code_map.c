/* The mapping pool is memory shared with the kernel. It is handed out in runs of whole blocks,
 * round and round, so that a freed run is not written to while a sample may be reading it. */
#include "agent/sampler/code_map.h"

#include <bpf/bpf.h>
#include <string.h>
#include <sys/mman.h>

#include "agent/process/quota.h"
#include "lib/base/error.h"

#define POOL_BYTES (MAPPING_POOL_SIZE * sizeof(struct code_mapping))
#define BLOCK_MAPPINGS 4
#define POOL_BLOCKS (MAPPING_POOL_SIZE / BLOCK_MAPPINGS)

/* The published mappings of one space, which the processes that have it share. */
typedef struct {
    struct process_code code;
    AddressSpace *space;
    uint32_t payer; /* a target */
    unsigned users;
    const Mapping *sources[]; /* of each published mapping */
} Run;

typedef struct {
    Run *run;
    uint32_t target;
} Process;

struct CodeMap {
    Binaries *binaries;
    Programs *programs;
    struct code_mapping *pool;
    bool taken[POOL_BLOCKS];
    size_t next_block;
    Quota block_quota, process_quota;
    GHashTable *runs;      /* by serial */
    GHashTable *processes; /* by PID */
    uint64_t overflows;
};

CodeMap *code_map_new(Programs *programs, Binaries *binaries, GError **error)
{
    void *pool = mmap(NULL, POOL_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED,
                      programs_map(programs, "mappings"), 0);
    if (pool == MAP_FAILED) {
        fail_with(error, KILN_ERROR_FAILED, "cannot map a BPF array: %s", g_strerror(errno));
        return NULL;
    }
    CodeMap *map = g_new0(CodeMap, 1);
    map->binaries = binaries;
    map->programs = programs;
    map->block_quota = quota_of(POOL_BLOCKS);
    map->process_quota = quota_of(MAX_PROCESSES);
    map->pool = pool;
    map->runs = g_hash_table_new(g_int64_hash, g_int64_equal);
    map->processes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return map;
}

static size_t blocks_for(uint32_t count)
{
    return (count + BLOCK_MAPPINGS - 1) / BLOCK_MAPPINGS;
}

static bool *find_free_blocks(CodeMap *map, size_t from, size_t blocks)
{
    static const bool free_blocks[MAX_PROCESS_MAPPINGS / BLOCK_MAPPINGS];
    return memmem(map->taken + from, POOL_BLOCKS - from, free_blocks, blocks);
}

static bool allocate(CodeMap *map, Run *run, uint32_t count)
{
    size_t blocks = blocks_for(count);
    bool *found = find_free_blocks(map, map->next_block, blocks);
    found = found ? found : find_free_blocks(map, 0, blocks);
    if (!found || !quota_take(&map->block_quota, run->payer, blocks))
        return false;
    memset(found, true, blocks);
    map->next_block = found - map->taken + blocks;
    run->code.first_mapping = (found - map->taken) * BLOCK_MAPPINGS;
    run->code.mapping_count = count;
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

static void release_binaries(CodeMap *map, const Run *run, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        binaries_release(map->binaries, run->sources[i]->file->binary);
}

static Run *run_new(CodeMap *map, AddressSpace *space, uint32_t target)
{
    Run *run = g_malloc0(sizeof *run + space->count * sizeof *run->sources);
    run->space = address_space_ref(space);
    run->payer = target;
    run->code.serial = space->files_serial;
    uint32_t count = 0;
    for (unsigned i = 0; i < space->count && count < MAX_PROCESS_MAPPINGS; i++) {
        const MappedFile *file = space->mappings[i].file;
        if (file && file->binary && binaries_hold(map->binaries, file->binary, target))
            run->sources[count++] = &space->mappings[i];
    }
    if (count && !allocate(map, run, count)) {
        map->overflows++;
        release_binaries(map, run, count);
    }

    for (uint32_t i = 0; i < run->code.mapping_count; i++) {
        const Mapping *source = run->sources[i];
        struct code_mapping *published = &map->pool[run->code.first_mapping + i];
        *published = (struct code_mapping){source->start, source->end - source->start};
        link_table(map, source, published);
    }
    g_hash_table_insert(map->runs, &run->code.serial, run);
    return run;
}

static void run_release(CodeMap *map, Run *run)
{
    if (--run->users)
        return;
    size_t blocks = blocks_for(run->code.mapping_count);
    release_binaries(map, run, run->code.mapping_count);
    memset(&map->taken[run->code.first_mapping / BLOCK_MAPPINGS], false, blocks);
    quota_give_back(&map->block_quota, run->payer, blocks);
    g_hash_table_remove(map->runs, &run->code.serial);
    address_space_unref(run->space);
    g_free(run);
}

void code_map_free(CodeMap *map)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, map->processes);
    for (void *process; g_hash_table_iter_next(&iterator, NULL, &process);)
        run_release(map, ((Process *)process)->run);
    quota_clear(&map->block_quota);
    quota_clear(&map->process_quota);
    g_hash_table_unref(map->processes);
    g_hash_table_unref(map->runs);
    munmap(map->pool, POOL_BYTES);
    g_free(map);
}

/* NULL `code` withdraws the process. */
static bool publish(CodeMap *map, pid_t pid, const struct process_code *code, uint64_t flags)
{
    int fd = programs_map(map->programs, "processes");
    int result = code ? bpf_map_update_elem(fd, &pid, code, flags) : bpf_map_delete_elem(fd, &pid);
    programs_forget_recent(map->programs);
    return result == 0;
}

bool code_map_set(CodeMap *map, pid_t pid, uint32_t target, AddressSpace *space)
{
    g_autofree Process *old = NULL;
    g_hash_table_steal_extended(map->processes, GINT_TO_POINTER(pid), NULL, (void **)&old);
    if (old)
        quota_give_back(&map->process_quota, old->target, 1);
    if (space)
        binaries_open(map->binaries, pid, target, space);

    bool is_news = false;
    if (space && quota_take(&map->process_quota, target, 1)) {
        Run *run = g_hash_table_lookup(map->runs, &space->files_serial);
        is_news = !run;
        run = run ? run : run_new(map, space, target);
        run->users++;
        g_hash_table_insert(map->processes, GINT_TO_POINTER(pid),
                            g_memdup2(&(Process){run, target}, sizeof(Process)));
        map->overflows += !publish(map, pid, &run->code, BPF_ANY);
    } else {
        map->overflows += space != NULL;
        publish(map, pid, NULL, 0);
    }
    if (old)
        run_release(map, old->run);
    return is_news;
}

void code_map_link(CodeMap *map, pid_t pid, struct runtime_link link)
{
    const Process *process = g_hash_table_lookup(map->processes, GINT_TO_POINTER(pid));
    if (!process)
        return;
    struct process_code code = process->run->code;
    code.runtime = link;
    publish(map, pid, &code, BPF_EXIST);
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
