#include "agent/elf/go_names.h"

typedef struct {
    const char *name;
    uint32_t call_offset; /* from the function's entry to an instruction on the calling line */
    uint32_t start_line;
} InlinedCall;

/* The table's value at `address`, or -1. */
static int32_t value_at(const GoTable *table, const GoFunction *function, uint32_t offset,
                        uint64_t address)
{
    for (GoValues values = go_values(table, function, offset); go_values_next(&values);)
        if (address < values.end)
            return values.value;
    return -1;
}

static SourceFrame position_at(const GoTable *table, const GoFunction *function, uint64_t address)
{
    int32_t file = value_at(table, function, function->files, address);
    int32_t line = value_at(table, function, function->lines, address);
    if (file < 0 || line < 0)
        return (SourceFrame){0};
    uint64_t name = span_uint(table->units, 4 * ((uint64_t)function->unit + file), 4);
    return (SourceFrame){.file = span_string(table->files, name), .line = line};
}

static bool inlined_call_at(const GoTable *table, const GoFunction *function, uint64_t address,
                            InlinedCall *call)
{
    int32_t index = value_at(table, function, function->inline_indexes, address);
    if (index < 0)
        return false;

    bool old = table->layout < GO_1_20;
    Cursor record = cursor_at(function->inline_tree, (uint64_t)index * (old ? 20 : 16));
    cursor_take(&record, old ? 12 : 4);
    call->name = span_string(table->names, cursor_uint(&record, 4));
    call->call_offset = cursor_uint(&record, 4);
    call->start_line = old ? 0 : cursor_uint(&record, 4);
    return !record.failed && call->name && call->call_offset < function->end - function->entry;
}

/* With no inline tree, a line in another file is that of a call which cannot be named. */
static SourceFrame own_position_at(const GoTable *table, const GoFunction *function,
                                   uint64_t address)
{
    SourceFrame position = position_at(table, function, address);
    if (function->inline_tree.size || table->layout >= GO_1_18)
        return position;
    const char *file = position_at(table, function, function->entry).file;
    return position.file == file ? position : (SourceFrame){.file = file};
}

bool go_names_find(const GoTable *table, uint64_t address, SourceChain *chain)
{
    /* C code that Go's own linker placed has a record, but no lines. */
    GoFunction function;
    if (!go_table_function_at(table, address, &function) || !function.lines)
        return false;

    SourceFrame inlined[MAX_INLINE_DEPTH - 1];
    size_t depth = 0;
    InlinedCall call;
    while (depth < G_N_ELEMENTS(inlined) && inlined_call_at(table, &function, address, &call)) {
        inlined[depth] = position_at(table, &function, address);
        inlined[depth].name = call.name;
        inlined[depth++].start_line = call.start_line;
        address = function.entry + call.call_offset;
    }

    chain->frames[0] = own_position_at(table, &function, address);
    chain->frames[0].name = function.name;
    chain->frames[0].start_line = function.start_line;
    for (chain->count = 1; depth;)
        chain->frames[chain->count++] = inlined[--depth];
    return true;
}
