#include "collector/query/ranking.h"

#include <math.h>

#include "collector/query/profiled.h"
#include "collector/query/resolve.h"
#include "collector/query/usage.h"
#include "lib/base/reserve.h"

static json_t *row_json(const Usage *usage, const StoreLine *line, const Profiled *profiled)
{
    ProfileType type = usage->selection->type;
    const StoreQuery *query = &usage->selection->query;
    double elapsed = (double)usage_elapsed(usage->selection, query->from, query->to, line);
    double pod_time = (double)line->pod_time;
    json_t *object = usage_name_line(line, json_object());
    json_object_update_new(object,
                           json_pack("{s:o, s:f, s:f, s:f}", "total", amount_json(line->alone),
                                     "share", usage->total != 0 ? line->total / usage->total : 0,
                                     "rate", type_rate(type, line->alone + line->expected, elapsed),
                                     "pod_seconds", pod_time / NS_PER_SECOND));
    if (type_sums_time(type))
        json_object_set_new(object, "core_hours",
                            json_real(type_rate(type, line->total, NS_PER_HOUR)));
    double pods = type.kind == TYPE_SNAPSHOT ? pod_time / (double)line->covered : 1;
    if (pod_time <= 0)
        return object;
    json_object_set_new(object, "rate_per_pod",
                        json_real(type_rate(type, line->alone, pod_time) / pods));

    /* A step counts whole, but the line was profiled for no longer than its pods ran. */
    double in_steps = type_rate(type, line->alone + line->expected,
                                elapsed - (double)profiled_gaps(profiled, line));
    double in_pods = type_rate(type, line->alone, pod_time);
    json_object_set_new(object, "average",
                        json_real(fabs(in_steps) > fabs(in_pods) ? in_steps : in_pods));
    return object;
}

static int largest_first(const void *a, const void *b)
{
    double left = (*(StoreLine *const *)a)->alone, right = (*(StoreLine *const *)b)->alone;
    return (left < right) - (left > right);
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
    g_autoptr(Profiled) profiled = usage ? profiled_read(usage, options.group_by, error) : NULL;
    if (!profiled)
        return NULL;

    g_ptr_array_sort(usage->lines, largest_first);
    json_t *rows = json_array();
    for (unsigned i = 0; i < usage->lines->len && (!limit || i < limit) && memory_check(i, NULL);
         i++)
        json_array_append_new(rows, row_json(usage, usage->lines->pdata[i], profiled));
    return selection_describe(selection, json_pack("{s:s, s:s, s:o, s:i, s:o}", "rate_unit",
                                                   usage->rate_unit, "group_by", options.group_by,
                                                   "total", amount_json(usage->total), "count",
                                                   (int)usage->lines->len, "rows", rows));
}
