#include "collector/query/selection.h"
#include "collector/query/series_types.h"

StoreQuery selection_store_query(const QueryContext *context, const Selector *selector,
                                 int64_t from, int64_t to)
{
    return (StoreQuery){.selector = selector,
                        .from = from,
                        .to = to,
                        .now = context->now,
                        .max_cost = context->max_cost,
                        .abandoned = context->abandoned,
                        .abandoned_data = context->abandoned_data};
}

void selection_warn(Selection *selection, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(selection->warnings, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

Selection *selection_new(const QueryContext *context, const Search *search)
{
    Selection *selection = g_new(Selection, 1);
    *selection = (Selection){.context = context,
                             .search = search,
                             .warnings = g_ptr_array_new_with_free_func(g_free),
                             .selector = selector_copy(search->selector)};
    selection->query =
        selection_store_query(context, selection->selector, search->from, search->to);
    selection->query.warnings = selection->warnings;
    selection->query.ends_now = search->ends_now;

    const Matcher *id = selector_find(selection->selector, "id");
    if (id && id->op == MATCH_EQUAL) {
        selection->query.ids = selection->ids = g_ptr_array_new_with_free_func(g_free);
        for (char **value = id->values; *value; value++)
            g_ptr_array_add(selection->ids, g_strdup(*value));
    }
    return selection;
}

void selection_free(Selection *selection)
{
    g_clear_pointer(&selection->types, g_ptr_array_unref);
    g_clear_pointer(&selection->series, g_ptr_array_unref);
    g_clear_pointer(&selection->ids, g_ptr_array_unref);
    g_clear_pointer(&selection->query.parts, g_ptr_array_unref);
    g_ptr_array_unref(selection->warnings);
    selector_free(selection->selector);
    g_free(selection);
}

/* Takes what the store found, which is NULL after an error. */
static bool take_series(Selection *selection, GPtrArray *series, GError **error)
{
    selection->series = series;
    if (!series)
        return false;
    selection->types = series_types(series);
    return selector_check(selection->selector, error);
}

bool selection_find_series(Selection *selection, GError **error)
{
    StoreQuery *query = &selection->query;
    return take_series(selection,
                       query->from < query->to
                           ? store_select(selection->context->store, query, error)
                           : series_array_new(),
                       error);
}

Selection *selection_find_types(const QueryContext *context, const Search *search, GError **error)
{
    g_autoptr(Selection) selection = selection_new(context, search);
    const StoreQuery *query = &selection->query;
    GPtrArray *examples =
        query->from < query->to ? store_examples(context->store, query, error) : series_array_new();
    return take_series(selection, examples, error) ? g_steal_pointer(&selection) : NULL;
}

static char *describe_namespaces(const Selector *selector)
{
    const Matcher *matcher = selector_find(selector, "namespace");
    if (!matcher)
        return g_strdup("any namespace");
    if (matcher->op != MATCH_EQUAL)
        return g_strdup("the namespaces that it matches");
    g_autofree char *names = g_strjoinv("\" or \"", matcher->values);
    return g_strdup_printf("the namespace \"%s\"", names);
}

static char *describe_range(const StoreQuery *query)
{
    if (query->from == 0 && query->to == END_OF_TIME)
        return g_strdup("at any time");
    g_autofree char *from = time_format(query->from);
    g_autofree char *to = time_format(query->to);
    return g_strdup_printf("from %s to %s", from, to);
}

void selection_warn_empty(Selection *selection)
{
    g_autoptr(GString) others = g_string_new(NULL);
    for (unsigned i = 0; i < selection->types->len; i++) {
        const char *name = ((Series *)selection->types->pdata[i])->type.name;
        if (!g_str_equal(name, selection->type.name))
            g_string_append_printf(others, "%s%s", others->len ? ", " : "; it has ", name);
    }
    g_autofree char *selector = selector_to_string(selection->selector);
    g_autofree char *namespaces = describe_namespaces(selection->selector);
    g_autofree char *range = describe_range(&selection->query);
    selection_warn(selection, "no %s samples for %s in %s %s%s%s", selection->type.name, selector,
                   namespaces, range, others->str,
                   selection->series->len ? "; it was profiled, and none were taken" : "");
}

static Profile *merge_or_empty(Selection *selection, GError **error)
{
    if (selection->series->len)
        return store_merge(selection->context->store, &selection->query, error);
    Profile *profile = profile_new(selection->type, NULL);
    profile->from = selection->query.from;
    profile->to = selection->query.to;
    return profile;
}

Profile *selection_merge(Selection *selection, bool keep_sample_labels, GError **error)
{
    selection->query.keep_sample_labels = keep_sample_labels;
    g_autoptr(Profile) profile = merge_or_empty(selection, error);
    if (!profile || !selector_check(selection->selector, error))
        return NULL;
    if (!profile->samples->len)
        selection_warn_empty(selection);
    for (unsigned i = 0; i < selection->warnings->len; i++)
        profile_warn(profile, "%s", (char *)selection->warnings->pdata[i]);

    const ProfileFilter *filter = &selection->search->filter;
    if (profile_filter_is_empty(filter) || !profile->samples->len)
        return g_steal_pointer(&profile);
    Profile *filtered = profile_filter(profile, filter, error);
    if (filtered && !filtered->samples->len)
        profile_warn(filtered, "the filters leave no stacks");
    return filtered;
}

json_t *selection_describe(const Selection *selection, json_t *answer)
{
    json_t *types = json_array();
    const char *last = "";
    for (unsigned i = 0; i < selection->types->len; i++) {
        const char *name = ((Series *)selection->types->pdata[i])->type.name;
        if (!g_str_equal(name, last))
            json_array_append_new(types, json_text(name));
        last = name;
    }
    g_autofree char *query = selector_to_string(selection->selector);
    json_object_update_missing_new(
        answer,
        json_pack("{s:o, s:o, s:s*, s:s*, s:o, s:o, s:o}", "query", json_text(query), "types",
                  types, "type", selection->type.name, "unit", selection->type.unit, "from",
                  time_json(selection->query.from), "to", time_json(selection->query.to),
                  "warnings", texts_json(selection->warnings)));
    return answer;
}
