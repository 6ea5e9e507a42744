#include "lib/profile/table_tail.h"

#include "lib/base/error.h"
#include "lib/base/proto.h"
#include "lib/base/reserve.h"
#include "lib/profile/id_steps.h"
#include "lib/profile/stack_table_private.h"

/* Beyond the four bytes that each byte of a column of ids may become. */
#define MAX_UNPACKED_BYTES ((size_t)128 << 20)

#define STEP_BYTES ((size_t)4 << 20)

/* Fills a column of `tail` with `value` for each id in the range; `owned` frees it. */
#define FILL(column, array, value)                                                                 \
    do {                                                                                           \
        tail.n_##column = to.array - from.array;                                                   \
        tail.column = g_malloc_n(tail.n_##column, sizeof *tail.column);                            \
        g_ptr_array_add(owned, tail.column);                                                       \
        for (uint32_t id = from.array; id < to.array; id++)                                        \
            tail.column[id - from.array] = (value);                                                \
    } while (0)

/* Most entries refer to the next new one, or to a neighbour of what the last entry did. */
static void make_relative(uint32_t *column, size_t count, uint32_t next)
{
    for (uint32_t i = 0, previous = 0; i < count; i++) {
        uint32_t id = column[i];
        column[i] = id == next ? 0 : step_code(id, previous);
        next = MAX(next, id + 1);
        previous = id;
    }
}

GBytes *table_tail_encode(const StackTable *table, TableSize from, TableSize to)
{
    return table_tail_encode_after(table, EMPTY_TABLE_SIZE, from, to);
}

TableSize table_size_after(TableSize before, TableSize size)
{
    return (TableSize){before.strings + size.strings - 1, before.functions + size.functions - 1,
                       before.frames + size.frames - 1, before.stacks + size.stacks - 1,
                       before.label_sets + size.label_sets - 1};
}

#define AFTER(array, id) table_id_after(before.array, id)

GBytes *table_tail_encode_after(const StackTable *table, TableSize before, TableSize from,
                                TableSize to)
{
    if (memcmp(&from, &to, sizeof from) == 0)
        return g_bytes_new_static("", 0);

    const Text *strings = table->strings.entries;
    const Function *functions = table->functions.entries;
    const Frame *frames = table->frames.entries;
    const StackNode *stacks = table->stacks.entries;
    const LabelNode *labels = table->label_sets.entries;
    g_autoptr(GPtrArray) owned = g_ptr_array_new_with_free_func(g_free);
    Kiln__TableTail tail = KILN__TABLE_TAIL__INIT;

    const TableSize at = table_size_after(before, from);
    uint32_t start[] = {at.strings, at.functions, at.frames, at.stacks, at.label_sets};
    tail.start = start;
    tail.n_start = G_N_ELEMENTS(start);

    g_autoptr(GString) text = g_string_new(NULL);
    for (uint32_t id = from.strings; id < to.strings; id++)
        g_string_append_len(text, strings[id].text, strings[id].length);
    tail.string_data = (ProtobufCBinaryData){text->len, (uint8_t *)text->str};

    FILL(string_length, strings, strings[id].length);
    FILL(function_name, functions, AFTER(strings, functions[id].name));
    FILL(function_system_name, functions,
         functions[id].system_name ? step_code(AFTER(strings, functions[id].system_name),
                                               AFTER(strings, functions[id].name))
                                   : 0);
    FILL(function_file, functions, AFTER(strings, functions[id].file));
    FILL(function_start_line, functions, functions[id].start_line);
    FILL(frame_function, frames, AFTER(functions, frames[id].function));
    FILL(frame_line, frames, frames[id].line);
    FILL(frame_kind, frames, frames[id].kind);
    FILL(frame_binary, frames, AFTER(strings, frames[id].binary));
    FILL(frame_build_id, frames, AFTER(strings, frames[id].build_id));
    FILL(frame_offset, frames, frames[id].offset);
    FILL(stack_caller_distance, stacks, AFTER(stacks, id) - AFTER(stacks, stacks[id].caller));
    FILL(stack_frame, stacks, AFTER(frames, stacks[id].frame));
    FILL(label_rest, label_sets, AFTER(label_sets, labels[id].rest));
    FILL(label_name, label_sets, AFTER(strings, labels[id].name));
    FILL(label_value, label_sets, AFTER(strings, labels[id].value));

    tail.relative = true;
    make_relative(tail.function_name, tail.n_function_name, at.strings);
    make_relative(tail.frame_function, tail.n_frame_function, at.functions);
    make_relative(tail.stack_frame, tail.n_stack_frame, at.frames);
    return proto_pack(&tail);
}

static void advance(uint32_t *count, uint32_t end, size_t entry_bytes, size_t *left)
{
    size_t taken = MIN(end - *count, *left / entry_bytes);
    *count += taken;
    /* Later arrays refer to this one, so they wait until it is whole. */
    *left = *count == end ? *left - taken * entry_bytes : 0;
}

TableSize table_tail_step(const StackTable *table, TableSize from, TableSize to)
{
    const Text *strings = table->strings.entries;
    size_t left = STEP_BYTES;
    for (; left && from.strings < to.strings; from.strings++)
        left -= MIN(left, sizeof(Text) + strings[from.strings].length);
    advance(&from.functions, to.functions, sizeof(Function), &left);
    advance(&from.frames, to.frames, sizeof(Frame), &left);
    advance(&from.stacks, to.stacks, sizeof(StackNode), &left);
    advance(&from.label_sets, to.label_sets, sizeof(LabelNode), &left);
    return from;
}

/* Text is copied twice. A number, of a byte or two, becomes four bytes in the message, four in the
 * table and two in a map. Most text is above the numbers that are common. */
size_t table_tail_memory(const void *bytes, size_t length)
{
    size_t small = 0;
    for (size_t i = 0; i < length; i += 64)
        small += ((const uint8_t *)bytes)[i] < ' ' ? 64 : 0;
    return MIN(2 * length + 16 * small, 10 * length);
}

bool table_tail_reserve(const void *bytes, size_t length, GError **error)
{
    return memory_reserve(table_tail_memory(bytes, length), error);
}

static void make_plain(uint32_t *column, size_t count, uint32_t next)
{
    for (uint32_t i = 0, previous = 0; i < count; i++) {
        previous = column[i] = column[i] ? step_target(column[i], previous) : next;
        next = MAX(next, previous + 1);
    }
}

static void make_ids_plain(Kiln__TableTail *tail, TableSize start)
{
    if (!tail->relative)
        return;
    make_plain(tail->function_name, tail->n_function_name, start.strings);
    make_plain(tail->frame_function, tail->n_frame_function, start.functions);
    make_plain(tail->stack_frame, tail->n_stack_frame, start.frames);
    uint32_t *system_names = tail->function_system_name;
    for (size_t i = 0; i < tail->n_function_name; i++)
        if (system_names[i])
            system_names[i] = step_target(system_names[i], tail->function_name[i]);
    tail->relative = false;
}

static bool all_below(const uint32_t *ids, size_t count, uint64_t limit)
{
    for (size_t i = 0; i < count; i++)
        if (ids[i] >= limit)
            return false;
    return true;
}

static bool columns_are_even(const Kiln__TableTail *tail)
{
    size_t functions = tail->n_function_name, frames = tail->n_frame_function;
    uint64_t text = 0;
    for (size_t i = 0; i < tail->n_string_length; i++)
        text += tail->string_length[i];
    return text == tail->string_data.len && tail->n_function_system_name == functions &&
           tail->n_function_file == functions && tail->n_function_start_line == functions &&
           tail->n_frame_line == frames && tail->n_frame_kind == frames &&
           tail->n_frame_binary == frames && tail->n_frame_build_id == frames &&
           tail->n_frame_offset == frames && tail->n_stack_caller_distance == tail->n_stack_frame &&
           tail->n_label_name == tail->n_label_rest && tail->n_label_value == tail->n_label_rest;
}

static bool chains_point_back(const Kiln__TableTail *tail, TableSize size)
{
    for (size_t i = 0; i < tail->n_stack_frame; i++)
        if (!tail->stack_caller_distance[i] || tail->stack_caller_distance[i] > size.stacks + i)
            return false;
    for (size_t i = 0; i < tail->n_label_rest; i++)
        if (tail->label_rest[i] >= size.label_sets + i)
            return false;
    return true;
}

#define BELOW(column, limit) all_below(tail->column, tail->n_##column, limit)

static bool ids_exist(const Kiln__TableTail *tail, TableSize size)
{
    uint64_t strings = size.strings + tail->n_string_length;
    return BELOW(function_name, strings) && BELOW(function_system_name, strings) &&
           BELOW(function_file, strings) && BELOW(frame_binary, strings) &&
           BELOW(frame_build_id, strings) && BELOW(label_name, strings) &&
           BELOW(label_value, strings) &&
           BELOW(frame_function, size.functions + tail->n_function_name) &&
           BELOW(stack_frame, size.frames + tail->n_frame_function) &&
           chains_point_back(tail, size);
}

static bool resolve_and_check(Kiln__TableTail *tail, TableSize size, GError **error)
{
    if (!columns_are_even(tail))
        return fail_with(error, KILN_ERROR_INVALID, "the stack table is damaged");
    if (tail->n_start * sizeof *tail->start != sizeof size ||
        memcmp(tail->start, &size, sizeof size) != 0)
        return fail_with(error, KILN_ERROR_INVALID,
                         "the stack table's new entries do not start where the last ones ended");
    make_ids_plain(tail, size);
    for (size_t i = 0; i < tail->n_frame_kind; i++)
        if (tail->frame_kind[i] >= FRAME_KIND_COUNT) /* a newer program's */
            tail->frame_kind[i] = FRAME_NATIVE;
    return ids_exist(tail, size) ||
           fail_with(error, KILN_ERROR_INVALID, "the stack table refers to a missing entry");
}

static Kiln__TableTail *unpack(const void *bytes, size_t length, GError **error)
{
    return proto_unpack_limited(&kiln__table_tail__descriptor, bytes, length,
                                MAX_UNPACKED_BYTES + 4 * length, error);
}

bool table_tail_end(const void *bytes, size_t length, TableSize *end)
{
    proto_auto Kiln__TableTail *tail = unpack(bytes, length, NULL);
    if (!tail || tail->n_start * sizeof *tail->start != sizeof *end)
        return false;
    const uint32_t *start = tail->start;
    *end = (TableSize){start[0] + tail->n_string_length, start[1] + tail->n_function_name,
                       start[2] + tail->n_frame_function, start[3] + tail->n_stack_frame,
                       start[4] + tail->n_label_rest};
    return true;
}

Kiln__TableTail *table_tail_decode(const void *bytes, size_t length, TableSize size, GError **error)
{
    proto_auto Kiln__TableTail *tail = unpack(bytes, length, error);
    return tail && resolve_and_check(tail, size, error) ? g_steal_pointer(&tail) : NULL;
}

static void append_entries(StackTable *table, const Kiln__TableTail *tail)
{
    const char *text = tail->string_data.len ? (const char *)tail->string_data.data : "";
    for (size_t i = 0; i < tail->n_string_length; text += tail->string_length[i++])
        stack_table_append_string(table, text, tail->string_length[i]);
    for (size_t i = 0; i < tail->n_function_name; i++)
        intern_append(&table->functions,
                      &(Function){tail->function_name[i], tail->function_system_name[i],
                                  tail->function_file[i], tail->function_start_line[i]});
    for (size_t i = 0; i < tail->n_frame_function; i++)
        intern_append(&table->frames,
                      &(Frame){tail->frame_function[i], tail->frame_line[i], tail->frame_kind[i],
                               tail->frame_binary[i], tail->frame_build_id[i],
                               .offset = tail->frame_offset[i]});
    StackId first = table->stacks.count;
    StackNode *stacks = intern_extend(&table->stacks, tail->n_stack_frame);
    for (uint32_t i = 0; i < tail->n_stack_frame; i++)
        stacks[i] = (StackNode){first + i - tail->stack_caller_distance[i], tail->stack_frame[i]};
    for (size_t i = 0; i < tail->n_label_rest; i++)
        intern_append(&table->label_sets,
                      &(LabelNode){tail->label_rest[i], tail->label_name[i], tail->label_value[i]});
}

StackId table_tail_append_stack(StackTable *table, StackId caller, FrameId frame)
{
    return intern_append(&table->stacks, &(StackNode){caller, frame});
}

bool table_tail_append(StackTable *table, const void *bytes, size_t length, GError **error)
{
    if (!length)
        return true;

    proto_auto Kiln__TableTail *tail =
        table_tail_decode(bytes, length, stack_table_size(table), error);
    if (tail)
        append_entries(table, tail);
    return tail;
}
