#include "agent/runtimes/hotspot/hotspot.h"

#include <bpf/bpf.h>

#include "agent/runtimes/hotspot/java_frames.h"
#include "agent/runtimes/hotspot/versions.h"

#define FRAME_CACHE_BYTES ((size_t)16 << 20)
#define UNKNOWN_METHOD_NAME "[unknown Java method]"

typedef struct {
    int jvms_fd;
    FrameCache *cache;
    uint64_t serials;
} Jvms;

static void *start(Programs *programs)
{
    Jvms *jvms = g_new(Jvms, 1);
    *jvms = (Jvms){programs_map(programs, "jvms"), frame_cache_new(FRAME_CACHE_BYTES)};
    return jvms;
}

static void stop(void *shared)
{
    Jvms *jvms = shared;
    frame_cache_free(jvms->cache);
    g_free(jvms);
}

/* A native image has no such table, and so stays a native program. */
static const Mapping *detect(const AddressSpace *space)
{
    return runtime_find_export(space, EXPORT_gHotSpotVMStructs);
}

static void publish(RuntimeProcess *process, const Jvms *jvms, const Jvm *jvm)
{
    uint32_t key = process->link.key;
    if (bpf_map_update_elem(jvms->jvms_fd, &key, &jvm->description.kernel, BPF_ANY))
        runtime_process_set_problem(process, "Java shows only native frames: %s",
                                    g_strerror(errno));
    else
        process->link.kind = RUNTIME_HOTSPOT;
}

static bool attach(RuntimeProcess *process)
{
    Jvms *jvms = process->shared;
    if (!process->state) {
        Jvm fresh = {
            .memory = process_memory_open(process->pid, process->target),
            .cache = jvms->cache,
            .serial = ++jvms->serials,
        };
        process->state = g_memdup2(&fresh, sizeof fresh);
    }
    Jvm *jvm = process->state;
    if (!process_memory_refill(&jvm->memory))
        return false;
    JvmState state =
        vm_structs_describe(&jvm->memory, process->binary, process->bias, &jvm->description);
    if (state == JVM_STARTING || jvm->memory.blocked)
        return false;
    if (state == JVM_READY)
        publish(process, jvms, jvm);
    else
        runtime_process_set_problem(process,
                                    "Java %u (HotSpot %s) is unsupported: Java frames need "
                                    "HotSpot's server or client VM, of Java %u to %u",
                                    jvm->description.version, jvm->description.release, OLDEST_JAVA,
                                    NEWEST_JAVA);
    return true;
}

static void detach(RuntimeProcess *process)
{
    const Jvms *jvms = process->shared;
    if (process->link.kind)
        bpf_map_delete_elem(jvms->jvms_fd, &process->link.key);
}

static void on_sample(RuntimeProcess *process, const __u64 *words, uint32_t count)
{
    for (uint32_t i = 1; process->link.kind && i < count; i++)
        if (WORD_KIND(words[i]) == WORD_DETAIL)
            java_frames_find(process->state, words[i - 1], words[i]);
}

static bool push_detailed_frames(RuntimeProcess *process, uint64_t word, uint64_t detail,
                                 StackTable *table, StackId *stack)
{
    if (!process->link.kind)
        return false;
    const char *frames = java_frames_find(process->state, word, detail);
    process->epoch += !frames; /* it may yet be read */
    if (frames && *frames)
        *stack = java_frames_push(frames, table, *stack);
    else
        *stack = stack_table_push(
            table, *stack, stack_table_add_named_frame(table, UNKNOWN_METHOD_NAME, FRAME_JVM));
    return true;
}

static void free_state(void *state)
{
    Jvm *jvm = state;
    process_memory_close(&jvm->memory);
    g_free(jvm);
}

BPF_IMAGE_BYTES(WALKER_BYTES) =
#include "bpf/hotspot.inc"
    ;
static const Walker WALKER = {RUNTIME_HOTSPOT, "java", "Java frames", BPF_IMAGE(WALKER_BYTES)};

const Runtime HOTSPOT_RUNTIME = {
    .name = "HotSpot",
    .language = "Java",
    .walker = &WALKER,
    .max_processes = MAX_JVMS,
    .start = start,
    .stop = stop,
    .detect = detect,
    .attach = attach,
    .detach = detach,
    .free_state = free_state,
    .on_sample = on_sample,
    .push_detailed_frames = push_detailed_frames,
};
