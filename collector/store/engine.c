/* The limits, warnings and checks that are the same for every engine. */
#include "collector/store/engine.h"

void store_request_clear(StoreRequest *request)
{
    g_ptr_array_unref(request->own_warnings);
}

StoreRequest store_request(const StoreQuery *query)
{
    StoreRequest request = {*query, g_ptr_array_new_with_free_func(g_free)};
    StoreQuery *ready = &request.query;
    ready->from = CLAMP(query->from, STORE_EARLIEST, STORE_LATEST) / WINDOW_NS * WINDOW_NS;
    ready->to =
        (CLAMP(query->to, ready->from, STORE_LATEST) + WINDOW_NS - 1) / WINDOW_NS * WINDOW_NS;
    if (!ready->max_cost)
        ready->max_cost = STORE_MAX_COST;
    if (!ready->warnings)
        ready->warnings = request.own_warnings;
    return request;
}

void *store_retry(void *(*attempt)(void *data, GError **error), void *data, GError **error)
{
    for (;;) {
        g_autoptr(GError) cause = NULL;
        void *result = attempt(data, &cause);
        if (result)
            return result;
        if (cause->code != KILN_ERROR_CONFLICT) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return NULL;
        }
    }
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

bool store_wants_service(const StoreQuery *query, const char *namespace, const char *name)
{
    if (!query->services)
        return service_may_match(query->selector, namespace, name);
    g_autofree char *key = g_strconcat(namespace, SERIES_SEPARATOR, name, NULL);
    return g_hash_table_contains(query->services, key);
}

bool store_refuse_series(const Store *store, GError **error)
{
    return fail_with(error, KILN_ERROR_LIMIT,
                     "the selector is past the limit of %u series: select less, or use a shorter "
                     "range",
                     store->limits.series);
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

static bool admit(StoreWindow *window, int64_t now, int64_t retention)
{
    if (!window->entries->len && !window->windows_dropped_before && !window->samples_dropped &&
        !window->refused && !window->rejected)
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

GPtrArray *store_admit(const GPtrArray *windows, int64_t now, int64_t retention)
{
    GPtrArray *admitted = g_ptr_array_new();
    const GError *refusal = NULL;
    for (unsigned i = 0; i < windows->len; i++) {
        StoreWindow *window = windows->pdata[i];
        if (admit(window, now, retention))
            g_ptr_array_add(admitted, window);
        else if (!window->run_id && !refusal)
            refusal = window->error;
    }
    for (unsigned i = admitted->len; refusal && i-- > 0;)
        if (!((StoreWindow *)admitted->pdata[i])->run_id)
            ((StoreWindow *)g_ptr_array_steal_index(admitted, i))->error = g_error_copy(refusal);
    return admitted;
}
