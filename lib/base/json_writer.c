#include "lib/base/json_writer.h"

static int append_dumped(const char *bytes, size_t length, void *out)
{
    g_string_append_len(out, bytes, (gssize)length);
    return 0;
}

static void dump_with_jansson(const json_t *value, GString *out)
{
    json_dump_callback(value, append_dumped, out,
                       JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
}

void json_write_integer(Sink *sink, json_int_t value)
{
    char digits[sizeof "-9223372036854775808"], *end = digits + sizeof digits, *first = end;
    guint64 rest = value < 0 ? -(guint64)value : (guint64)value;
    do
        *--first = (char)('0' + rest % 10);
    while (rest /= 10);
    if (value < 0)
        *--first = '-';
    g_string_append_len(sink->text, first, end - first);
}

static void dump_string(const char *text, size_t length, GString *out)
{
    bool plain = true;
    for (size_t i = 0; i < length; i++)
        plain &= (unsigned char)(text[i] - ' ') < 0x60 && text[i] != '"' && text[i] != '\\';
    if (plain) {
        g_string_append_c(out, '"');
        g_string_append_len(out, text, (gssize)length);
        g_string_append_c(out, '"');
        return;
    }
    json_t *string = json_stringn_nocheck(text, length);
    dump_with_jansson(string, out);
    json_decref(string);
}

void json_write_open(Sink *sink, const json_t *value)
{
    g_string_append_c(sink->text, '{');
    json_t *object = (json_t *)value;
    for (void *at = json_object_iter(object); at;) {
        const char *key = json_object_iter_key(at);
        dump_string(key, strlen(key), sink->text);
        g_string_append_c(sink->text, ':');
        json_write(sink, json_object_iter_value(at));
        if ((at = json_object_iter_next(object, at)))
            g_string_append_c(sink->text, ',');
    }
}

/* A flame graph is tens of thousands of integers and plain names, for which jansson's own writer
 * takes longer than the merge. It still writes all else, and the text is the same. */
void json_write(Sink *sink, const json_t *value)
{
    GString *out = sink->text;
    if (json_is_integer(value)) {
        json_write_integer(sink, json_integer_value(value));
    } else if (json_is_string(value)) {
        dump_string(json_string_value(value), json_string_length(value), out);
    } else if (json_is_array(value)) {
        g_string_append_c(out, '[');
        for (size_t i = 0, count = json_array_size(value); i < count && sink_flow(sink); i++) {
            if (i)
                g_string_append_c(out, ',');
            json_write(sink, json_array_get(value, i));
        }
        g_string_append_c(out, ']');
    } else if (json_is_object(value)) {
        json_write_open(sink, value);
        g_string_append_c(out, '}');
    } else {
        dump_with_jansson(value, out);
    }
}

void json_write_new(Sink *sink, json_t *value)
{
    json_write(sink, value);
    json_decref(value);
}
