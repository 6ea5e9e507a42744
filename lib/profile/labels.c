#include "lib/profile/labels.h"

#include "lib/base/error.h"

Labels *labels_new(void)
{
    return g_new0(Labels, 1);
}

Labels *labels_copy(const Labels *labels)
{
    Labels *copy = labels_new();
    copy->items = g_new(Label, labels->count);
    for (; copy->count < labels->count; copy->count++) {
        const Label *label = &labels->items[copy->count];
        copy->items[copy->count] = (Label){g_strdup(label->name), g_strdup(label->value)};
    }
    return copy;
}

static void clear_label(Label label)
{
    g_free(label.name);
    g_free(label.value);
}

void labels_free(Labels *labels)
{
    for (unsigned i = 0; i < labels->count; i++)
        clear_label(labels->items[i]);
    g_free(labels->items);
    g_free(labels);
}

/* Sets `at` to where the name is, or else belongs. */
static bool find(const Labels *labels, const char *name, unsigned *at)
{
    unsigned end = labels->count;
    for (*at = 0; *at < end;) {
        unsigned middle = (*at + end) / 2;
        int order = strcmp(labels->items[middle].name, name);
        if (order == 0) {
            *at = middle;
            return true;
        }
        if (order < 0)
            *at = middle + 1;
        else
            end = middle;
    }
    return false;
}

void labels_set(Labels *labels, const char *name, const char *value)
{
    unsigned at;
    Label old = {0}; /* freed last, as the arguments may point into it */
    if (find(labels, name, &at)) {
        old = labels->items[at];
        labels->count--;
        memmove(&labels->items[at], &labels->items[at + 1], (labels->count - at) * sizeof(Label));
    }
    if (value && *value) {
        labels->items = g_renew(Label, labels->items, labels->count + 1);
        memmove(&labels->items[at + 1], &labels->items[at], (labels->count - at) * sizeof(Label));
        labels->items[at] = (Label){g_strdup(name), g_strdup(value)};
        labels->count++;
    }
    clear_label(old);
}

void labels_set_printf(Labels *labels, const char *name, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *value = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    labels_set(labels, name, value);
}

void labels_merge(Labels *labels, const Labels *other)
{
    for (unsigned i = 0; i < other->count; i++)
        labels_set(labels, other->items[i].name, other->items[i].value);
}

bool labels_set_pair(Labels *labels, const char *pair, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(pair, "=", 2);
    if (g_strv_length(parts) != 2 || !*g_strstrip(parts[1]))
        return fail_with(error, KILN_ERROR_USAGE,
                         "\"%s\" is not a label: write it like service=shop", pair);
    labels_set(labels, g_strstrip(parts[0]), parts[1]);
    return labels_validate(labels, error);
}

const char *labels_get(const Labels *labels, const char *name)
{
    unsigned at;
    return find(labels, name, &at) ? labels->items[at].value : "";
}

static bool is_reserved(const char *name)
{
    return g_str_equal(name, "id") || g_str_equal(name, "timestamp");
}

static bool validate_label(const Label *label, GError **error)
{
    const char *name = label->name;
    if (strlen(name) > MAX_LABEL_NAME_BYTES)
        return fail_with(error, KILN_ERROR_LIMIT,
                         "the label name \"%.40s...\" is over the limit of %d bytes", name,
                         MAX_LABEL_NAME_BYTES);
    if (!*name || g_ascii_isdigit(*name) || name[strspn(name, LABEL_NAME_CHARACTERS)])
        return fail_with(error, KILN_ERROR_USAGE,
                         "\"%s\" is not a label name: use letters, digits and _, and do not start "
                         "with a digit",
                         name);
    if (is_reserved(name))
        return fail_with(error, KILN_ERROR_USAGE,
                         "selectors reserve the label name \"%s\": choose another", name);
    if (strlen(label->value) > MAX_LABEL_VALUE_BYTES)
        return fail_with(error, KILN_ERROR_LIMIT,
                         "the value of the label %s is over the limit of %d bytes", name,
                         MAX_LABEL_VALUE_BYTES);
    return g_utf8_validate(label->value, -1, NULL) ||
           fail_with(error, KILN_ERROR_USAGE, "the value of the label %s is not UTF-8", name);
}

static bool validate_count(size_t count, GError **error)
{
    return count <= MAX_LABELS ||
           fail_with(error, KILN_ERROR_LIMIT, "%zu labels are over the limit of %d", count,
                     MAX_LABELS);
}

bool labels_validate(const Labels *labels, GError **error)
{
    for (unsigned i = 0; i < labels->count; i++)
        if (!validate_label(&labels->items[i], error))
            return false;
    return validate_count(labels->count, error);
}

char *label_name_sanitize(const char *name)
{
    bool needs_prefix = !*name || g_ascii_isdigit(*name) || is_reserved(name);
    char *valid = g_strdup_printf("%s%.*s", needs_prefix ? "_" : "",
                                  MAX_LABEL_NAME_BYTES - needs_prefix, name);
    return g_strcanon(valid, LABEL_NAME_CHARACTERS, '_');
}

bool label_may_be_samples(const char *name)
{
    return !g_str_equal(name, "namespace") && !g_str_equal(name, NODE_UNIT_LABEL);
}

void labels_disown_node_unit(Labels *labels)
{
    g_autofree char *unit = g_strdup(labels_get(labels, NODE_UNIT_LABEL));
    labels_set(labels, NODE_UNIT_LABEL, NULL);
    if (*unit)
        labels_set(labels, "exported_" NODE_UNIT_LABEL, unit);
}

guint labels_hash(const void *data)
{
    const Labels *labels = data;
    guint hash = 0;
    for (unsigned i = 0; i < labels->count; i++)
        hash = hash * 1000003 + g_str_hash(labels->items[i].value);
    return hash;
}

gboolean labels_equal(const void *a, const void *b)
{
    const Labels *left = a, *right = b;
    if (left->count != right->count)
        return FALSE;
    for (unsigned i = 0; i < left->count; i++)
        if (!g_str_equal(left->items[i].name, right->items[i].name) ||
            !g_str_equal(left->items[i].value, right->items[i].value))
            return FALSE;
    return TRUE;
}

void label_value_escape(GString *out, const char *value, bool is_regex)
{
    for (; *value; value++) {
        if (strchr("\\\"\n\t", *value) || (*value == '|' && !is_regex))
            g_string_append_c(out, '\\');
        g_string_append_c(out, *value == '\n' ? 'n' : *value == '\t' ? 't' : *value);
    }
}

char *labels_to_string(const Labels *labels)
{
    GString *out = g_string_new("{");
    for (unsigned i = 0; i < labels->count; i++) {
        g_string_append_printf(out, "%s%s=\"", i ? ", " : "", labels->items[i].name);
        label_value_escape(out, labels->items[i].value, false);
        g_string_append_c(out, '"');
    }
    return g_string_free(g_string_append_c(out, '}'), FALSE);
}

json_t *labels_to_json(const Labels *labels)
{
    json_t *object = json_object();
    for (unsigned i = 0; i < labels->count; i++)
        json_object_set_new(object, labels->items[i].name, json_text(labels->items[i].value));
    return object;
}

Labels *labels_from_json(const json_t *object)
{
    Labels *labels = labels_new();
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)object, name, value)
        labels_set(labels, name, json_string_value(value));
    return labels;
}

Kiln__Label **labels_to_proto(const Labels *labels)
{
    Kiln__Label **pointers = g_malloc_n(labels->count + 1, sizeof *pointers + sizeof **pointers);
    Kiln__Label *messages = (Kiln__Label *)(pointers + labels->count);
    for (unsigned i = 0; i < labels->count; i++) {
        kiln__label__init(&messages[i]);
        messages[i].name = labels->items[i].name;
        messages[i].value = labels->items[i].value;
        pointers[i] = &messages[i];
    }
    return pointers;
}

Labels *labels_from_proto(Kiln__Label *const *messages, size_t count, GError **error)
{
    if (!validate_count(count, error))
        return NULL;
    g_autoptr(Labels) labels = labels_new();
    for (size_t i = 0; i < count; i++)
        labels_set(labels, messages[i]->name, messages[i]->value);
    return labels_validate(labels, error) ? g_steal_pointer(&labels) : NULL;
}
