#include "agent/runtimes/node/v8_heap.h"

#include <string.h>

#define MAX_TEXT_UNITS 1024
#define MAX_STRING_PIECES 256
#define ITEMS_FOR_A_PEEK 128
#define KEPT_BYTES_FOR_A_PEEK 16
#define REPLACEMENT_CHARACTER 0xfffd
#define LINE_BYTES 256
#define READING_BYTES (8 << 20)

typedef struct {
    uint64_t words[LINE_BYTES / sizeof(uint64_t)];
    uint32_t used; /* a bit for each */
} Line;

void v8_begin(V8Heap *heap)
{
    heap->reader.failed = false;
    heap->room = READING_BYTES;
    heap->lines = g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

void v8_end(V8Heap *heap)
{
    g_clear_pointer(&heap->lines, g_hash_table_unref);
}

bool v8_take_room(V8Heap *heap, size_t bytes)
{
    heap->reader.failed |= bytes > heap->room;
    heap->room -= MIN(bytes, heap->room);
    return !heap->reader.failed;
}

static void read_bytes(V8Heap *heap, void *to, size_t size, uint64_t address)
{
    if (size && (heap->reader.failed || heap->memory.reads_left <= 0 ||
                 !peek_bytes(&heap->memory, address, to, size))) {
        memset(to, 0, size);
        heap->reader.failed = true;
    }
}

/* Fields that are read together lie together, and a system call costs more than a line. */
static void read_by_lines(V8Heap *heap, uint8_t *to, size_t size, uint64_t address)
{
    for (size_t part; size; to += part, address += part, size -= part) {
        size_t at = address % LINE_BYTES;
        Line *line = g_hash_table_lookup(heap->lines, GSIZE_TO_POINTER(address - at));
        if (!line) {
            v8_take_room(heap, sizeof *line);
            line = g_new0(Line, 1);
            read_bytes(heap, line->words, LINE_BYTES, address - at);
            g_hash_table_insert(heap->lines, GSIZE_TO_POINTER(address - at), line);
        }
        part = MIN(size, LINE_BYTES - at);
        memcpy(to, (const uint8_t *)line->words + at, part);
        for (size_t word = at / sizeof(uint64_t); word * sizeof(uint64_t) < at + part; word++)
            line->used |= 1U << word;
    }
}

void v8_read(V8Heap *heap, void *to, size_t size, uint64_t address)
{
    if (size > LINE_BYTES || !v8_spend(heap, 1))
        read_bytes(heap, to, size, address);
    else
        read_by_lines(heap, to, size, address);
}

bool v8_nothing_moved(V8Heap *heap)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, heap->lines);
    for (void *address, *value;
         !heap->reader.failed && g_hash_table_iter_next(&iterator, &address, &value);) {
        const Line *line = value;
        Line now;
        read_bytes(heap, now.words, LINE_BYTES, GPOINTER_TO_SIZE(address));
        for (size_t i = 0; i < G_N_ELEMENTS(now.words); i++)
            heap->reader.failed |= line->used >> i & 1 && now.words[i] != line->words[i];
    }
    return !heap->reader.failed;
}

bool v8_spend(V8Heap *heap, size_t items)
{
    heap->memory.reads_left -= (double)items / ITEMS_FOR_A_PEEK;
    heap->reader.failed |= heap->memory.reads_left <= 0;
    return !heap->reader.failed;
}

const void *v8_keep(V8Heap *heap, FrameKey key, const void *value, size_t size)
{
    heap->memory.reads_left -= (double)size / KEPT_BYTES_FOR_A_PEEK;
    return frame_cache_add(heap->cache, key, value, size);
}

uint32_t v8_function_tag(V8Heap *heap, uint64_t shared)
{
    struct node_reader *reader = &heap->reader;
    if (!node_read_function(reader, shared))
        return 0;
    uint64_t hash = node_function_seed(&reader->function);
    for (int i = 0; i < NODE_TEXT_COUNT; i++)
        hash = node_mix_string(reader, hash, reader->function.texts[i]);
    return node_tag(reader, hash);
}

uint32_t v8_code_tag(V8Heap *heap, uint64_t code)
{
    struct node_reader *reader = &heap->reader;
    node_read_code(reader, code);
    if (!reader->code.info)
        return 0;
    uint64_t hash = node_code_seed(reader);
    hash = node_mix(hash, v8_function_tag(heap, reader->code.info));
    uint64_t literals = node_item(reader, reader->code.data, reader->layout.data_literals);
    for (uint32_t i = 0, count = node_inlined_count(reader); i < count; i++)
        hash = node_mix(hash, v8_function_tag(heap, node_item(reader, literals, i)));
    return node_tag(reader, hash);
}

uint64_t v8_bytecode_of(V8Heap *heap, uint64_t shared)
{
    struct node_reader *reader = &heap->reader;
    uint64_t data = node_field(reader, shared, V8_SHARED_DATA);
    uint16_t type = node_type(reader, data);
    if (type == heap->layout.code_type) {
        data = node_field(reader, data, reader->layout.code_data);
        type = node_type(reader, data);
    }
    if (type == heap->layout.interpreter_data_type) {
        data = node_field(reader, data, V8_WRAPPED);
        type = node_type(reader, data);
    }
    return type == reader->layout.bytecode_type ? data : 0;
}

static void read_units(V8Heap *heap, uint64_t characters, bool one_byte, uint64_t from,
                       uint32_t count, uint16_t *units)
{
    if (!one_byte) {
        v8_read(heap, units, count * sizeof *units, characters + from * sizeof *units);
        return;
    }
    const uint8_t *bytes = (const uint8_t *)units;
    v8_read(heap, units, count, characters + from);
    for (uint32_t i = count; i-- > 0;)
        units[i] = bytes[i];
}

/* Copies as many of the units as lie in one piece of the string. 0 on failure. */
static uint32_t read_piece(V8Heap *heap, uint64_t string, uint64_t from, uint32_t count,
                           uint16_t *units, unsigned *pieces_left)
{
    struct node_reader *reader = &heap->reader;
    for (; *pieces_left; --*pieces_left) {
        uint16_t type = node_type(reader, string), shape = type & V8_STRING_SHAPE;
        if (type >= V8_FIRST_NONSTRING || (shape == V8_EXTERNAL && type & V8_UNCACHED))
            return 0;
        if (shape == V8_SEQUENTIAL || shape == V8_EXTERNAL) {
            uint64_t characters = shape == V8_EXTERNAL
                                      ? node_field(reader, string, V8_STRING_SECOND)
                                      : string - 1 + V8_STRING_BODY;
            read_units(heap, characters, type & V8_ONE_BYTE, from, count, units);
            return count;
        }
        uint64_t second = shape == V8_THIN ? 0 : node_field(reader, string, V8_STRING_SECOND);
        string = node_field(reader, string, V8_STRING_BODY);
        if (shape == V8_SLICED)
            from += (uint32_t)node_smi(second);
        if (shape != V8_CONS)
            continue;
        uint32_t first_length = node_string_length(reader, string);
        if (from < first_length) {
            count = MIN(count, first_length - from);
        } else {
            from -= first_length;
            string = second;
        }
    }
    return 0;
}

bool v8_string_units(V8Heap *heap, uint64_t string, uint32_t from, uint32_t count, uint16_t *units)
{
    unsigned pieces_left = MAX_STRING_PIECES;
    for (uint32_t done = 0, more; done < count; done += more)
        if (!(more = read_piece(heap, string, (uint64_t)from + done, count - done, units + done,
                                &pieces_left)))
            return false;
    return !heap->reader.failed;
}

static bool is_surrogate(gunichar unit, gunichar first)
{
    return (unit & ~0x3ffU) == first;
}

char *v8_string_text(V8Heap *heap, uint64_t string)
{
    uint16_t units[MAX_TEXT_UNITS] = {0};
    uint32_t length = node_string_length(&heap->reader, string),
             count = MIN(length, MAX_TEXT_UNITS);
    if (!v8_string_units(heap, string, 0, count, units))
        count = 0;
    GString *text = g_string_sized_new(count);
    for (uint32_t i = 0; i < count; i++) {
        gunichar character = units[i];
        if (is_surrogate(character, 0xd800) && i + 1 < count && is_surrogate(units[i + 1], 0xdc00))
            character = 0x10000 + ((character & 0x3ff) << 10 | (units[++i] & 0x3ff));
        bool valid = character && g_unichar_validate(character);
        g_string_append_unichar(text, valid ? character : REPLACEMENT_CHARACTER);
    }
    return g_string_free(text, false);
}

GByteArray *v8_bytes_at(V8Heap *heap, uint64_t address, size_t size)
{
    GByteArray *bytes = g_byte_array_new();
    if (size <= V8_MAX_TABLE_BYTES && v8_spend(heap, size) && v8_take_room(heap, size)) {
        g_byte_array_set_size(bytes, size);
        v8_read(heap, bytes->data, size, address);
    }
    return bytes;
}

GByteArray *v8_byte_array(V8Heap *heap, uint64_t array)
{
    return v8_bytes_at(heap, array - 1 + V8_ARRAY_ITEMS, node_length(&heap->reader, array));
}

uint64_t v8_stream_fixed(V8Stream *stream, unsigned size)
{
    uint64_t value = 0;
    for (unsigned i = 0; i < size; i++, stream->at++)
        if (stream->at < stream->size)
            value |= (uint64_t)stream->bytes[stream->at] << 8 * i;
    return value;
}

uint64_t v8_stream_number(V8Stream *stream)
{
    uint64_t value = 0, byte = 0x80;
    for (unsigned shift = 0; byte & 0x80 && shift < 64; shift += 7) {
        byte = v8_stream_fixed(stream, 1);
        value |= (byte & 0x7f) << shift;
    }
    return value;
}
