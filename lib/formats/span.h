/* Pieces of a file's text, read in place, and its lines. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    const char *start, *end;
} Span;

/* All of the bytes, less a UTF-8 byte-order mark. */
Span span_of_bytes(GBytes *bytes);
Span span_of_string(const char *text);

static inline size_t span_length(Span text)
{
    return text.end - text.start;
}

static inline bool span_starts(Span text, const char *prefix)
{
    return span_length(text) >= strlen(prefix) && memcmp(text.start, prefix, strlen(prefix)) == 0;
}

static inline bool span_ends(Span text, const char *suffix)
{
    return span_length(text) >= strlen(suffix) &&
           memcmp(text.end - strlen(suffix), suffix, strlen(suffix)) == 0;
}

static inline bool span_is(Span text, const char *other)
{
    return span_length(text) == strlen(other) && span_starts(text, other);
}

/* Where `part` first is, or NULL. */
const char *span_find(Span text, const char *part);

/* Where the character last is, or NULL. */
const char *span_find_last(Span text, char character);

/* Whether it has at least one character, and only those of `set`. */
bool span_only(Span text, const char *set);

Span span_trim(Span text);

/* At most the first `length` bytes. */
Span span_head(Span text, size_t length);

/* Free it. */
char *span_to_string(Span text);

/* Each removes something from `text`, and the space round it. A word is empty if none is left. */
Span span_take_word(Span *text);
Span span_take_last_word(Span *text);
bool span_take_prefix(Span *text, const char *prefix);

/* Removes all up to the first `separator`, or else all, and returns what came before it. */
Span span_take_until(Span *text, char separator);

bool span_to_integer(Span text, int64_t *value);

/* With or without "0x". */
bool span_to_address(Span text, uint64_t *value);

/* "12", "-0.5" or "1.2e6"; nothing infinite. */
bool span_to_real(Span text, double *value);

/* Start with `(Lines){text}`. */
typedef struct {
    Span rest;
    Span line;     /* without its ending, which may be LF, CRLF or CR, or a byte-order mark */
    size_t number; /* from 1 */
    const char *next_feed;
} Lines;

bool lines_next(Lines *lines);
