#include "lib/formats/jfr_metadata.h"

#include "lib/profile/intern.h"

/* Real metadata nests 5 deep and takes about 100 KB. */
#define MAX_ELEMENT_DEPTH 16
#define MAX_METADATA_BYTES (16 << 20)

struct JfrMetadata {
    GPtrArray *strings;
    GPtrArray *classes;
    InternArray ids; /* in the order of `classes` */
};

typedef struct {
    const char *name, *id, *class, *pooled, *dimension;
} Attributes;

static void class_free(void *data)
{
    g_array_unref(((JfrClass *)data)->fields);
    g_free(data);
}

void jfr_metadata_free(JfrMetadata *metadata)
{
    g_ptr_array_unref(metadata->strings);
    g_ptr_array_unref(metadata->classes);
    intern_clear(&metadata->ids);
    g_free(metadata);
}

static JfrEncoding encoding_of(const char *name)
{
    static const struct {
        const char *name;
        JfrEncoding encoding;
    } PRIMITIVES[] = {
        {"boolean", JFR_BYTE}, {"byte", JFR_BYTE},     {"char", JFR_VARINT},
        {"short", JFR_VARINT}, {"int", JFR_VARINT},    {"long", JFR_VARINT},
        {"float", JFR_FLOAT},  {"double", JFR_DOUBLE}, {"java.lang.String", JFR_STRING},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(PRIMITIVES); i++)
        if (g_str_equal(name, PRIMITIVES[i].name))
            return PRIMITIVES[i].encoding;
    return JFR_STRUCT;
}

static const char *read_name(const JfrMetadata *metadata, JfrInput *input)
{
    uint64_t index = jfr_input_varint(input);
    if (index < metadata->strings->len)
        return metadata->strings->pdata[index];
    jfr_input_fail(input);
    return "";
}

static Attributes read_attributes(const JfrMetadata *metadata, JfrInput *input)
{
    Attributes found = {"", "", "", "", ""};
    for (uint32_t count = jfr_input_count(input); count > 0; count--) {
        const char *key = read_name(metadata, input);
        const char *value = read_name(metadata, input);
        if (g_str_equal(key, "name"))
            found.name = value;
        else if (g_str_equal(key, "id"))
            found.id = value;
        else if (g_str_equal(key, "class"))
            found.class = value;
        else if (g_str_equal(key, "constantPool"))
            found.pooled = value;
        else if (g_str_equal(key, "dimension"))
            found.dimension = value;
    }
    return found;
}

static JfrClass *add_class(JfrMetadata *metadata, Attributes attributes)
{
    JfrClass *class = g_new(JfrClass, 1);
    *class = (JfrClass){g_ascii_strtoull(attributes.id, NULL, 10), attributes.name,
                        encoding_of(attributes.name), g_array_new(FALSE, FALSE, sizeof(JfrField)),
                        metadata->classes->len};
    g_ptr_array_add(metadata->classes, class);
    intern_append(&metadata->ids, &class->id);
    return class;
}

static void read_element(JfrMetadata *metadata, JfrInput *input, JfrClass *parent, unsigned depth)
{
    const char *tag = read_name(metadata, input);
    Attributes attributes = read_attributes(metadata, input);
    JfrClass *class = g_str_equal(tag, "class") ? add_class(metadata, attributes) : NULL;
    if (parent && g_str_equal(tag, "field")) {
        JfrField field = {attributes.name, g_ascii_strtoull(attributes.class, NULL, 10),
                          .pooled = g_str_equal(attributes.pooled, "true"),
                          .array = g_str_equal(attributes.dimension, "1")};
        g_array_append_val(parent->fields, field);
    }

    if (depth == MAX_ELEMENT_DEPTH)
        jfr_input_fail(input);
    for (uint32_t count = jfr_input_count(input); count > 0 && !input->failed; count--)
        read_element(metadata, input, class, depth + 1);
}

static void link_fields(JfrMetadata *metadata)
{
    for (unsigned i = 0; i < metadata->classes->len; i++) {
        GArray *fields = ((JfrClass *)metadata->classes->pdata[i])->fields;
        for (unsigned j = 0; j < fields->len; j++) {
            JfrField *field = &g_array_index(fields, JfrField, j);
            field->type = jfr_metadata_class(metadata, field->class_id);
        }
    }
}

JfrMetadata *jfr_metadata_read(JfrInput *input)
{
    if (input->end - input->at > MAX_METADATA_BYTES)
        return NULL;
    JfrMetadata *metadata = g_new(JfrMetadata, 1);
    *metadata =
        (JfrMetadata){g_ptr_array_new_with_free_func(g_free),
                      g_ptr_array_new_with_free_func(class_free), INTERN_ARRAY_OF(uint64_t)};
    for (int i = 0; i < 3; i++) /* start time, duration and id */
        jfr_input_varint(input);

    g_autoptr(GString) text = g_string_new(NULL);
    for (uint32_t count = jfr_input_count(input); count > 0; count--) {
        uint64_t key;
        jfr_input_string(input, g_string_truncate(text, 0), &key);
        g_ptr_array_add(metadata->strings, g_strdup(text->str));
    }
    read_element(metadata, input, NULL, 0);
    if (input->failed) {
        jfr_metadata_free(metadata);
        return NULL;
    }
    link_fields(metadata);
    return metadata;
}

unsigned jfr_metadata_class_count(const JfrMetadata *metadata)
{
    return metadata->classes->len;
}

const JfrClass *jfr_metadata_class(const JfrMetadata *metadata, uint64_t id)
{
    uint32_t index = intern_find((InternArray *)&metadata->ids, &id);
    return index == INTERN_MISSING ? NULL : metadata->classes->pdata[index];
}

const JfrClass *jfr_metadata_class_named(const JfrMetadata *metadata, const char *name)
{
    for (unsigned i = 0; i < metadata->classes->len; i++) {
        const JfrClass *class = metadata->classes->pdata[i];
        if (g_str_equal(class->name, name))
            return class;
    }
    return NULL;
}
