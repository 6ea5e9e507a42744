/* Reads little-endian values from untrusted bytes. A read past the end gives 0 and marks the cursor
 * as failed for good, so a parser may read a whole record and check once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Borrowed bytes; all zeros is the empty span. */
typedef struct {
    const uint8_t *data;
    size_t size;
} Span;

typedef struct {
    Span rest;
    bool failed;
} Cursor;

/* At most `size` bytes from `offset` on. */
static inline Span span_slice(Span span, uint64_t offset, uint64_t size)
{
    if (offset >= span.size)
        return (Span){0};
    size_t left = span.size - offset;
    return (Span){span.data + offset, size < left ? size : left};
}

static inline Span span_from(Span span, uint64_t offset)
{
    return span_slice(span, offset, UINT64_MAX);
}

/* The string at `offset`, or NULL if it does not end inside the span. */
static inline const char *span_string(Span span, uint64_t offset)
{
    Span rest = span_from(span, offset);
    return rest.size && memchr(rest.data, 0, rest.size) ? (const char *)rest.data : NULL;
}

static inline Cursor cursor_at(Span span, uint64_t offset)
{
    return (Cursor){.rest = span_from(span, offset), .failed = offset > span.size};
}

static inline Span cursor_take(Cursor *cursor, uint64_t size)
{
    if (size > cursor->rest.size) {
        *cursor = (Cursor){.failed = true};
        return (Span){0};
    }
    if (!size)
        return (Span){0};
    Span taken = {cursor->rest.data, size};
    cursor->rest = (Span){taken.data + size, cursor->rest.size - size};
    return taken;
}

/* An unsigned number of 1 to 8 bytes. */
static inline uint64_t cursor_uint(Cursor *cursor, size_t size)
{
    uint64_t value = 0;
    Span bytes = cursor_take(cursor, size);
    if (bytes.size)
        memcpy(&value, bytes.data, size);
    return value;
}

static inline uint64_t span_uint(Span span, uint64_t offset, size_t size)
{
    Cursor cursor = cursor_at(span, offset);
    return cursor_uint(&cursor, size);
}

static inline uint64_t cursor_leb128(Cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = cursor_uint(cursor, 1);
        value |= (byte & 0x7f) << shift;
        if (byte & 0x80)
            continue;
        if (is_signed && (byte & 0x40) && shift + 7 < 64)
            value |= UINT64_MAX << (shift + 7);
        return value;
    }
    *cursor = (Cursor){.failed = true};
    return 0;
}

static inline uint64_t cursor_uleb(Cursor *cursor)
{
    return cursor_leb128(cursor, false);
}

static inline int64_t cursor_sleb(Cursor *cursor)
{
    return (int64_t)cursor_leb128(cursor, true);
}

/* A string and its NUL; "" on failure. */
static inline const char *cursor_string(Cursor *cursor)
{
    const char *text = span_string(cursor->rest, 0);
    cursor_take(cursor, text ? strlen(text) + 1 : UINT64_MAX);
    return text ? text : "";
}
