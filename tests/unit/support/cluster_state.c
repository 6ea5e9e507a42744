#include "tests/unit/support/cluster_state.h"

#include "controller/kinds.h"
#include "lib/base/yaml.h"
#include "tests/unit/support/test.h"

int cluster_state_setup(void **out)
{
    State *state = *out = g_new(State, 1);
    state_init(state, &(Settings){.namespace = "kiln", .max_frequency = 999});
    for (Kind kind = 0; kind < KIND_COUNT; kind++)
        state->objects[kind] =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, kind_info(kind)->free_item);
    return 0;
}

int cluster_state_teardown(void **in)
{
    State *state = *in;
    for (Kind kind = 0; kind < KIND_COUNT; kind++)
        g_hash_table_unref(state->objects[kind]);
    state_clear(state);
    g_free(state);
    return 0;
}

static void type_numbers(json_t *value)
{
    size_t i;
    const char *key;
    json_t *member;
    json_array_foreach (value, i, member)
        type_numbers(member);
    json_object_foreach (value, key, member) {
        gint64 number = 0;
        if (json_is_string(member) && !strchr(key, '/') &&
            g_ascii_string_to_signed(json_string_value(member), 10, -99999, 99999, &number, NULL))
            json_object_set_new(value, key, json_integer(number));
        else
            type_numbers(member);
    }
}

const void *cluster_state_put_json(State *state, Kind kind, const char *key, json_t *object)
{
    g_auto(GStrv) parts = g_strsplit(key, "/", 2);
    const char *name = parts[1] ?: parts[0];
    if (!json_at(object, "metadata"))
        json_object_set_new(object, "metadata", json_object());
    json_object_update_missing_new(json_at(object, "metadata"),
                                   json_pack("{ss ss ss*}", "name", name, "uid", name, "namespace",
                                             parts[1] ? parts[0] : NULL));
    void *item = kind_info(kind)->from_json(object);
    assert_non_null(item);
    if (kind == KIND_SERVICE)
        state_index_service(state, state_get(state, kind, NULL, key), item);
    g_hash_table_insert(state->objects[kind], g_strdup(key), item);
    return item;
}

const void *cluster_state_put(State *state, Kind kind, const char *key, const char *fields)
{
    g_autofree char *text = g_strconcat("{", fields, "}", NULL);
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) object = yaml_to_json(text, strlen(text), &error);
    assert_no_error(error);
    type_numbers(object);
    return cluster_state_put_json(state, kind, key, object);
}
