#include "collector/query/search.h"

#define DEFAULT_RANGE NS_PER_HOUR
#define UNSET INT64_MIN

void search_clear(Search *search)
{
    g_clear_pointer(&search->selector, selector_free);
}

static Selector *read_selector(const QueryContext *context, Params *params, const char *query_name,
                               const char *id_name)
{
    GError *error = NULL;
    const char *text = params_text(params, query_name, "{}");
    char **ids = params_list(params, id_name);
    Selector *selector = scope_selector(context->scope, text, context->now, &error);
    if (!selector) {
        params_fail(params, query_name, error);
        return selector_new();
    }
    if (ids)
        selector_add(selector, "id", MATCH_EQUAL, (const char *const *)ids, NULL);
    return selector;
}

static int64_t read_time(const QueryContext *context, Params *params, const char *name)
{
    int64_t time = params_time(params, name, context->now, UNSET);
    return time == UNSET ? UNSET : CLAMP(time, 0, END_OF_TIME);
}

static bool names_profiles(const Selector *selector)
{
    const Matcher *id = selector_find(selector, "id");
    return id && id->op == MATCH_EQUAL;
}

static bool has_timestamp(const Selector *selector)
{
    return selector->from != INT64_MIN || selector->to != INT64_MAX;
}

/* Fills in the ends that are UNSET. A selector that says when, or which, needs no default range. */
static void set_range(Search *search, Params *params, const char *from_name, int64_t from,
                      int64_t to, int64_t now)
{
    const Selector *selector = search->selector;
    bool open = names_profiles(selector) || has_timestamp(selector);
    bool ahead = names_profiles(selector) || selector->from >= now || selector->to != INT64_MAX;
    if (to == UNSET)
        to = ahead ? END_OF_TIME : now;
    if (from == UNSET)
        from = open ? 0 : MAX(to - DEFAULT_RANGE, 0);
    if (from > to)
        params_reject(params, from_name, "is after the end of the range");

    /* An instant, such as a file with no duration has, selects its window. */
    to = MAX(to, from + 1);
    search->from = window_floor(CLAMP(selector->from, from, to));
    search->to = window_ceil(CLAMP(selector->to, from, to));
    if (MAX(selector->from, from) >= MIN(selector->to, to))
        search->to = search->from;
    search->ends_now = to == now && selector->to >= now && search->from < search->to;
}

Search search_read_range(const QueryContext *context, Params *params)
{
    Search search = {.selector = read_selector(context, params, "query", "id")};
    int64_t from = read_time(context, params, "from");
    set_range(&search, params, "from", from, read_time(context, params, "to"), context->now);
    return search;
}

Search search_read(const QueryContext *context, Params *params)
{
    Search search = search_read_range(context, params);
    search.type = params_text(params, "type", NULL);
    search.heaviest = params_percent(params, "heaviest", 0);
    search.max_profiles = params_count(params, "max_profiles", 0, G_MAXINT);
    if (params_text(params, "revision", NULL))
        search.revision =
            REVISION_CURRENT +
            params_choice(params, "revision", (const char *[]){"current", "previous", NULL});
    return search;
}

Search search_read_base(const QueryContext *context, Params *params, const Search *search)
{
    Search base = *search;
    const char *query = params_text(params, "base_query", NULL);
    bool other = params_list(params, "base_id") || query;
    base.selector = other ? read_selector(context, params, "base_query", "base_id")
                          : selector_copy(search->selector);

    int64_t from = read_time(context, params, "base_from");
    int64_t to = read_time(context, params, "base_to");
    int64_t length = search->to - search->from;
    if (from != UNSET || to != UNSET) {
        if (!other) {
            base.selector->from = INT64_MIN;
            base.selector->to = INT64_MAX;
        }
        to = to == UNSET ? from + MIN(length, END_OF_TIME - from) : to;
        from = from == UNSET ? MAX(to - length, 0) : from;
    } else if (!other) {
        return base;
    } else if (!names_profiles(base.selector) && !has_timestamp(base.selector)) {
        from = read_time(context, params, "from");
        to = read_time(context, params, "to");
    }
    set_range(&base, params, "base_from", from, to, context->now);
    return base;
}

ProfileFilter search_read_filter(Params *params)
{
    ProfileFilter filter = {0};
    const struct {
        const char *name;
        char ***patterns;
    } lists[] = {{"show", &filter.show},
                 {"hide", &filter.hide},
                 {"show_from", &filter.show_from},
                 {"hide_frames", &filter.hide_frames}};

    unsigned count = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        *lists[i].patterns = params_list(params, lists[i].name);
        count += *lists[i].patterns ? g_strv_length(*lists[i].patterns) : 0;
        if (count > MAX_FILTER_PATTERNS)
            params_fail(params, lists[i].name,
                        g_error_new(KILN_ERROR, KILN_ERROR_LIMIT,
                                    "past the limit of %d filters in all", MAX_FILTER_PATTERNS));
    }
    return filter;
}
