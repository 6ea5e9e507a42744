#include "agent/runtimes/node/script_lines.h"

#define MAX_SOURCE_UNITS (64 << 20)
#define MAX_LINES (1 << 19)
#define UNITS_AT_ONCE 32768
#define UNITS_FOR_AN_ITEM 8

struct ScriptLines {
    int32_t line_offset;
    uint32_t length; /* of the source that was read */
    uint32_t count;
    uint32_t starts[]; /* of each line but the first */
};

#define HEAD_WORDS (sizeof(ScriptLines) / sizeof(uint32_t))

/* Appends where each line starts, and returns how far it got, or 0. */
static uint32_t find_starts(V8Heap *heap, uint64_t source, GArray *words)
{
    uint32_t length = node_string_length(&heap->reader, source), at = 0;
    g_autofree uint16_t *units = g_new0(uint16_t, MIN(length, UNITS_AT_ONCE));
    for (uint16_t last = 0; at < MIN(length, MAX_SOURCE_UNITS) && words->len < MAX_LINES;) {
        uint32_t count = MIN(length - at, UNITS_AT_ONCE);
        if (!v8_spend(heap, count / UNITS_FOR_AN_ITEM) ||
            !v8_string_units(heap, source, at, count, units))
            return 0;
        for (uint32_t i = 0; i < count; last = units[i++]) {
            uint32_t next = ++at;
            if (units[i] == '\n' && last == '\r')
                g_array_index(words, uint32_t, words->len - 1) = next;
            else if (units[i] == '\n' || units[i] == '\r' || (units[i] | 1) == 0x2029)
                g_array_append_val(words, next);
        }
    }
    return at;
}

static uint64_t fingerprint(V8Heap *heap, uint64_t script)
{
    struct node_reader *reader = &heap->reader;
    uint64_t hash = node_mix(1, node_field(reader, script, V8_SCRIPT_ID));
    return node_mix_string(reader, hash, node_field(reader, script, V8_SCRIPT_SOURCE));
}

const ScriptLines *script_lines_of(V8Heap *heap, const struct node_function *function)
{
    uint64_t script = function->script;
    if (!script)
        return NULL;
    FrameKey key = {heap->serial, script, fingerprint(heap, script)};
    const ScriptLines *known = frame_cache_find(heap->cache, key);
    if (known)
        return known;

    g_autoptr(GArray) words = g_array_new(false, true, sizeof(uint32_t));
    g_array_set_size(words, HEAD_WORDS);
    uint32_t length = find_starts(heap, function->texts[NODE_SOURCE], words);
    ScriptLines *lines = (ScriptLines *)words->data;
    *lines = (ScriptLines){node_smi(node_field(&heap->reader, script, V8_SCRIPT_LINE_OFFSET)),
                           length, words->len - HEAD_WORDS};
    if (!length || !v8_take_room(heap, words->len * sizeof(uint32_t)) || !v8_nothing_moved(heap))
        return NULL;
    return v8_keep(heap, key, lines, words->len * sizeof(uint32_t));
}

uint32_t script_line_at(const ScriptLines *lines, int64_t offset)
{
    if (!lines || offset < 0 || offset > lines->length)
        return 0;
    uint32_t low = 0;
    for (uint32_t high = lines->count; low < high;) {
        uint32_t middle = (low + high) / 2;
        if (lines->starts[middle] <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return MAX((int64_t)low + 1 + lines->line_offset, 0);
}
