#include "lib/base/text.h"

#include <stdbool.h>

static bool overrides_direction(gunichar c)
{
    return (c >= 0x202a && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

char *text_printable(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *out = g_string_sized_new(strlen(valid));
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar c = g_utf8_get_char(at);
        g_string_append_unichar(out, g_unichar_iscntrl(c) || overrides_direction(c) ? 0xfffd : c);
    }
    return g_string_free(out, FALSE);
}

/* The ten bits of the surrogate at `at`, whose second byte starts with `half`; else -1. */
static int surrogate_bits(const unsigned char *at, unsigned half)
{
    if (at[0] != 0xed || (at[1] & 0xf0) != half || (at[2] & 0xc0) != 0x80)
        return -1;
    return (at[1] & 0x0f) << 6 | (at[2] & 0x3f);
}

char *text_from_java(char *text)
{
    char *out = text;
    for (const unsigned char *at = (unsigned char *)text; *at;) {
        int high = surrogate_bits(at, 0xa0), low = high < 0 ? -1 : surrogate_bits(at + 3, 0xb0);
        if (low < 0) {
            *out++ = (char)*at++;
        } else {
            out += g_unichar_to_utf8(0x10000 + (high << 10 | low), out);
            at += 6;
        }
    }
    *out = '\0';
    return text;
}

char *text_join(const char *separator, const GPtrArray *texts)
{
    GString *joined = g_string_new("");
    for (unsigned i = 0; i < texts->len; i++)
        g_string_append_printf(joined, "%s%s", i ? separator : "", (const char *)texts->pdata[i]);
    return g_string_free(joined, FALSE);
}

int text_compare_naturally(const char *a, const char *b)
{
    static const char DIGITS[] = "0123456789";
    const char *left = a, *right = b;
    while (*left && *right) {
        size_t length = 1;
        if (g_ascii_isdigit(*left) && g_ascii_isdigit(*right)) {
            left += strspn(left, "0");
            right += strspn(right, "0");
            length = strspn(left, DIGITS);
            if (length != strspn(right, DIGITS))
                return length < strspn(right, DIGITS) ? -1 : 1;
        }
        int order = memcmp(left, right, length);
        if (order)
            return order;
        left += length;
        right += length;
    }
    return strcmp(left, right) ?: strcmp(a, b);
}

int text_compare(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}
