#include "agent/runtimes/hotspot/debug_info.h"

#define CONTINUING_BYTES 192 /* this byte and those above are followed by another */
#define MAX_NUMBER_BYTES 5
#define WIDE_LINE_ENTRY 0xff

/* UNSIGNED5: digits in base 64, lowest first. */
uint32_t debug_info_number(CompressedStream stream, size_t *at)
{
    uint32_t sum = 0;
    for (unsigned i = 0; i < MAX_NUMBER_BYTES && (*at)++ < stream.size; i++) {
        uint32_t byte = stream.bytes[*at - 1];
        sum += (byte - stream.zero_excluded) << (6 * i);
        if (byte < CONTINUING_BYTES)
            break;
    }
    return sum;
}

static uint32_t read_signed(CompressedStream stream, size_t *at)
{
    uint32_t number = debug_info_number(stream, at);
    return (number >> 1) ^ -(number & 1);
}

/* Entries are differences from the last, and need not ascend. */
uint32_t debug_info_line(CompressedStream table, uint32_t bytecode)
{
    uint32_t start = 0, line = 0, best_start = 0, best_line = 0;
    for (size_t at = 0; at < table.size && table.bytes[at];) {
        uint8_t entry = table.bytes[at++];
        start += entry == WIDE_LINE_ENTRY ? read_signed(table, &at) : entry >> 3U;
        line += entry == WIDE_LINE_ENTRY ? read_signed(table, &at) : entry & 7U;
        if (at > table.size)
            break;
        if (start == bytecode)
            return line;
        if (start < bytecode && start >= best_start) {
            best_start = start;
            best_line = line;
        }
    }
    return best_line;
}

unsigned debug_info_scopes(CompressedStream stream, uint32_t offset, Scope *scopes)
{
    unsigned count = 0;
    while (offset) {
        if (count == HOTSPOT_MAX_INLINE_DEPTH)
            return 0;
        size_t at = offset;
        offset = debug_info_number(stream, &at);
        scopes[count].method = debug_info_number(stream, &at);
        scopes[count++].bytecode =
            (int32_t)(debug_info_number(stream, &at) - 1); /* -1 is the entry */
        if (at > stream.size)
            return 0;
    }
    return count;
}
