#include "collector/query/usage.h"

#include <math.h>

#include "lib/profile/site_tree.h"

typedef struct {
    const QueryContext *context;
    const UsageOptions *options;
    StackFilter *filter;
    Namesakes *namesakes; /* where the function may be given by its label */
    bool abandoned;
} StackTest;

static bool stack_counts(const StackTable *table, StackId stack, void *data)
{
    StackTest *test = data;
    test->abandoned = test->abandoned || test->context->abandoned(test->context->abandoned_data);
    const GArray *frames = test->abandoned ? NULL : stack_filter_apply(test->filter, table, stack);
    if (!frames)
        return false;
    const char *function = test->options->function;
    unsigned depth = frames->len;
    for (unsigned i = test->options->self && depth ? depth - 1 : 0; function && i < depth; i++)
        if (frame_is_of(function, test->namesakes, table, g_array_index(frames, FrameId, i)))
            return true;
    return !function;
}

StoreGrouping usage_grouping(const UsageOptions *options)
{
    /* Kubernetes names these within a namespace. */
    static const char *const NAMESPACED[] = {"service", "workload", "pod", "revision", NULL};
    return (StoreGrouping){options->step, options->group_by,
                           options->group_by && g_strv_contains(NAMESPACED, options->group_by)};
}

static GPtrArray *read_lines(const Selection *selection, const UsageOptions *options,
                             GError **error)
{
    if (!selection->series->len)
        return g_ptr_array_new();
    const ProfileFilter *patterns = &selection->search->filter;
    g_autoptr(StackFilter) filter = stack_filter_new(patterns);
    g_autoptr(Namesakes) namesakes = NULL;
    if (options->function && label_is_possible(options->function)) {
        g_autoptr(Profile) whole = store_merge(selection->context->store, &selection->query, error);
        if (!whole)
            return NULL;
        namesakes = namesakes_new((const Profile *const[]){whole}, 1, 1);
    }
    StackTest test = {selection->context, options, filter, namesakes};
    bool tested = options->function || !profile_filter_is_empty(patterns);
    StoreGrouping grouping = usage_grouping(options);
    grouping.keep = tested ? stack_counts : NULL;
    grouping.keep_data = &test;
    GPtrArray *lines = store_totals(selection->context->store, &selection->query, &grouping, error);
    if (lines && test.abandoned) {
        g_clear_pointer(&lines, g_ptr_array_unref);
        fail_with(error, KILN_ERROR_CANCELLED, "the query was abandoned");
    }
    return lines;
}

/* The sort is stable, and the store's order is by name. */
static int heaviest_first(const void *a, const void *b)
{
    double left = (*(StoreLine *const *)a)->total, right = (*(StoreLine *const *)b)->total;
    return (left < right) - (left > right);
}

Usage *usage_read(Selection *selection, const UsageOptions *options, GError **error)
{
    g_autoptr(GPtrArray) lines = read_lines(selection, options, error);
    if (!lines || !selector_check(selection->selector, error))
        return NULL;
    if (!lines->len)
        selection_warn_empty(selection);

    Usage *usage = g_new(Usage, 1);
    *usage = (Usage){selection, .rate_unit = type_rate_unit(selection->type)};
    for (unsigned i = 0; i < lines->len; i++)
        usage->total += ((const StoreLine *)lines->pdata[i])->total;
    g_ptr_array_sort(lines, heaviest_first);
    if (lines->len && options->function && usage->total == 0)
        selection_warn(selection, "no sample is in a function named exactly \"%s\"",
                       options->function);
    usage->lines = g_steal_pointer(&lines);
    return usage;
}

void usage_free(Usage *usage)
{
    g_ptr_array_unref(usage->lines);
    g_free(usage->rate_unit);
    g_free(usage);
}

int64_t usage_known_until(const Selection *selection, const StoreLine *line)
{
    return MAX(line->reported ?: window_floor(selection->context->now), line->until);
}

int64_t usage_elapsed(const Selection *selection, int64_t from, int64_t to, const StoreLine *line)
{
    const StoreQuery *query = &selection->query;
    int64_t end = from > selection->context->now ? to : MIN(to, usage_known_until(selection, line));
    if (query->ends_now && to >= query->to)
        end = MAX(end, line->until);
    return end > from ? end - from : WINDOW_NS;
}

json_t *usage_name_line(const StoreLine *line, json_t *object)
{
    json_object_set_new(object, "value", json_text(line->value));
    if (line->namespace)
        json_object_set_new(object, "namespace", json_text(line->namespace));
    return object;
}

json_t *amount_json(double amount)
{
    /* Parts that add up to a whole may miss it in the last few bits. */
    double nearest = round(amount);
    bool whole = fabs(amount - nearest) <= fabs(amount) * 0x1p-44 && fabs(nearest) < 0x1p63;
    return whole ? json_integer((json_int_t)nearest) : json_real(amount);
}
