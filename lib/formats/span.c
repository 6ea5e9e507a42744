#include "lib/formats/span.h"

#include <math.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static Span without_mark(Span text)
{
    if (span_starts(text, BYTE_ORDER_MARK))
        text.start += strlen(BYTE_ORDER_MARK);
    return text;
}

Span span_of_bytes(GBytes *bytes)
{
    size_t size;
    const char *data = g_bytes_get_data(bytes, &size);
    return size ? without_mark((Span){data, data + size}) : span_of_string("");
}

Span span_of_string(const char *text)
{
    return (Span){text, text + strlen(text)};
}

const char *span_find(Span text, const char *part)
{
    return span_length(text) ? memmem(text.start, span_length(text), part, strlen(part)) : NULL;
}

const char *span_find_last(Span text, char character)
{
    while (text.start < text.end)
        if (*--text.end == character)
            return text.end;
    return NULL;
}

bool span_only(Span text, const char *set)
{
    for (const char *at = text.start; at < text.end; at++)
        if (!*at || !strchr(set, *at))
            return false;
    return text.start < text.end;
}

Span span_trim(Span text)
{
    while (text.start < text.end && g_ascii_isspace(*text.start))
        text.start++;
    while (text.start < text.end && g_ascii_isspace(text.end[-1]))
        text.end--;
    return text;
}

Span span_head(Span text, size_t length)
{
    return span_length(text) > length ? (Span){text.start, text.start + length} : text;
}

char *span_to_string(Span text)
{
    return span_length(text) ? g_utf8_make_valid(text.start, span_length(text)) : g_strdup("");
}

Span span_take_word(Span *text)
{
    *text = span_trim(*text);
    Span word = {text->start, text->start};
    while (word.end < text->end && !g_ascii_isspace(*word.end))
        word.end++;
    *text = span_trim((Span){word.end, text->end});
    return word;
}

Span span_take_last_word(Span *text)
{
    *text = span_trim(*text);
    Span word = {text->end, text->end};
    while (word.start > text->start && !g_ascii_isspace(word.start[-1]))
        word.start--;
    *text = span_trim((Span){text->start, word.start});
    return word;
}

bool span_take_prefix(Span *text, const char *prefix)
{
    Span trimmed = span_trim(*text);
    if (!span_starts(trimmed, prefix))
        return false;
    *text = span_trim((Span){trimmed.start + strlen(prefix), trimmed.end});
    return true;
}

Span span_take_until(Span *text, char separator)
{
    const char *found =
        span_length(*text) ? memchr(text->start, separator, span_length(*text)) : NULL;
    Span before = {text->start, found ? found : text->end};
    text->start = found ? found + 1 : text->end;
    return before;
}

bool span_to_integer(Span text, int64_t *value)
{
    int sign = span_starts(text, "-") ? -1 : 1;
    int64_t sum = 0;
    const char *digits = sign < 0 ? text.start + 1 : text.start;
    for (const char *at = digits; at < text.end; at++)
        if (!g_ascii_isdigit(*at) || __builtin_mul_overflow(sum, 10, &sum) ||
            __builtin_add_overflow(sum, *at - '0', &sum))
            return false;
    if (digits == text.end)
        return false;
    *value = sign * sum;
    return true;
}

bool span_to_address(Span text, uint64_t *value)
{
    if (span_starts(text, "0x"))
        text.start += 2;
    if (span_length(text) > 16 || !span_only(text, G_CSET_DIGITS "abcdefABCDEF"))
        return false;
    for (*value = 0; text.start < text.end; text.start++)
        *value = *value << 4 | g_ascii_xdigit_value(*text.start);
    return true;
}

bool span_to_real(Span text, double *value)
{
    char number[64], *end;
    if (span_length(text) >= sizeof number || !span_only(text, G_CSET_DIGITS ".eE+-"))
        return false;
    memcpy(number, text.start, span_length(text));
    number[span_length(text)] = '\0';
    *value = g_ascii_strtod(number, &end);
    return !*end && isfinite(*value);
}

bool lines_next(Lines *lines)
{
    Span *rest = &lines->rest;
    if (rest->start == rest->end)
        return false;
    /* Remembered, or a file with only CRs would be searched to its end for each line. */
    if (!lines->next_feed || lines->next_feed < rest->start)
        lines->next_feed = memchr(rest->start, '\n', span_length(*rest)) ?: rest->end;
    const char *end = memchr(rest->start, '\r', lines->next_feed - rest->start) ?: lines->next_feed;

    /* A mark may be on any line, as files get joined with cat. */
    lines->line = without_mark((Span){rest->start, end});
    lines->number++;
    rest->start = end + (span_starts((Span){end, rest->end}, "\r\n") ? 2 : end < rest->end);
    return true;
}
