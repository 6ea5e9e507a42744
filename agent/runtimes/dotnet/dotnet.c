/* .NET's precompiled code is unwound and named as any binary's is. This adds what the JIT makes. */
#include <bpf/bpf.h>

#include "agent/managed/il_bounds.h"
#include "agent/managed/method_offset.h"
#include "agent/runtimes/dotnet/methods.h"

#define METHOD_CACHE_BYTES ((size_t)16 << 20)
#define START_MICROSECONDS (10 * G_TIME_SPAN_SECOND)

#define UNKNOWN_METHOD_NAME "[unknown .NET method]"
#define EMITTED_METHOD_NAME "[method of a dynamic assembly]"
#define STUB_NAME "[.NET stub]"

/* Where a frame's name is: in a file, or else here. */
typedef struct {
    Binary *binary;
    uint64_t offset;
    const char *name; /* NULL if it cannot be read at present */
} Source;

static void *start(Programs *programs)
{
    Clrs *clrs = g_new(Clrs, 1);
    *clrs = (Clrs){programs_map(programs, "clrs"), frame_cache_new(METHOD_CACHE_BYTES),
                   modules_new(), quota_of(MAX_NODE_MODULES)};
    return clrs;
}

static void stop(void *shared)
{
    Clrs *clrs = shared;
    frame_cache_free(clrs->methods);
    g_hash_table_unref(clrs->modules);
    quota_clear(&clrs->module_quota);
    g_free(clrs);
}

/* A single-file program also maps its assemblies, from further on. Old versions export nothing. */
static bool is_runtime(const Mapping *mapping)
{
    const MappedFile *file = mapping->file;
    size_t count = 0;
    const LoadSegment *code = file && file->binary ? binary_segments(file->binary, &count) : NULL;
    return count && mapping->offset < code->offset + code->size &&
           (binary_export(file->binary, EXPORT_g_dacTable).address ||
            g_str_has_suffix(file->path, "/libcoreclr.so"));
}

/* It may map a few pages of its code again, as stubs. */
static const Mapping *detect(const AddressSpace *space)
{
    const Mapping *found = NULL;
    for (const Mapping *mapping = space->mappings; mapping < space->mappings + space->count;
         mapping++)
        if ((!found || mapping->end - mapping->start > found->end - found->start) &&
            is_runtime(mapping))
            found = mapping;
    return found;
}

/* 0 until a file that tells it has been loaded and inspected. */
static unsigned version_of(const RuntimeProcess *process)
{
    const Mapping *found = runtime_find_export(process->space, EXPORT_DotNetVersion);
    return found ? binary_export(found->file->binary, EXPORT_DotNetVersion).value : 0;
}

static void publish(RuntimeProcess *process, const Clr *clr)
{
    uint32_t key = process->link.key;
    g_clear_pointer(&process->problem, g_free);
    if (bpf_map_update_elem(clr->node->clrs_fd, &key, &clr->layout.kernel, BPF_ANY))
        runtime_process_set_problem(process, ".NET shows only precompiled methods: %s",
                                    g_strerror(errno));
    else
        process->link.kind = RUNTIME_DOTNET;
}

static Clr *clr_new(const RuntimeProcess *process)
{
    Clrs *clrs = process->shared;
    Clr fresh = {
        .node = clrs,
        .serial = ++clrs->serials,
        .memory = process_memory_open(process->pid, process->target),
        .first_seen = g_get_monotonic_time(),
    };
    return g_memdup2(&fresh, sizeof fresh);
}

static bool attach(RuntimeProcess *process)
{
    if (!process->state)
        process->state = clr_new(process);
    Clr *clr = process->state;
    unsigned version = version_of(process);
    if (!version && g_get_monotonic_time() - clr->first_seen > START_MICROSECONDS)
        runtime_process_set_problem(
            process, ".NET shows only native frames, since its version is unknown: use a build "
                     "from Microsoft, or a core library that is not trimmed");
    if (!version || !process_memory_refill(&clr->memory))
        return false;
    ClrState state = clr_layout_read(&clr->memory, process, version, &clr->layout);
    if (state == CLR_STARTING || clr->memory.blocked)
        return false;
    if (state == CLR_READY)
        publish(process, clr);
    else
        runtime_process_set_problem(process,
                                    ".NET %u is unsupported, so it shows native frames and few "
                                    "methods or none: use .NET %u to %u, or %u on arm64",
                                    version, OLDEST_DOTNET, NEWEST_DOTNET, OLDEST_DOTNET_ON_ARM64);
    return true;
}

static void detach(RuntimeProcess *process)
{
    const Clrs *clrs = process->shared;
    if (process->link.kind)
        bpf_map_delete_elem(clrs->clrs_fd, &process->link.key);
}

static void free_state(void *state)
{
    Clr *clr = state;
    modules_forget(clr);
    process_memory_close(&clr->memory);
    g_free(clr);
}

static const JittedMethod *method_of(const RuntimeProcess *process, uint64_t word, uint64_t detail)
{
    return process->link.kind && WORD_KIND(word) == WORD_DOTNET_METHOD
               ? methods_find(process->state, WORD_VALUE(word), DOTNET_TAG(detail))
               : NULL;
}

static void on_sample(RuntimeProcess *process, const __u64 *words, uint32_t count)
{
    Clrs *clrs = process->shared;
    if (!process->link.kind)
        return;
    modules_sweep(clrs);
    bool missed = false;
    for (uint32_t i = 1; i < count; i++) {
        const JittedMethod *method = method_of(process, words[i - 1], words[i]);
        missed |= method && method->module.address && !modules_find(process, method->module);
    }
    if (quota_room(&clrs->module_quota, process->target))
        g_clear_pointer(&process->problem, g_free);
    else if (missed && !process->problem)
        runtime_process_set_problem(process,
                                    "some .NET methods are unknown: a node has room for %u modules "
                                    "in use, and one pod for three quarters of what others leave",
                                    MAX_NODE_MODULES);
}

static Source source_of(const RuntimeProcess *process, uint64_t word, uint64_t detail)
{
    const JittedMethod *method = method_of(process, word, detail);
    if (!method)
        return (Source){0};
    if (!method->module.address)
        return (Source){.name = method->size ? (const char *)method->bytes : UNKNOWN_METHOD_NAME};
    const ModuleFile *file = modules_find(process, method->module);
    if (!file)
        return (Source){0};
    if (!file->binary)
        return (Source){.name = file->is_emitted ? EMITTED_METHOD_NAME : UNKNOWN_METHOD_NAME};

    const Clr *clr = process->state;
    MethodOffset place = {file->position, method->row};
    if (!il_bounds_find((Span){method->bytes, method->size}, clr->layout.packs_bounds,
                        DOTNET_OFFSET(detail), &place.il_offset))
        place.il_offset = NO_IL_OFFSET;
    return (Source){file->binary, method_offset_pack(place)};
}

static bool is_resolved(RuntimeProcess *process, uint64_t word, uint64_t detail)
{
    Source source = source_of(process, word, detail);
    return !source.binary || binary_resolve(source.binary, source.offset);
}

static StackId push_named(StackTable *table, StackId caller, const char *name)
{
    return stack_table_push(table, caller, stack_table_add_named_frame(table, name, FRAME_DOTNET));
}

static bool push_detailed_frames(RuntimeProcess *process, uint64_t word, uint64_t detail,
                                 StackTable *table, StackId *stack)
{
    Source source = source_of(process, word, detail);
    if (source.binary) {
        StackId named = binary_push_frames(source.binary, source.offset, table, *stack);
        if (stack_table_frames(table)[stack_table_stacks(table)[named].frame].function) {
            *stack = named;
            return true;
        }
    }
    process->epoch += !source.binary && !source.name; /* it may yet be read */
    *stack = push_named(table, *stack, source.name ? source.name : UNKNOWN_METHOD_NAME);
    return true;
}

static bool push_frames(RuntimeProcess *process, uint64_t word, StackTable *table, StackId *stack)
{
    *stack = push_named(table, *stack, STUB_NAME);
    return true;
}

BPF_IMAGE_BYTES(WALKER_BYTES) =
#include "bpf/dotnet.inc"
    ;
static const Walker WALKER = {RUNTIME_DOTNET, "dotnet", ".NET frames", BPF_IMAGE(WALKER_BYTES)};

const Runtime DOTNET_RUNTIME = {
    .name = ".NET",
    .walker = &WALKER,
    .max_processes = MAX_CLRS,
    .start = start,
    .stop = stop,
    .detect = detect,
    .attach = attach,
    .detach = detach,
    .free_state = free_state,
    .on_sample = on_sample,
    .push_frames = push_frames,
    .push_detailed_frames = push_detailed_frames,
    .is_resolved = is_resolved,
};
