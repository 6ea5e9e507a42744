/* The part of each operation that is the same for every engine. */
#include "collector/store/engine.h"

/* Every range is cut to these times, far enough from the ends of int64 for sums and differences. */
#define EARLIEST INT64_C(0)
#define LATEST (INT64_C(9000000000) * NS_PER_SECOND)

/* A list with a limit looks this far back first, and then ever further. */
#define FIRST_LIST_SPAN NS_PER_MINUTE

/* A query as an engine wants it. */
typedef struct {
    StoreQuery query;
    GPtrArray *own_warnings;
} Request;

static void request_clear(Request *request)
{
    g_ptr_array_unref(request->own_warnings);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Request, request_clear)

static Request request_for(const StoreQuery *query)
{
    Request request = {*query, g_ptr_array_new_with_free_func(g_free)};
    StoreQuery *ready = &request.query;
    ready->from = CLAMP(query->from, EARLIEST, LATEST) / WINDOW_NS * WINDOW_NS;
    ready->to = (CLAMP(query->to, ready->from, LATEST) + WINDOW_NS - 1) / WINDOW_NS * WINDOW_NS;
    if (!ready->max_cost)
        ready->max_cost = STORE_MAX_COST;
    if (!ready->warnings)
        ready->warnings = request.own_warnings;
    return request;
}

void store_warn(const StoreQuery *query, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!g_ptr_array_find_with_equal_func(query->warnings, text, g_str_equal, NULL))
        g_ptr_array_add(query->warnings, g_steal_pointer(&text));
}

uint64_t store_step_count(const StoreQuery *query, int64_t step)
{
    return step && query->to > query->from ? (query->to - query->from - 1) / step + 1 : 1;
}

bool store_check_points(uint64_t steps, uint64_t lines, GError **error)
{
    return steps * lines <= STORE_MAX_POINTS ||
           fail_with(error, KILN_ERROR_LIMIT,
                     "the answer is past the limit of %d points: select less, or use a shorter "
                     "range or a longer step",
                     STORE_MAX_POINTS);
}

bool store_check_series(uint64_t count, GError **error)
{
    return count <= STORE_MAX_SERIES ||
           fail_with(error, KILN_ERROR_LIMIT,
                     "the selector is past the limit of %d series: select less, or use a shorter "
                     "range",
                     STORE_MAX_SERIES);
}

bool store_check_tables(const StoreLimits *limits, size_t bytes, GError **error)
{
    return bytes <= limits->query_bytes ||
           fail_with(error, KILN_ERROR_LIMIT,
                     "the query is past the limit of %zu MiB of distinct stacks: select less, or "
                     "use a shorter range",
                     limits->query_bytes >> 20);
}

bool store_check_merged(const StoreLimits *limits, uint64_t samples, GError **error)
{
    return samples <= limits->merged_samples ||
           fail_with(error, KILN_ERROR_LIMIT,
                     "the merge is past the limit of %u distinct samples: select less, or use a "
                     "shorter range",
                     limits->merged_samples);
}

bool store_check_listed(const StoreLimits *limits, uint64_t count, GError **error)
{
    return count <= limits->listed ||
           fail_with(error, KILN_ERROR_LIMIT,
                     "the list is past the limit of %u profiles: select less, or use a shorter "
                     "range",
                     limits->listed);
}

bool store_refuse_cost(const StoreQuery *query, GError **error)
{
    return fail_with(error, KILN_ERROR_LIMIT,
                     "the query is past the cost limit of %" G_GUINT64_FORMAT " samples read: "
                     "select less, or use a shorter range or a longer step",
                     query->max_cost);
}

void store_warn_of_retention(const StoreQuery *query, int64_t horizon, const char *limit)
{
    g_autofree char *time = time_format(horizon);
    store_warn(query, "data from before %s is past the retention of %s, except for uploads", time,
               limit);
}

void store_warn_of_label_sets(const StoreQuery *query, const char *service)
{
    store_warn(query,
               "service \"%s\" had more than %d sets of sample labels in an hour, so some samples "
               "have none",
               service, MAX_LABEL_SETS);
}

bool store_admit(StoreWindow *window, int64_t now, int64_t retention)
{
    if (!window->entries->len && !window->windows_dropped_before && !window->samples_dropped)
        return false;
    int64_t hour = window->start - window->start % NS_PER_HOUR;
    bool too_old = hour <= now - retention - NS_PER_HOUR || window->start < 0;
    if (!too_old && window->start <= now + STORE_MAX_AHEAD)
        return true;

    g_autofree char *start = time_format(window->start);
    g_autofree char *limit = duration_format(too_old ? retention : STORE_MAX_AHEAD);
    if (too_old)
        return fail_with(&window->error, KILN_ERROR_LIMIT, "%s is past the retention of %s", start,
                         limit);
    return fail_with(&window->error, KILN_ERROR_LIMIT,
                     "%s is more than %s ahead of the collector: check both machines' clocks",
                     start, limit);
}

void store_commit(Store *store, GPtrArray *windows)
{
    store->engine->commit(store, windows);
}

char *store_import(Store *store, const GPtrArray *profiles, GError **error)
{
    for (unsigned i = 0; i < profiles->len; i++) {
        const Profile *profile = profiles->pdata[i];
        if (!series_validate(profile->labels, profile->type, error))
            return NULL;
        if (!store_holds_time(profile->from)) {
            fail_with(error, KILN_ERROR_INVALID, "a profile's time must be from 1970 to 2255");
            return NULL;
        }
    }
    return store->engine->import(store, profiles, error);
}

bool store_holds_time(int64_t time)
{
    return time > EARLIEST && time < LATEST;
}

static int compare_series(const void *a, const void *b)
{
    return strcmp((*(Series *const *)a)->key, (*(Series *const *)b)->key);
}

GPtrArray *store_series(Store *store, const StoreQuery *query, GError **error)
{
    g_auto(Request) request = request_for(query);
    GPtrArray *series = store->engine->series(store, &request.query, error);
    if (series)
        g_ptr_array_sort(series, compare_series);
    return series;
}

Profile *store_merge(Store *store, const StoreQuery *query, GError **error)
{
    g_auto(Request) request = request_for(query);
    g_autoptr(StackTable) table = stack_table_new();
    g_autoptr(GPtrArray) merged = store->engine->merge(store, &request.query, 0, table, error);
    if (!merged)
        return NULL;

    const Series *first = query->series->pdata[0];
    Profile *profile =
        merged->len ? g_ptr_array_steal_index(merged, 0) : profile_new(first->type, table);
    if (!query->ids || !profile->to) {
        profile->from = request.query.from;
        profile->to = request.query.to;
    }
    for (unsigned i = 0; i < request.query.warnings->len; i++)
        profile_warn(profile, "%s", (const char *)request.query.warnings->pdata[i]);
    profile_fit(profile);
    return profile;
}

GPtrArray *store_windows(Store *store, const StoreQuery *query, GError **error)
{
    g_auto(Request) request = request_for(query);
    g_autoptr(StackTable) table = stack_table_new();
    GPtrArray *windows = store->engine->merge(store, &request.query, WINDOW_NS, table, error);
    for (unsigned i = 0; windows && i < windows->len; i++) {
        Profile *profile = windows->pdata[i];
        profile->from -= profile->from % WINDOW_NS;
        profile->to = profile->from + WINDOW_NS;
        profile_fit(profile);
    }
    return windows;
}

StoreLine *store_line_new(const char *value, unsigned steps)
{
    StoreLine *line = g_new(StoreLine, 1);
    *line = (StoreLine){g_strdup(value), steps, g_new0(double, steps), g_new0(bool, steps)};
    return line;
}

static void free_line(void *data)
{
    StoreLine *line = data;
    g_free(line->value);
    g_free(line->totals);
    g_free(line->present);
    g_free(line);
}

GPtrArray *store_line_array_new(void)
{
    return g_ptr_array_new_with_free_func(free_line);
}

static int compare_lines(const void *a, const void *b)
{
    return strcmp((*(StoreLine *const *)a)->value, (*(StoreLine *const *)b)->value);
}

GPtrArray *store_totals(Store *store, const StoreQuery *query, const StoreGrouping *grouping,
                        GError **error)
{
    if (grouping->step < 0 || grouping->step % WINDOW_NS) {
        fail_with(error, KILN_ERROR_USAGE, "a step must be a multiple of %ds", WINDOW_SECONDS);
        return NULL;
    }
    g_auto(Request) request = request_for(query);
    GPtrArray *lines = store->engine->totals(store, &request.query, grouping, error);
    if (lines)
        g_ptr_array_sort(lines, compare_lines);
    return lines;
}

static int compare_newest_first(const void *a, const void *b)
{
    const StoredProfile *left = a, *right = b;
    if (left->from != right->from)
        return left->from > right->from ? -1 : 1;
    int order = strcmp(left->series->key, right->series->key);
    return order ? order : strcmp(right->id, left->id);
}

GArray *store_list(Store *store, const StoreQuery *query, unsigned limit, GError **error)
{
    g_auto(Request) request = request_for(query);
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(StoredProfile));
    const int64_t from = request.query.from;
    const int64_t recent = time_now() / WINDOW_NS * WINDOW_NS;
    StoreQuery *part = &request.query;

    for (int64_t span = FIRST_LIST_SPAN; part->to > from; span = MIN(span, LATEST / 2) * 2) {
        part->from = limit ? MAX(from, MIN(part->to, recent) - span) : from;
        g_autoptr(GArray) found = store->engine->list(store, part, error);
        if (!found)
            return NULL;
        g_array_append_vals(all, found->data, found->len);
        part->to = limit && all->len >= limit ? from : part->from;
    }
    g_array_sort(all, compare_newest_first);
    if (limit && all->len > limit)
        g_array_set_size(all, limit);
    return g_steal_pointer(&all);
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

GPtrArray *store_labels(Store *store, const StoreQuery *query, const char *name, GError **error)
{
    g_autoptr(GPtrArray) series = store_series(store, query, error);
    if (!series)
        return NULL;

    g_autoptr(GHashTable) found = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) lacking = g_ptr_array_new();
    for (unsigned i = 0; i < series->len; i++) {
        const Labels *labels = ((Series *)series->pdata[i])->labels;
        if (name && *labels_get(labels, name))
            g_hash_table_add(found, g_strdup(labels_get(labels, name)));
        else
            g_ptr_array_add(lacking, series->pdata[i]);
        for (unsigned j = 0; !name && j < labels->count; j++)
            g_hash_table_add(found, g_strdup(labels->items[j].name));
    }

    g_auto(Request) request = request_for(query);
    request.query.series = lacking;
    if (lacking->len && !store->engine->sample_labels(store, &request.query, name, found, error))
        return NULL;

    GPtrArray *texts = g_ptr_array_new_with_free_func(g_free);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, found);
    for (void *text; g_hash_table_iter_next(&iterator, &text, NULL);) {
        g_ptr_array_add(texts, text);
        g_hash_table_iter_steal(&iterator);
    }
    g_ptr_array_sort(texts, compare_texts);
    return texts;
}

json_t *store_status(Store *store)
{
    return store->engine->status(store);
}

void store_write_metrics(Store *store, GString *out)
{
    store->engine->write_metrics(store, out);
}

StoreLimits *store_limits(Store *store)
{
    return &store->limits;
}

void store_free(Store *store)
{
    store->engine->free(store);
}
