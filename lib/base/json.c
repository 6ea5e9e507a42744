#include "lib/base/json.h"

#include <stdbool.h>

json_t *json_at(const json_t *object, const char *path)
{
    for (const char *dot; (dot = strchr(path, '.')); path = dot + 1)
        object = json_object_getn(object, path, dot - path);
    return json_object_get(object, path);
}

const char *json_string_at(const json_t *object, const char *path)
{
    return json_string_value(json_at(object, path));
}

json_t *json_text(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string_nocheck(valid);
}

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

static void dump_integer(json_int_t value, GString *out)
{
    char digits[sizeof "-9223372036854775808"], *end = digits + sizeof digits, *first = end;
    guint64 rest = value < 0 ? -(guint64)value : (guint64)value;
    do
        *--first = (char)('0' + rest % 10);
    while (rest /= 10);
    if (value < 0)
        *--first = '-';
    g_string_append_len(out, first, end - first);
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
    g_autoptr(json_t) string = json_stringn_nocheck(text, length);
    dump_with_jansson(string, out);
}

/* A flame graph is tens of thousands of integers and plain names, for which jansson's own writer
 * takes longer than the merge. It still writes all else, and the text is the same. */
static void dump(const json_t *value, GString *out)
{
    if (json_is_integer(value)) {
        dump_integer(json_integer_value(value), out);
    } else if (json_is_string(value)) {
        dump_string(json_string_value(value), json_string_length(value), out);
    } else if (json_is_array(value)) {
        g_string_append_c(out, '[');
        for (size_t i = 0, count = json_array_size(value); i < count; i++) {
            if (i)
                g_string_append_c(out, ',');
            dump(json_array_get(value, i), out);
        }
        g_string_append_c(out, ']');
    } else if (json_is_object(value)) {
        g_string_append_c(out, '{');
        json_t *object = (json_t *)value;
        for (void *at = json_object_iter(object); at;) {
            dump_string(json_object_iter_key(at), json_object_iter_key_len(at), out);
            g_string_append_c(out, ':');
            dump(json_object_iter_value(at), out);
            if ((at = json_object_iter_next(object, at)))
                g_string_append_c(out, ',');
        }
        g_string_append_c(out, '}');
    } else {
        dump_with_jansson(value, out);
    }
}

char *json_to_text(const json_t *value)
{
    if (!value)
        return NULL;
    GString *out = g_string_new(NULL);
    dump(value, out);
    return g_string_free(out, FALSE);
}

json_t *json_add_array(json_t *object, const char *name)
{
    json_t *array = json_array();
    json_object_set_new(object, name, array);
    return array;
}
