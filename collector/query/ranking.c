#include "collector/query/ranking.h"

#include "collector/query/usage.h"

static json_t *row_json(const Usage *usage, const UsageRow *row, int64_t elapsed)
{
    int64_t pod_time = row->line->pod_time;
    json_t *object = json_pack(
        "{s:o, s:o, s:f, s:f, s:f}", "value", json_text(row->line->value), "total",
        amount_json(row->total), "share", usage->total != 0 ? row->total / usage->total : 0, "rate",
        usage_rate(usage, row->total, elapsed), "pod_seconds", (double)pod_time / NS_PER_SECOND);
    if (usage->is_time)
        json_object_set_new(object, "core_hours",
                            json_real(usage_rate(usage, row->total, NS_PER_HOUR)));
    if (usage->kind == TYPE_SUM && pod_time > 0)
        json_object_set_new(object, "rate_per_pod",
                            json_real(usage_rate(usage, row->total, pod_time)));
    return object;
}

json_t *ranking_answer(const QueryContext *context, Params *params, GError **error)
{
    g_auto(Search) search = search_read(context, params);
    search.filter = search_read_filter(params);
    UsageOptions options = {.group_by = params_text(params, "group_by", "service")};
    unsigned limit = params_count(params, "limit", 0, G_MAXINT);
    if (!params_check(params, error))
        return NULL;
    g_autoptr(Selection) selection = selection_resolve(context, &search, error);
    g_autoptr(Usage) usage = selection ? usage_read(selection, &options, error) : NULL;
    if (!usage)
        return NULL;

    int64_t elapsed = usage_elapsed(selection->query.from, selection->query.to, context->now);
    json_t *rows = json_array();
    for (unsigned i = 0; i < usage->rows->len && (!limit || i < limit); i++)
        json_array_append_new(rows,
                              row_json(usage, &g_array_index(usage->rows, UsageRow, i), elapsed));
    return selection_describe(selection, json_pack("{s:s, s:s, s:o, s:i, s:o}", "rate_unit",
                                                   usage->rate_unit, "group_by", options.group_by,
                                                   "total", amount_json(usage->total), "count",
                                                   (int)usage->rows->len, "rows", rows));
}
