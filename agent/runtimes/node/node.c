/* JavaScript frames of Node.js. BPF finds each frame's function or code, and this names it. */
#include <bpf/bpf.h>

#include "agent/runtimes/common/runtime.h"
#include "agent/runtimes/jit/map_file.h"
#include "agent/runtimes/node/js_code.h"

#define FRAME_CACHE_BYTES ((size_t)32 << 20)
#define UNKNOWN_FUNCTION_NAME "[unknown JavaScript function]"
#define MAP_SEARCH_INTERVAL G_TIME_SPAN_SECOND

typedef struct {
    int processes_fd;
    FrameCache *cache;
    uint64_t serials;
} Nodes;

typedef struct {
    V8Heap heap;
    MapFile *map; /* while it is being looked for */
    int64_t next_search;
    bool has_perf_map;
} NodeProcess;

static void *start(Programs *programs)
{
    Nodes *nodes = g_new(Nodes, 1);
    *nodes = (Nodes){programs_map(programs, "node_processes"), frame_cache_new(FRAME_CACHE_BYTES)};
    return nodes;
}

static void stop(void *shared)
{
    Nodes *nodes = shared;
    frame_cache_free(nodes->cache);
    g_free(nodes);
}

/* The binary's largest, since each thread with JavaScript may map a part of it again. */
static const Mapping *detect(const AddressSpace *space)
{
    const Mapping *found = runtime_find_export(space, EXPORT_node_module_register);
    for (const Mapping *next = found; found && next < space->mappings + space->count; next++)
        if (next->file && next->file->binary == found->file->binary &&
            next->end - next->start > found->end - found->start)
            found = next;
    return found;
}

static bool publish(const RuntimeProcess *process)
{
    const Nodes *nodes = process->shared;
    const NodeProcess *node = process->state;
    struct node_process entry = {process->code_start, process->code_end - process->code_start,
                                 node->heap.layout.kernel, node->has_perf_map};
    return !bpf_map_update_elem(nodes->processes_fd, &process->link.key, &entry, BPF_ANY);
}

/* A perf map names regular expressions and WebAssembly, and all code of an unsupported version. */
static void look_for_map(RuntimeProcess *process)
{
    NodeProcess *node = process->state;
    int64_t now = g_get_monotonic_time();
    if (node->has_perf_map || now < node->next_search)
        return;
    node->next_search = now + MAP_SEARCH_INTERVAL;
    if (!node->map)
        node->map = map_file_new(process->pid, process->target);
    map_file_update(node->map, MAP_FILE_STEP_BYTES);
    if (!map_file_names(node->map))
        return;
    g_clear_pointer(&node->map, map_file_free);
    node->has_perf_map = process->fallback_serves = true;
    if (process->link.kind)
        publish(process);
}

static bool attach(RuntimeProcess *process)
{
    Nodes *nodes = process->shared;
    V8Layout layout;
    bool supported = v8_layout_of(process->binary, &layout);
    NodeProcess *node = process->state = g_new0(NodeProcess, 1);
    node->heap = (V8Heap){{layout.kernel},
                          process_memory_open(process->pid, process->target),
                          layout,
                          nodes->cache,
                          ++nodes->serials};
    if (!supported) {
        runtime_process_set_problem(
            process,
            "this Node.js (V8 %u.%u) is unsupported, so JavaScript has names only from "
            "/tmp/perf-PID.map: use a standard build of Node.js " SUPPORTED_NODES
            ", or run it with "
            "--perf-basic-prof --interpreted-frames-native-stack and a writable /tmp",
            layout.major, layout.minor);
        look_for_map(process);
        return true;
    }
    if (publish(process))
        process->link.kind = RUNTIME_NODE;
    else
        runtime_process_set_problem(process, "JavaScript shows only native frames: %s",
                                    g_strerror(errno));
    return true;
}

static void detach(RuntimeProcess *process)
{
    const Nodes *nodes = process->shared;
    if (process->link.kind)
        bpf_map_delete_elem(nodes->processes_fd, &process->link.key);
}

static void on_sample(RuntimeProcess *process, const __u64 *words, uint32_t count)
{
    NodeProcess *node = process->state;
    bool has_other = false;
    for (uint32_t i = 0; process->link.kind && i < count; i++) {
        if (WORD_KIND(words[i]) == WORD_NODE_OTHER)
            has_other = true;
        else if (WORD_OWNER(words[i]) == RUNTIME_NODE && i + 1 < count)
            js_code_find(&node->heap, words[i], NODE_TAG(words[i + 1]));
    }
    if (node && (has_other || !process->link.kind))
        look_for_map(process);
}

static StackId push_named(StackTable *table, StackId caller, const char *name)
{
    return stack_table_push(table, caller,
                            stack_table_add_named_frame(table, name, FRAME_JAVASCRIPT));
}

static bool push_frames(RuntimeProcess *process, uint64_t word, StackTable *table, StackId *stack)
{
    if (WORD_KIND(word) != WORD_NODE_OTHER)
        return false;
    *stack = push_named(table, *stack,
                        WORD_VALUE(word) == NODE_WASM ? "[WebAssembly]" : "[regular expression]");
    return true;
}

static bool push_detailed_frames(RuntimeProcess *process, uint64_t word, uint64_t detail,
                                 StackTable *table, StackId *stack)
{
    if (!process->link.kind)
        return false;
    NodeProcess *node = process->state;
    const CodeSheet *sheet = js_code_find(&node->heap, word, NODE_TAG(detail));
    process->epoch += !sheet; /* it may yet be read */
    *stack = sheet ? code_sheet_push(sheet, NODE_POSITION(detail), table, *stack)
                   : push_named(table, *stack, UNKNOWN_FUNCTION_NAME);
    return true;
}

static void free_state(void *state)
{
    NodeProcess *node = state;
    process_memory_close(&node->heap.memory);
    g_clear_pointer(&node->map, map_file_free);
    g_free(node);
}

BPF_IMAGE_BYTES(WALKER_BYTES) =
#include "bpf/node.inc"
    ;
static const Walker WALKER = {RUNTIME_NODE, "node", "JavaScript frames", BPF_IMAGE(WALKER_BYTES)};

const Runtime NODE_RUNTIME = {
    .name = "Node.js",
    .language = "JavaScript",
    .walker = &WALKER,
    .max_processes = MAX_NODE_PROCESSES,
    .start = start,
    .stop = stop,
    .detect = detect,
    .attach = attach,
    .detach = detach,
    .free_state = free_state,
    .on_sample = on_sample,
    .push_frames = push_frames,
    .push_detailed_frames = push_detailed_frames,
};
