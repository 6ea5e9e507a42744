#include "lib/base/yaml.h"

#include <yaml.h>

#include "lib/base/error.h"

#define MAX_DEPTH 64

typedef struct {
    yaml_document_t document;
    GHashTable *converted; /* by node, so that aliases cannot multiply the work */
} Conversion;

static json_t *convert_scalar(const yaml_node_t *node)
{
    const char *text = (const char *)node->data.scalar.value;
    if (node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE) {
        if (!*text || g_str_equal(text, "~") || g_ascii_strcasecmp(text, "null") == 0)
            return json_null();
        if (g_ascii_strcasecmp(text, "true") == 0)
            return json_true();
        if (g_ascii_strcasecmp(text, "false") == 0)
            return json_false();
    }
    return json_text(text);
}

/* A borrowed value; NULL if it is nested too deeply, as one that contains itself is. */
static json_t *convert(Conversion *conversion, int index, unsigned depth)
{
    yaml_node_t *node = yaml_document_get_node(&conversion->document, index);
    json_t *known = g_hash_table_lookup(conversion->converted, node);
    if (known || depth > MAX_DEPTH)
        return known;

    g_autoptr(json_t) value = NULL;
    if (node->type == YAML_SEQUENCE_NODE) {
        value = json_array();
        for (const yaml_node_item_t *item = node->data.sequence.items.start;
             item < node->data.sequence.items.top; item++)
            if (json_array_append(value, convert(conversion, *item, depth + 1)) != 0)
                return NULL;
    } else if (node->type == YAML_MAPPING_NODE) {
        value = json_object();
        for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
             pair < node->data.mapping.pairs.top; pair++) {
            const char *key = json_string_value(convert(conversion, pair->key, depth + 1));
            json_t *member = convert(conversion, pair->value, depth + 1);
            if (!member)
                return NULL;
            if (g_strcmp0(key, "<<") == 0)
                json_object_update_missing(value, member);
            else if (key)
                json_object_set(value, key, member);
        }
    } else {
        value = convert_scalar(node);
    }
    g_hash_table_insert(conversion->converted, node, json_incref(value));
    return value;
}

static void release(void *value)
{
    json_decref(value);
}

json_t *yaml_to_json(const char *text, size_t size, GError **error)
{
    yaml_parser_t parser;
    Conversion conversion;
    yaml_parser_initialize(&parser);
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, size);
    bool loaded = yaml_parser_load(&parser, &conversion.document);
    if (!loaded)
        fail_with(error, KILN_ERROR_INVALID, "not valid YAML: line %zu, column %zu: %s",
                  parser.problem_mark.line + 1, parser.problem_mark.column + 1, parser.problem);
    yaml_parser_delete(&parser);
    if (!loaded)
        return NULL;

    conversion.converted = g_hash_table_new_full(NULL, NULL, NULL, release);
    json_t *value = yaml_document_get_root_node(&conversion.document)
                        ? json_incref(convert(&conversion, 1, 0))
                        : json_null();
    if (!value)
        fail_with(error, KILN_ERROR_LIMIT, "YAML is nested more than %d levels deep", MAX_DEPTH);
    g_hash_table_unref(conversion.converted);
    yaml_document_delete(&conversion.document);
    return value;
}
