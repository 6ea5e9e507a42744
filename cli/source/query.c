#include "cli/source/query.h"

#include "cli/frame/report.h"

static const struct {
    const char *flag, *parameter;
} FILTERS[] = {
    {"show", "show"},
    {"hide", "hide"},
    {"show-from", "show_from"},
    {"hide-frames", "hide_frames"},
};

GString *query_path(const Source *source, const char *route, QueryDepth depth)
{
    const Args *args = source->args;
    GString *path = g_string_append(g_string_new("/api/v1/"), route);
    g_autofree char *selector = source_selector_text(source);
    url_append_query(path, "query", selector);
    url_append_query(path, "from", source->range.from);
    url_append_query(path, "to", source->range.to);
    if (depth == QUERY_SERIES)
        return path;

    g_autofree char *heaviest = g_strdup_printf("%g", args_percent(args, "heaviest"));
    url_append_query(path, "type", source->type);
    url_append_query(path, "revision", source->revision);
    url_append_query(path, "heaviest", args_given(args, "heaviest") ? heaviest : NULL);
    url_append_query(path, "max_profiles", args_text(args, "max-profiles"));
    for (size_t i = 0; depth == QUERY_STACKS && i < G_N_ELEMENTS(FILTERS); i++)
        for (const char *const *text = args_list(args, FILTERS[i].flag); *text; text++)
            url_append_query(path, FILTERS[i].parameter, *text);
    return path;
}

void query_append_number(GString *path, const char *name, unsigned number)
{
    g_autofree char *text = g_strdup_printf("%u", number);
    url_append_query(path, name, text);
}

json_t *source_types(Source *source, GError **error)
{
    if (source->types)
        return source->types;
    g_autoptr(GString) path = query_path(source, "types", QUERY_SERIES);
    g_autoptr(json_t) answer = remote_request_json(source->remote, path->str, NULL, error);
    if (!answer)
        return NULL;

    source->types = json_array();
    size_t index;
    const json_t *type;
    json_array_foreach (json_at(answer, "types"), index, type)
        json_array_append(source->types, json_at(type, "name"));
    return source->types;
}

void query_add_filters(const Args *args, json_t *object)
{
    for (size_t i = 0; i < G_N_ELEMENTS(FILTERS); i++) {
        g_autoptr(json_t) patterns = json_array();
        for (const char *const *text = args_list(args, FILTERS[i].flag); *text; text++)
            json_array_append_new(patterns, json_text(*text));
        if (json_array_size(patterns))
            json_object_set(object, FILTERS[i].parameter, patterns);
    }
}

bool query_has_filters(const Args *args)
{
    for (size_t i = 0; i < G_N_ELEMENTS(FILTERS); i++)
        if (args_given(args, FILTERS[i].flag))
            return true;
    return false;
}

bool query_warning_is_news(const char *warning)
{
    return warning && !g_regex_match_simple("^no \\S+ samples for |^the filters leave no", warning,
                                            G_REGEX_RAW, 0);
}

void query_warn(const char *warning)
{
    if (query_warning_is_news(warning))
        report_warning("%s", warning);
}
