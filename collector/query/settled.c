#include "collector/query/settled.h"

#include "collector/query/resolve.h"

/* A sender that reports less often than this is not waited for. */
#define LONGEST_INTERVAL (5 * NS_PER_MINUTE)
/* How late the next profile may be, from an agent and from any other sender. */
#define AGENT_DELAY (WINDOW_NS / 2)
#define OTHER_DELAY WINDOW_NS
/* What a window that has just ended takes to be stored, from a sender that is not known yet. */
#define USUAL_DELAY (2 * NS_PER_SECOND)
/* A profile that starts this long before another's end is still the next one of its sender. */
#define OVERLAP NS_PER_SECOND

typedef struct {
    int64_t now;
    int64_t newest;  /* the latest end of any profile */
    int64_t awaited; /* the earliest end of one whose successor is on its way */
} Ends;

/* Of one series' profiles, newest first. Processes may share a series, so several can be a last. */
static void add_series(Ends *ends, const GPtrArray *profiles)
{
    const StoredProfile *last = profiles->pdata[0];
    const StoredProfile *before = profiles->pdata[profiles->len > 1];
    bool is_agent = series_is_windowed(last->series);
    bool is_file = g_str_equal(labels_get(last->series->labels, "source"), "upload");
    int64_t spacing = is_agent ? 0 : last->from - before->from;
    for (unsigned i = 0; i < profiles->len; i++) {
        const StoredProfile *profile = profiles->pdata[i];
        /* A snapshot is held into the future. */
        int64_t end = is_file ? profile->to : MIN(profile->to, window_floor(ends->now));
        ends->newest = MAX(ends->newest, MAX(end, profile->from + 1));
        int64_t interval = MAX(profile->to - profile->from, spacing);
        int64_t due = profile->to + interval + (is_agent ? AGENT_DELAY : OTHER_DELAY);
        bool is_followed = i > 0 && last->from >= profile->to - OVERLAP;
        if (!is_file && !is_followed && interval && due > ends->now)
            ends->awaited = MIN(ends->awaited, profile->to);
    }
}

/* An agent's windows are many, and only its last few matter. */
static bool add_senders(Ends *ends, const Selection *selection, bool agents, GError **error)
{
    g_autoptr(GPtrArray) series = g_ptr_array_new();
    for (unsigned i = 0; i < selection->series->len; i++)
        if (series_is_windowed(selection->series->pdata[i]) == agents)
            g_ptr_array_add(series, selection->series->pdata[i]);
    StoreQuery query = selection->query;
    query.series = series;
    query.from = agents ? window_floor(ends->now) - 2 * WINDOW_NS : query.from;
    g_autoptr(GArray) listed = store_list(selection->context->store, &query, 0, error);
    if (!listed)
        return false;

    g_autoptr(GHashTable) by_series =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    for (unsigned i = 0; i < listed->len; i++) {
        StoredProfile *profile = &g_array_index(listed, StoredProfile, i);
        if (!g_hash_table_contains(by_series, profile->series))
            g_hash_table_insert(by_series, profile->series, g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(by_series, profile->series), profile);
    }
    g_autoptr(GList) groups = g_hash_table_get_values(by_series);
    for (const GList *group = groups; group; group = group->next)
        add_series(ends, group->data);
    return true;
}

json_t *settled_answer(const QueryContext *context, Params *params, GError **error)
{
    const char *query = params_text(params, "query", "{}");
    const char *type = params_text(params, "type", NULL);
    if (!params_check(params, error))
        return NULL;
    g_auto(Search) search = {scope_selector(context->scope, query, context->now, error)};
    if (!search.selector)
        return NULL;
    search.from = window_floor(context->now - LONGEST_INTERVAL - OTHER_DELAY);
    search.to = window_floor(context->now) + WINDOW_NS;
    g_autoptr(Selection) all = selection_find_types(context, &search, error);
    if (!all)
        return NULL;

    Ends ends = {context->now, window_floor(context->now - USUAL_DELAY), END_OF_TIME};
    for (unsigned i = 0; i < all->types->len; i++) {
        search.type = ((Series *)all->types->pdata[i])->type.name;
        if (type && !g_str_equal(type, search.type))
            continue;
        g_autoptr(Selection) selection = selection_resolve(context, &search, error);
        if (!selection || !add_senders(&ends, selection, true, error) ||
            !add_senders(&ends, selection, false, error))
            return NULL;
    }
    int64_t end = window_ceil(MIN(ends.newest, search.to));
    return json_pack("{s:o}", "settled", time_json(MIN(end, window_floor(ends.awaited))));
}
