#include "agent/runtimes/node/position_table.h"

#include <string.h>

#include "agent/runtimes/node/safepoints.h"

/* The first two bytecodes double and quadruple the operands of the next. */
#define BYTECODE_PREFIXES 2

static GArray *no_entries(void)
{
    return g_array_new(false, false, sizeof(PositionEntry));
}

static uint64_t unzigzag(uint64_t number)
{
    return number >> 1 ^ -(number & 1);
}

SourcePlace source_place_of(uint64_t bits)
{
    bool in_cpp = bits & 1;
    return (SourcePlace){in_cpp ? -1 : (int32_t)(bits >> 1 & 0x3fffffff) - 1,
                         (int32_t)(bits >> 31 & 0xffff) - 1};
}

static GArray *read_table(V8Heap *heap, uint64_t table)
{
    GArray *entries = no_entries();
    g_autoptr(GByteArray) bytes = v8_byte_array(heap, table);
    V8Stream stream = {bytes->data, bytes->len};
    for (uint64_t position = 0, bits = 0; stream.at < stream.size;) {
        /* Without the flags, the sign says whether a statement starts there. */
        position += v8_stream_number(&stream) >> (heap->layout.flags_in_offsets ? 2 : 1);
        bits += unzigzag(v8_stream_number(&stream));
        if (position >= NODE_NO_POSITION || !v8_take_room(heap, sizeof(PositionEntry)))
            break;
        PositionEntry entry = {position, source_place_of(bits)};
        g_array_append_val(entries, entry);
    }
    return entries;
}

GArray *position_table_of_bytecode(V8Heap *heap, uint64_t shared)
{
    struct node_reader *reader = &heap->reader;
    uint64_t bytecode = v8_bytecode_of(heap, shared);
    uint64_t table = bytecode ? node_field(reader, bytecode, heap->layout.bytecode_table) : 0;
    /* In Node.js 20 `undefined` stands for none, and has a number where an array has its length. */
    if (!node_is_object(table) || (uint32_t)node_field(reader, table, V8_ARRAY_LENGTH))
        return no_entries();
    return read_table(heap, table);
}

/* Of the bytecode at `at`, with any prefix. 0 if there is no such bytecode. */
static uint32_t bytecode_size(const V8Layout *layout, size_t kinds, const GByteArray *code,
                              uint32_t at)
{
    unsigned prefix = code->data[at] < BYTECODE_PREFIXES ? code->data[at] + 1 : 0;
    at += prefix > 0;
    if (at >= code->len || code->data[at] >= kinds)
        return 0;
    unsigned widened = layout->bytecode_widened[code->data[at]] - '0';
    return (prefix > 0) + layout->bytecode_sizes[code->data[at]] - '0' +
           widened * ((1U << prefix) - 1);
}

/* Sparkplug lists the length of its prologue, and then of each bytecode's machine code. */
GArray *position_table_of_baseline(V8Heap *heap, uint64_t shared)
{
    struct node_reader *reader = &heap->reader;
    GArray *entries = no_entries();
    uint64_t baseline = node_field(reader, shared, V8_SHARED_DATA);
    uint64_t bytecode = v8_bytecode_of(heap, shared);
    if (!bytecode || node_type(reader, baseline) != heap->layout.code_type)
        return entries;
    g_autoptr(GArray) sources = position_table_of_bytecode(heap, shared);
    g_autoptr(GByteArray) code = v8_bytes_at(heap, bytecode - 1 + reader->layout.bytecode_start,
                                             node_length(reader, bytecode));
    g_autoptr(GByteArray) lengths =
        v8_byte_array(heap, node_field(reader, baseline, reader->layout.code_table));

    V8Stream stream = {lengths->data, lengths->len};
    size_t kinds = strlen(heap->layout.bytecode_sizes);
    uint32_t at = 0, position = (uint32_t)v8_stream_number(&stream) + 1, next = 0;
    for (uint32_t size = 1; size && at < code->len && stream.at < stream.size; at += size) {
        for (; next < sources->len; next++) {
            PositionEntry entry = g_array_index(sources, PositionEntry, next);
            if (entry.position > at + 1)
                break;
            entry.position = entry.position ? position : 0;
            g_array_append_val(entries, entry);
        }
        position += (uint32_t)v8_stream_number(&stream);
        size = bytecode_size(&heap->layout, kinds, code, at);
    }
    if (at != code->len || stream.at != stream.size)
        g_array_set_size(entries, 0);
    return entries;
}

static void add_later_entry(GArray *entries, uint32_t position, SourcePlace place)
{
    PositionEntry entry = {position, place};
    if (entries->len &&
        position >= g_array_index(entries, PositionEntry, entries->len - 1).position)
        g_array_append_val(entries, entry);
}

/* The code ends with its ways out to the interpreter, which have no positions of their own. */
GArray *position_table_of_optimized(V8Heap *heap, const struct node_code *code)
{
    struct node_reader *reader = &heap->reader;
    GArray *entries = read_table(heap, code->table);
    uint32_t exits = node_smi(node_item(reader, code->data, reader->layout.data_inlinings + 1));
    if (exits < code->size)
        add_later_entry(entries, exits + 1, NO_PLACE);
    g_autoptr(GArray) safepoints = safepoints_read(heap, code);
    for (unsigned i = 0; i < safepoints->len; i++) {
        const Safepoint *call = &g_array_index(safepoints, Safepoint, i);
        add_later_entry(entries, call->redirected, position_table_find(entries, call->end));
    }
    return entries;
}

SourcePlace position_table_find(const GArray *entries, uint32_t position)
{
    uint32_t low = 0;
    for (uint32_t high = entries->len; low < high;) {
        uint32_t middle = (low + high) / 2;
        if (g_array_index(entries, PositionEntry, middle).position <= position)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? g_array_index(entries, PositionEntry, low - 1).place : NO_PLACE;
}
