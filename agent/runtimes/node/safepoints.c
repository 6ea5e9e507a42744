#include "agent/runtimes/node/safepoints.h"

#define MAGLEV_HEADER_BYTES 16

/* The table follows the instructions. Its header says how many bytes each field of an entry takes.
 */
GArray *safepoints_read(V8Heap *heap, const struct node_code *code)
{
    GArray *safepoints = g_array_new(false, false, sizeof(Safepoint));
    uint64_t table = code->start + code->size, head_at = table + heap->layout.safepoint_count;
    struct {
        uint32_t count, format;
    } head;
    v8_read(heap, &head, sizeof head, head_at);
    if (!(head.format & 1)) /* no call has an exit */
        return safepoints;

    bool maglev = code->tier == NODE_MAGLEV;
    unsigned rest = maglev + (head.format >> 1 & 7), offset_size = head.format >> 4 & 7;
    unsigned index_size = head.format >> 7 & 7;
    g_autoptr(GByteArray) bytes =
        v8_bytes_at(heap, maglev ? table + MAGLEV_HEADER_BYTES : head_at + sizeof head,
                    (size_t)head.count * (2 * offset_size + index_size + rest));
    for (V8Stream stream = {bytes->data, bytes->len}; stream.at < stream.size; stream.at += rest) {
        Safepoint safepoint = {v8_stream_fixed(&stream, offset_size)};
        safepoint.exit = v8_stream_fixed(&stream, index_size) - 1;
        safepoint.redirected = v8_stream_fixed(&stream, offset_size) - 1;
        if (safepoint.redirected < code->size)
            g_array_append_val(safepoints, safepoint);
    }
    return safepoints;
}
