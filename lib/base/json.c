#include "lib/base/json.h"

#include "lib/base/json_writer.h"

json_t *json_at(const json_t *object, const char *path)
{
    for (const char *dot; (dot = strchr(path, '.')); path = dot + 1) {
        g_autofree char *key = g_strndup(path, dot - path);
        object = json_object_get(object, key);
    }
    return json_object_get(object, path);
}

const char *json_string_at(const json_t *object, const char *path)
{
    return json_string_value(json_at(object, path));
}

json_t *json_find(const json_t *array, const char *path, const char *text)
{
    size_t index;
    json_t *element;
    json_array_foreach (array, index, element)
        if (g_strcmp0(json_string_at(element, path), text) == 0)
            return element;
    return NULL;
}

json_t *json_text(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string_nocheck(valid);
}

char *json_to_text(const json_t *value)
{
    if (!value)
        return NULL;
    Sink sink = sink_new(NULL, NULL);
    json_write(&sink, value);
    return g_string_free(sink.text, FALSE);
}

json_t *json_add_array(json_t *object, const char *name)
{
    json_t *array = json_array();
    json_object_set_new(object, name, array);
    return array;
}
