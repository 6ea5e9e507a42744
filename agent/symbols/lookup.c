/* Finds an offset's frames in the caches, and queues an offset that they lack. */
#include "agent/symbols/binary_private.h"
#include "agent/symbols/resolve_job.h"
#include "agent/symbols/state.h"
#include "agent/symbols/symbolizer.h"

/* Past this many unanswered offsets in one binary, more have to be asked for again later. */
#define MAX_ASKED 65536

/* The kernel's own names need no parser and never go stale, so they need no turn in a lane. */
static StackId name_built_in(Binary *kernel, uint64_t address)
{
    Symbolizer *symbolizer = kernel->symbolizer;
    if (!g_mutex_trylock(&symbolizer->kallsyms_lock))
        return STACK_ROOT;
    const Kallsyms *kallsyms = symbolizer->kallsyms;
    bool built_in = kallsyms && kallsyms_is_built_in(kallsyms, address);
    const char *name = built_in ? kallsyms_find(kallsyms, address) : NULL;
    StackId frames = STACK_ROOT;
    if (name) {
        StackTable *table = name_cache_table(symbolizer->names);
        Frame frame = binary_unnamed_frame(kernel, table);
        frame.function = stack_table_add_function(
            table, (Function){.name = stack_table_add_string(table, name)});
        frames = stack_table_push(table, STACK_ROOT, stack_table_add_frame(table, frame));
        name_cache_add(symbolizer->names, (CodePlace){kernel->key, address}, frames);
        symbolizer->resolved_count++;
    }
    g_mutex_unlock(&symbolizer->kallsyms_lock);
    return frames;
}

/* False if a lane has to be asked. `frames` is STACK_ROOT then, and for code between symbols. */
static bool find_frames(Binary *binary, uint64_t offset, StackId *frames)
{
    *frames = STACK_ROOT;
    const CodeRange *range = range_cache_find(&binary->ranges, offset);
    if (range && !range->named)
        return true;
    if (binary->inspected)
        *frames = name_cache_find(binary->symbolizer->names,
                                  (CodePlace){binary->key, range ? range->example : offset});
    if (*frames == STACK_ROOT && range) /* its example has left the name cache */
        *frames = name_cache_find(binary->symbolizer->names, (CodePlace){binary->key, offset});
    if (*frames == STACK_ROOT && binary == binary->symbolizer->kernel)
        *frames = name_built_in(binary, offset);
    return *frames != STACK_ROOT;
}

bool binary_resolve(Binary *binary, uint64_t offset)
{
    StackId frames;
    if (find_frames(binary, offset, &frames) || binary->source == NAMES_NONE)
        return true;
    if (!binary->asked.count)
        g_ptr_array_add(binary->symbolizer->asking, binary);
    if (binary->asked.count < MAX_ASKED)
        intern_add(&binary->asked, &offset);
    return false;
}

StackId binary_push_frames(Binary *binary, uint64_t offset, StackTable *table, StackId caller)
{
    StackId frames;
    if (find_frames(binary, offset, &frames) && frames != STACK_ROOT)
        return name_cache_push(binary->symbolizer->names, frames, table, caller);
    Frame frame = binary_unnamed_frame(binary, table);
    frame.offset = offset;
    return stack_table_push(table, caller, stack_table_add_frame(table, frame));
}
