/* The formats are in CPython's Objects/lnotab_notes.txt and InternalDocs/code_objects.md. Lines are
 * added as unsigned numbers, so that a hostile table only wraps round. */
#include "agent/runtimes/python/python_lines.h"

#define INSTRUCTION_BYTES 2
#define NO_LINE_DELTA (-128)

/* The kinds of entry since 3.11. Those below are on the same line as the last. */
enum {
    ONE_LINE_FIRST = 10,
    NO_COLUMNS = 13,
    LONG_FORM = 14,
    NO_LOCATION = 15,
};

/* Before 3.10: each pair moves to where a new line starts. */
static uint32_t line_from_starts(const PythonLines *lines, uint64_t offset)
{
    uint32_t line = lines->first_line;
    uint64_t start = 0;
    for (size_t i = 0; i + 1 < lines->bytes.size; i += 2) {
        start += lines->bytes.data[i];
        if (start > offset)
            return line;
        line += (int8_t)lines->bytes.data[i + 1];
    }
    return lines->cut ? 0 : line;
}

/* 3.10: each pair is a range's length and its line. */
static uint32_t line_from_ranges(const PythonLines *lines, uint64_t offset)
{
    uint32_t line = lines->first_line;
    uint64_t end = 0;
    for (size_t i = 0; i + 1 < lines->bytes.size; i += 2) {
        bool has_line = (int8_t)lines->bytes.data[i + 1] != NO_LINE_DELTA;
        line += has_line ? (int8_t)lines->bytes.data[i + 1] : 0;
        end += lines->bytes.data[i];
        if (end > offset)
            return has_line ? line : 0;
    }
    return 0;
}

/* Six bits a byte, with the sign in the lowest. */
static uint32_t read_delta(Cursor *cursor)
{
    uint32_t value = 0, byte = 0x40;
    for (unsigned shift = 0; shift < 32 && (byte & 0x40); shift += 6) {
        byte = cursor_uint(cursor, 1);
        value |= (byte & 0x3f) << shift;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* Since 3.11: only an entry's first byte has its top bit set, so columns need not be read. */
static uint32_t line_from_locations(const PythonLines *lines, uint64_t position)
{
    uint32_t line = lines->first_line;
    uint64_t end = 0;
    for (Cursor cursor = {lines->bytes}; cursor.rest.size;) {
        unsigned head = cursor_uint(&cursor, 1), kind = head >> 3 & 15;
        if (!(head & 0x80))
            continue;
        if (kind == NO_COLUMNS || kind == LONG_FORM)
            line += read_delta(&cursor);
        else if (kind >= ONE_LINE_FIRST && kind < NO_COLUMNS)
            line += kind - ONE_LINE_FIRST;
        end += (head & 7) + 1;
        if (end > position)
            return kind == NO_LOCATION || cursor.failed ? 0 : line;
    }
    return 0;
}

uint32_t python_line(const PythonLines *lines, uint32_t position)
{
    uint64_t offset = (uint64_t)position * INSTRUCTION_BYTES;
    uint32_t line = lines->minor < 10    ? line_from_starts(lines, offset)
                    : lines->minor == 10 ? line_from_ranges(lines, offset)
                                         : line_from_locations(lines, position);
    return line <= INT32_MAX ? line : 0;
}
