#include "agent/runtimes/common/runtime.h"

RuntimeProcess *runtime_process_ref(RuntimeProcess *process)
{
    return process ? g_rc_box_acquire(process) : NULL;
}

static void process_clear(void *data)
{
    RuntimeProcess *process = data;
    if (process->state)
        process->runtime->free_state(process->state);
    g_clear_pointer(&process->binary, binary_unref);
    address_space_unref(process->space);
    g_free(process->problem);
}

void runtime_process_unref(RuntimeProcess *process)
{
    if (process)
        g_rc_box_release_full(process, process_clear);
}

void runtime_process_set_problem(RuntimeProcess *process, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_free(process->problem);
    process->problem = g_strdup_vprintf(format, arguments);
    va_end(arguments);
}

bool runtime_process_has_code(const RuntimeProcess *process, uint64_t word)
{
    return process->binary && WORD_KIND(word) <= WORD_INSTRUCTION &&
           WORD_VALUE(word) - process->code_start < process->code_end - process->code_start;
}

const Mapping *runtime_find_export(const AddressSpace *space, ExportName name)
{
    for (unsigned i = 0; i < space->count; i++) {
        const MappedFile *file = space->mappings[i].file;
        if (file && file->binary && binary_export(file->binary, name).address)
            return &space->mappings[i];
    }
    return NULL;
}

uint64_t runtime_load_bias(const Mapping *mapping)
{
    size_t count = 0;
    const Binary *binary = mapping->file ? mapping->file->binary : NULL;
    const LoadSegment *segments = binary ? binary_segments(binary, &count) : NULL;
    for (size_t i = 0; i < count; i++)
        if (mapping->offset < segments[i].offset + segments[i].size &&
            segments[i].offset < mapping->offset + (mapping->end - mapping->start))
            return mapping->start - mapping->offset + segments[i].offset - segments[i].address;
    return 0;
}

StackId runtime_push_frame(StackTable *table, StackId caller, const RuntimeFrame *frame)
{
    Function function = {
        .name = stack_table_add_string(table, frame->name),
        .file = stack_table_add_string(table, frame->file),
        .start_line = frame->start_line,
    };
    Frame entry = {stack_table_add_function(table, function), frame->line, frame->kind};
    return stack_table_push(table, caller, stack_table_add_frame(table, entry));
}
