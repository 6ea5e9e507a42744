#include "lib/kube/label_selector.h"

#include "lib/base/error.h"

/* In and Exists; negated, NotIn and DoesNotExist. */
typedef struct {
    char *key;
    char **values; /* NULL for any */
    bool negated;
} Requirement;

struct LabelSelector {
    Requirement *requirements;
    unsigned count;
};

static Requirement *add(LabelSelector *selector, const char *key, size_t value_count, bool negated)
{
    selector->requirements = g_renew(Requirement, selector->requirements, selector->count + 1);
    Requirement *added = &selector->requirements[selector->count++];
    *added =
        (Requirement){g_strdup(key), value_count ? g_new0(char *, value_count + 1) : NULL, negated};
    return added;
}

LabelSelector *label_selector_from_map(const json_t *map)
{
    LabelSelector *selector = g_new0(LabelSelector, 1);
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)map, key, value)
        add(selector, key, 1, false)->values[0] = g_strdup(json_string_value(value) ?: "");
    return selector;
}

static bool add_expression(LabelSelector *selector, const json_t *expression, GError **error)
{
    const char *key = json_string_at(expression, "key");
    const char *name = json_string_at(expression, "operator") ?: "";
    const json_t *values = json_at(expression, "values");
    size_t count = json_array_size(values);
    bool takes_values = g_str_equal(name, "In") || g_str_equal(name, "NotIn");
    bool negated = g_str_equal(name, "NotIn") || g_str_equal(name, "DoesNotExist");
    if (!key)
        return fail_with(error, KILN_ERROR_INVALID, "a match expression has no key");
    if (!takes_values && !negated && !g_str_equal(name, "Exists"))
        return fail_with(error, KILN_ERROR_INVALID,
                         "%s: the operator \"%s\" is not In, NotIn, Exists or DoesNotExist", key,
                         name);
    if (takes_values != (count > 0))
        return fail_with(error, KILN_ERROR_INVALID, "%s: the operator %s %s", key, name,
                         takes_values ? "needs values" : "takes no values");
    Requirement *requirement = add(selector, key, count, negated);
    for (size_t i = 0; i < count; i++)
        requirement->values[i] = g_strdup(json_string_value(json_array_get(values, i)) ?: "");
    return true;
}

LabelSelector *label_selector_from_json(const json_t *selector, GError **error)
{
    g_autoptr(LabelSelector) parsed = label_selector_from_map(json_at(selector, "matchLabels"));
    size_t i;
    json_t *expression;
    json_array_foreach (json_at(selector, "matchExpressions"), i, expression)
        if (!add_expression(parsed, expression, error))
            return NULL;
    return g_steal_pointer(&parsed);
}

void label_selector_free(LabelSelector *selector)
{
    if (!selector)
        return;
    for (unsigned i = 0; i < selector->count; i++) {
        g_free(selector->requirements[i].key);
        g_strfreev(selector->requirements[i].values);
    }
    g_free(selector->requirements);
    g_free(selector);
}

char **kube_labels_from_json(const json_t *map)
{
    size_t slots = 2 * json_object_size(map) + 1;
    size_t bytes = slots * sizeof(char *);
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)map, key, value)
        bytes += strlen(key) + json_string_length(value) + 2;

    char **labels = g_malloc(bytes);
    char **slot = labels;
    char *text = (char *)(labels + slots);
    json_object_foreach ((json_t *)map, key, value) {
        *slot++ = text;
        text = g_stpcpy(text, key) + 1;
        *slot++ = text;
        text = g_stpcpy(text, json_string_value(value) ?: "") + 1;
    }
    *slot = NULL;
    return labels;
}

const char *kube_labels_get(char *const *labels, const char *key)
{
    for (; labels && *labels; labels += 2)
        if (g_str_equal(labels[0], key))
            return labels[1];
    return NULL;
}

bool label_selector_matches(const LabelSelector *selector, char *const *labels)
{
    for (unsigned i = 0; i < selector->count; i++) {
        const Requirement *requirement = &selector->requirements[i];
        const char *const *values = (const char *const *)requirement->values;
        const char *value = kube_labels_get(labels, requirement->key);
        bool found = value && (!values || g_strv_contains(values, value));
        if (found == requirement->negated)
            return false;
    }
    return true;
}

unsigned label_selector_size(const LabelSelector *selector)
{
    return selector->count;
}

char *label_selector_to_string(const LabelSelector *selector)
{
    GString *text = g_string_new("");
    for (unsigned i = 0; i < selector->count; i++) {
        const Requirement *requirement = &selector->requirements[i];
        bool negated = requirement->negated;
        g_autofree char *values = requirement->values ? g_strjoinv(",", requirement->values) : NULL;
        g_string_append(text, i ? "," : "");
        if (!values)
            g_string_append_printf(text, "%s%s", negated ? "!" : "", requirement->key);
        else if (!requirement->values[1])
            g_string_append_printf(text, "%s%s%s", requirement->key, negated ? "!=" : "=", values);
        else
            g_string_append_printf(text, "%s %s (%s)", requirement->key, negated ? "notin" : "in",
                                   values);
    }
    return g_string_free(text, false);
}
