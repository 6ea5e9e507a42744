#include "collector/query/usage.h"

#include <math.h>

#include "lib/profile/site_tree.h"
#include "lib/profile/units.h"

typedef struct {
    const QueryContext *context;
    const UsageOptions *options;
    StackFilter *filter;
    Namesakes *namesakes; /* where the function may be given by its label */
    bool abandoned;
} StackTest;

static bool frame_is(const StackTest *test, const StackTable *table, FrameId frame)
{
    const char *function = test->options->function;
    if (test->namesakes && namesakes_select(test->namesakes, function, table, frame))
        return true;
    const Function *named =
        &stack_table_functions(table)[stack_table_frames(table)[frame].function];
    if (named->name)
        return g_str_equal(stack_table_string(table, named->name), function);
    g_autofree char *name = frame_name(table, frame, BY_FUNCTION);
    return g_str_equal(name, function);
}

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
        if (frame_is(test, table, g_array_index(frames, FrameId, i)))
            return true;
    return !function;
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
    StoreGrouping grouping = {options->step, options->group_by, tested ? stack_counts : NULL,
                              &test};
    GPtrArray *lines = store_totals(selection->context->store, &selection->query, &grouping, error);
    if (lines && test.abandoned) {
        g_clear_pointer(&lines, g_ptr_array_unref);
        fail_with(error, KILN_ERROR_CANCELLED, "the query was abandoned");
    }
    return lines;
}

static double line_total(const StoreLine *line, TypeKind kind)
{
    double sum = 0;
    unsigned present = 0;
    for (unsigned i = 0; i < line->steps; i++) {
        sum += line->totals[i];
        present += line->present[i];
    }
    return kind == TYPE_SNAPSHOT && present ? sum / present : sum;
}

static int heaviest_first(const void *a, const void *b)
{
    const UsageRow *x = a, *y = b;
    return x->total == y->total ? strcmp(x->line->value, y->line->value)
                                : (x->total < y->total ? 1 : -1);
}

Usage *usage_read(Selection *selection, const UsageOptions *options, GError **error)
{
    g_autoptr(GPtrArray) lines = read_lines(selection, options, error);
    if (!lines || !selector_check(selection->selector, error))
        return NULL;
    if (!lines->len)
        selection_warn_empty(selection);

    Usage *usage = g_new0(Usage, 1);
    usage->kind = selection->type.kind;
    const char *base = unit_base(selection->type.unit, &usage->factor);
    usage->is_time = usage->kind == TYPE_SUM && g_str_equal(base, "nanoseconds");
    usage->rate_unit = usage->is_time
                           ? g_strdup("cores")
                           : g_strconcat(base, usage->kind == TYPE_SUM ? "/s" : "", NULL);
    usage->rows = g_array_sized_new(FALSE, FALSE, sizeof(UsageRow), lines->len);
    for (unsigned i = 0; i < lines->len; i++) {
        UsageRow row = {lines->pdata[i], line_total(lines->pdata[i], usage->kind)};
        g_array_append_val(usage->rows, row);
        usage->total += row.total;
    }
    g_array_sort(usage->rows, heaviest_first);
    if (lines->len && options->function && usage->total == 0)
        selection_warn(selection, "no sample is in a function named exactly \"%s\"",
                       options->function);
    usage->lines = g_steal_pointer(&lines);
    return usage;
}

void usage_free(Usage *usage)
{
    g_array_unref(usage->rows);
    g_ptr_array_unref(usage->lines);
    g_free(usage->rate_unit);
    g_free(usage);
}

double usage_rate(const Usage *usage, double value, int64_t duration)
{
    value *= usage->factor;
    if (usage->kind == TYPE_SNAPSHOT)
        return value;
    return (usage->is_time ? value : value * NS_PER_SECOND) / (double)duration;
}

int64_t usage_elapsed(int64_t from, int64_t to, int64_t now)
{
    return MAX((from > now ? to : MIN(to, window_floor(now))) - from, WINDOW_NS);
}

json_t *amount_json(double amount)
{
    bool whole = amount == floor(amount) && fabs(amount) < 0x1p63;
    return whole ? json_integer((json_int_t)amount) : json_real(amount);
}
