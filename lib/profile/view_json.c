#include "lib/profile/view_json.h"

#include <math.h>

#include "lib/profile/units.h"

Denominator denominator_of(const char *unit)
{
    return pow(10, unit_decimals(unit));
}

json_t *value_json(int64_t value, Denominator denominator)
{
    return denominator == 1 ? json_integer(value) : json_real((double)value / denominator);
}

json_t *time_json(int64_t time)
{
    g_autofree char *text = time ? time_format(time) : NULL;
    return text ? json_string(text) : json_null();
}

json_t *texts_json(const GPtrArray *texts)
{
    json_t *array = json_array();
    for (unsigned i = 0; i < texts->len; i++)
        json_array_append_new(array, json_text(texts->pdata[i]));
    return array;
}

json_t *profile_summary_json(const Profile *profile)
{
    Denominator denominator = denominator_of(profile->type.unit);
    return json_pack("{s:s, s:s, s:o, s:o, s:o, s:f, s:o}", "type", profile->type.name, "unit",
                     denominator == 1 ? profile->type.unit : "count", "total",
                     value_json(profile_total(profile), denominator), "from",
                     time_json(profile->from), "to", time_json(profile->to), "pod_seconds",
                     (double)profile->pod_time / NS_PER_SECOND, "warnings",
                     texts_json(profile->warnings));
}

json_t *site_json(const Site *site)
{
    json_t *object =
        json_pack("{s:s, s:s}", "name", site->name, "kind", frame_kind_name(site->kind));
    if (site->label)
        json_object_set_new(object, "label", json_string(site->label));
    if (*site->file)
        json_object_set_new(object, "file", json_string(site->file));
    if (site->line)
        json_object_set_new(object, "line", json_integer(site->line));
    return object;
}

static json_t *site_with_values(const Site *site, int64_t self, int64_t total,
                                Denominator denominator)
{
    json_t *object = site_json(site);
    json_object_set_new(object, "self", value_json(self, denominator));
    json_object_set_new(object, "total", value_json(total, denominator));
    return object;
}

static uint32_t limited(uint32_t count, uint32_t limit)
{
    return limit ? MIN(count, limit) : count;
}

json_t *top_json(const Profile *profile, const Top *top, uint32_t limit)
{
    json_t *view = profile_summary_json(profile);
    json_t *functions = json_add_array(view, "functions");
    Denominator denominator = denominator_of(profile->type.unit);
    for (const TopRow *row = top->rows; row < top->rows + limited(top->count, limit); row++)
        json_array_append_new(functions,
                              site_with_values(row->site, row->self, row->total, denominator));
    return view;
}

json_t *tree_json(const Profile *profile, const CallTree *tree)
{
    json_t *view = profile_summary_json(profile);
    Denominator denominator = denominator_of(profile->type.unit);
    g_autofree json_t **children = g_new(json_t *, tree->count);
    for (uint32_t id = 0; id < tree->count; id++) {
        NodeValue value = tree->values[id];
        json_t *node = site_with_values(&tree->sites[tree->nodes[id].site], value.self, value.total,
                                        denominator);
        json_object_set_new(node, "folded", value_json(value.folded, denominator));
        children[id] = json_add_array(node, "children");
        if (id)
            json_array_append_new(children[tree->nodes[id].parent], node);
        else
            json_object_set_new(view, "root", node);
    }
    return view;
}

static json_t *side_json(const Profile *profile, double scale)
{
    json_t *side = profile_summary_json(profile);
    json_object_set_new(side, "scale", json_real(scale * denominator_of(profile->type.unit)));
    return side;
}

json_t *diff_row_json(const DiffRow *row)
{
    json_t *object = site_json(row->site);
    json_object_update_new(object,
                           json_pack("{s:f, s:f, s:f, s:f, s:f, s:f}", "base_self", row->base_self,
                                     "self", row->self, "change", row->self - row->base_self,
                                     "base_total", row->base_total, "total", row->total,
                                     "total_change", row->total - row->base_total));
    return object;
}

json_t *diff_summary_json(const Diff *diff)
{
    return json_pack("{s:s, s:s, s:s, s:o, s:o, s:o, s:f, s:f}", "type", diff->profile->type.name,
                     "unit", diff->unit, "normalize", normalize_name(diff->normalize), "warnings",
                     texts_json(diff->warnings), "base", side_json(diff->base, diff->base_scale),
                     "new", side_json(diff->profile, diff->scale), "base_total", diff->base_total,
                     "total", diff->total);
}

json_t *diff_json(const Diff *diff, uint32_t limit)
{
    json_t *view = diff_summary_json(diff);
    json_t *functions = json_add_array(view, "functions");
    for (uint32_t i = 0; i < limited(diff->count, limit); i++)
        json_array_append_new(functions, diff_row_json(&diff->rows[i]));
    return view;
}
