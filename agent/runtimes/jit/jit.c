#include "agent/runtimes/jit/jit.h"

#include "agent/process/quota.h"
#include "agent/runtimes/jit/map_file.h"

/* Between looks at the file, in microseconds. */
#define READ_INTERVAL (20 * G_TIME_SPAN_MILLISECOND)
#define SEARCH_INTERVAL (250 * G_TIME_SPAN_MILLISECOND)

/* V8 writes `JS:*name file:line:column`. The mark is the tier, which must not split a function. */
#define V8_FUNCTION                                                                                \
    "^(?:JS|LazyCompile|Function|InterpretedFunction|Eval|Script):[~^+*]?'?"                       \
    "(.*?) ((?:/|file:).*?|\\S*?):(\\d{1,9})(?::\\d+)?$"

typedef struct {
    GRegex *v8_function;
    Quota bytes;
} Jits;

typedef struct {
    Jits *jits;
    MapFile *file;
    uint32_t payer; /* a target */
    size_t bytes;
    int64_t next_update;
} Jit;

static void *start(Programs *programs)
{
    Jits *jits = g_new0(Jits, 1);
    jits->v8_function = g_regex_new(V8_FUNCTION, G_REGEX_RAW, 0, NULL);
    jits->bytes = quota_of(JIT_NODE_BYTES);
    return jits;
}

static void stop(void *shared)
{
    Jits *jits = shared;
    g_regex_unref(jits->v8_function);
    quota_clear(&jits->bytes);
    g_free(jits);
}

static const Mapping *detect(const AddressSpace *space)
{
    const Mapping *generated = NULL;
    for (const Mapping *next = space->mappings; next < space->mappings + space->count; next++)
        if (!next->file && WORD_KIND(next->start) != WORD_KERNEL) /* not [vsyscall] */
            generated = next;
    return generated;
}

/* Many programs generate a little code and have no map to offer, so only Node.js is told what
 * is wrong with one. */
static void explain(RuntimeProcess *process, const MapFile *file)
{
    const PerfMap *names = map_file_names(file);
    g_clear_pointer(&process->problem, g_free);
    if (names && perf_map_overflowed(names))
        runtime_process_set_problem(
            process,
            "some generated code has no names: perf maps get %zu MiB each, and %zu on a node",
            JIT_PROCESS_BYTES >> 20, JIT_NODE_BYTES >> 20);
    else if (!names && map_file_obstacle(file) &&
             runtime_find_export(process->space, EXPORT_node_module_register))
        runtime_process_set_problem(process, "Node.js's /tmp/perf-PID.map is not read, since it %s",
                                    map_file_obstacle(file));
}

static void update(RuntimeProcess *process)
{
    Jit *jit = process->state;
    int64_t now = g_get_monotonic_time();
    if (now < jit->next_update)
        return;
    Quota *quota = &jit->jits->bytes;
    quota_give_back(quota, jit->payer, jit->bytes);
    size_t room = quota_room(quota, jit->payer);
    process->epoch += map_file_update(jit->file, MIN(JIT_PROCESS_BYTES, room));

    const PerfMap *names = map_file_names(jit->file);
    jit->bytes = names ? perf_map_bytes(names) : 0;
    quota_take(quota, jit->payer, jit->bytes);
    jit->next_update = now + (names ? READ_INTERVAL : SEARCH_INTERVAL);
    explain(process, jit->file);
}

static bool attach(RuntimeProcess *process)
{
    if (!process->state) {
        Jit fresh = {process->shared, map_file_new(process->pid, process->target), process->target};
        process->state = g_memdup2(&fresh, sizeof fresh);
    }
    update(process);
    const Jit *jit = process->state;
    return !map_file_names(jit->file) || map_file_is_current(jit->file);
}

static void free_state(void *state)
{
    Jit *jit = state;
    quota_give_back(&jit->jits->bytes, jit->payer, jit->bytes);
    map_file_free(jit->file);
    g_free(jit);
}

static void on_sample(RuntimeProcess *process, const __u64 *words, uint32_t count)
{
    update(process);
}

static Function parse_function(const Jits *jits, const char *text, StackTable *table)
{
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(jits->v8_function, text, 0, &match))
        return (Function){stack_table_add_string(table, text)};
    g_auto(GStrv) parts = g_match_info_fetch_all(match);
    return (Function){
        .name = stack_table_add_string(table, *parts[1] ? parts[1] : "(anonymous)"),
        .file = stack_table_add_string(table, parts[2]),
        .start_line = g_ascii_strtoull(parts[3], NULL, 10),
    };
}

static bool push_frames(RuntimeProcess *process, uint64_t word, StackTable *table, StackId *stack)
{
    const Jit *jit = process->state;
    if (!map_file_is_current(jit->file))
        return false;
    uint64_t address = WORD_VALUE(word) - (WORD_KIND(word) == WORD_RETURN_ADDRESS);
    const char *text = perf_map_find(map_file_names(jit->file), address);
    if (!text)
        return false;
    Frame frame = {
        .function = stack_table_add_function(table, parse_function(jit->jits, text, table)),
        .kind = FRAME_JIT,
    };
    *stack = stack_table_push(table, *stack, stack_table_add_frame(table, frame));
    return true;
}

const Runtime JIT_RUNTIME = {
    .name = "JIT",
    .language = "JavaScript",
    .is_fallback = true,
    .start = start,
    .stop = stop,
    .detect = detect,
    .attach = attach,
    .free_state = free_state,
    .on_sample = on_sample,
    .push_frames = push_frames,
};
