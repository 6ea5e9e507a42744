#include "collector/query/timeline.h"

#include "collector/query/choose.h"
#include "collector/query/resolve.h"
#include "collector/query/steps.h"
#include "collector/query/usage.h"
#include "lib/base/reserve.h"

#define MAX_POINTS 10000
#define DEFAULT_LINES 20
#define MAX_DRAWN_POINTS 2000000

/* The sum of some lines. */
static json_t *line_json(const Usage *usage, int64_t step, StoreLine *const *lines, unsigned count)
{
    const StoreQuery *query = &usage->selection->query;
    json_t *points = json_array();
    for (unsigned i = 0; i < lines[0]->steps; i++) {
        int64_t start = query->from + i * step, end = start + MIN(step, query->to - start);
        double rate = 0;
        bool present = false;
        for (unsigned r = 0; r < count; r++) {
            rate += type_rate(usage->selection->type, lines[r]->totals[i],
                              (double)usage_elapsed(usage->selection, start, end, lines[r]));
            present |= lines[r]->present[i];
        }
        json_array_append_new(points, present ? json_real(rate) : json_null());
    }
    double total = 0;
    for (unsigned r = 0; r < count; r++)
        total += lines[r]->total;
    bool has_own = count == 1 && usage->selection->type.kind == TYPE_SNAPSHOT;
    return json_pack("{s:o, s:o*, s:o}", "total", amount_json(total), "held",
                     has_own ? amount_json(lines[0]->alone) : NULL, "points", points);
}

static json_t *timeline_json(const Usage *usage, const UsageOptions *options, unsigned shown)
{
    StoreLine *const *all = (StoreLine **)usage->lines->pdata;
    json_t *lines = json_array();
    for (unsigned i = 0; i < shown && memory_reserve(0, NULL); i++)
        json_array_append_new(lines,
                              usage_name_line(all[i], line_json(usage, options->step, &all[i], 1)));
    unsigned rest = usage->lines->len - shown;
    json_t *other = rest ? line_json(usage, options->step, all + shown, rest) : NULL;
    return json_pack("{s:s, s:I, s:o, s:s?, s:s*, s:o, s:o?}", "rate_unit", usage->rate_unit,
                     "step", (json_int_t)(options->step / NS_PER_SECOND), "total",
                     amount_json(usage->total), "group_by", options->group_by, "function",
                     options->function, "lines", lines, "other", other);
}

static bool check_size(int64_t count, int64_t limit, GError **error)
{
    return count <= limit ||
           fail_with(error, KILN_ERROR_LIMIT,
                     "%" G_GINT64_FORMAT " points are past the limit of %" G_GINT64_FORMAT
                     "; use a longer step or fewer lines",
                     count, limit);
}

static json_t *answer(const QueryContext *context, Params *params, UsageOptions options,
                      GError **error)
{
    g_auto(Search) search = search_read(context, params);
    search.filter = search_read_filter(params);
    options.group_by = params_text(params, "group_by", NULL);
    options.step = params_duration(params, "step", 0);
    if (options.step < 0 || options.step % WINDOW_NS)
        params_reject(params, "step", "expected a multiple of %ds", WINDOW_SECONDS);
    unsigned points = params_count(params, "points", DEFAULT_POINTS, MAX_POINTS);
    unsigned limit = params_count(params, "limit", DEFAULT_LINES, G_MAXINT);
    if (!params_check(params, error))
        return NULL;

    points = points ? points : DEFAULT_POINTS;
    /* Ids and revisions decide the range themselves, so their step is chosen afterwards. */
    if (!options.step && !search.revision && !selector_find(search.selector, "id")) {
        options.step = round_step(search.from, search.to, points);
        search.from -= search.from % options.step;
    }
    g_autoptr(Selection) selection = selection_resolve(context, &search, error);
    if (!selection)
        return NULL;
    if (!options.step)
        options.step = round_step(selection->query.from, selection->query.to, points);

    int64_t steps = count_steps(selection->query.from, selection->query.to, options.step);
    if (!check_size(steps, MAX_POINTS, error))
        return NULL;
    g_autoptr(Usage) usage = usage_read(selection, &options, error);
    if (!usage)
        return NULL;
    unsigned shown = limit ? MIN(limit, usage->lines->len) : usage->lines->len;
    if (!check_size(steps * shown, MAX_DRAWN_POINTS, error))
        return NULL;
    return selection_describe(selection, timeline_json(usage, &options, shown));
}

json_t *timeline_answer(const QueryContext *context, Params *params, GError **error)
{
    return answer(context, params, (UsageOptions){0}, error);
}

json_t *timeline_history(const QueryContext *context, Params *params, GError **error)
{
    UsageOptions options = {.function = params_text(params, "function", NULL)};
    if (!options.function)
        params_reject(params, "function", "is required: the exact name of a function");
    options.self = params_choice(params, "measure", (const char *[]){"total", "self", NULL});
    return answer(context, params, options, error);
}
