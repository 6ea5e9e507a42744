#include "lib/formats/speedscope.h"

#include "lib/base/json_writer.h"
#include "lib/formats/description.h"
#include "lib/profile/units.h"
#include "lib/profile/view_json.h"

static void write_frames(Sink *sink, const CallTree *tree)
{
    for (uint32_t site = 0; site < tree->site_count && sink_flow(sink); site++) {
        json_t *frame = site_json(&tree->sites[site]);
        json_object_del(frame, "kind");
        json_object_del(frame, "label");
        json_object_set_new(frame, "name", json_string(site_function(&tree->sites[site])));
        g_string_append(sink->text, site ? "," : "");
        json_write_new(sink, frame);
    }
}

/* Root first. Samples with no stack get the root's own frame, as speedscope leaves them out. */
static void write_stacks(Sink *sink, const CallTree *tree, int sign)
{
    g_autoptr(GArray) path = g_array_new(FALSE, FALSE, sizeof(uint32_t)); /* of sites, by depth */
    const char *comma = "";
    for (uint32_t id = 0; id < tree->count && sink_flow(sink); id++) {
        CallNode node = tree->nodes[id];
        g_array_set_size(path, node.depth);
        g_array_append_val(path, node.site);
        if (sign * tree->values[id].self <= 0)
            continue;
        g_string_append(sink->text, comma);
        comma = ",";
        for (uint32_t first = MIN(node.depth, 1), depth = first; depth <= node.depth; depth++) {
            g_string_append_c(sink->text, depth == first ? '[' : ',');
            json_write_integer(sink, g_array_index(path, uint32_t, depth));
        }
        g_string_append_c(sink->text, ']');
    }
}

static json_t *weight_json(int64_t value, double factor)
{
    int64_t whole;
    if (factor >= 1 && !__builtin_mul_overflow(value, (int64_t)factor, &whole))
        return json_integer(whole);
    return json_real((double)value * factor);
}

static double sum_of(const CallTree *tree, int sign, double factor)
{
    double sum = 0;
    for (uint32_t id = 0; id < tree->count; id++)
        sum += (double)MAX(sign * tree->values[id].self, 0) * factor;
    return sum;
}

/* Holds the stacks whose values have this sign, as speedscope refuses a negative weight. */
static void write_profile(Sink *sink, const CallTree *tree, const char *own_unit, const char *name,
                          int sign)
{
    double factor;
    const char *unit = unit_base(own_unit, &factor);
    if (!g_str_equal(unit, "nanoseconds") && !g_str_equal(unit, "bytes"))
        unit = "none";

    g_autoptr(json_t) head =
        json_pack("{s:s, s:o, s:s, s:i, s:f}", "type", "sampled", "name", json_text(name), "unit",
                  unit, "startValue", 0, "endValue", sum_of(tree, sign, factor));
    json_write_open(sink, head);
    g_string_append(sink->text, ",\"samples\":[");
    write_stacks(sink, tree, sign);
    g_string_append(sink->text, "],\"weights\":[");
    const char *comma = "";
    for (uint32_t id = 0; id < tree->count && sink_flow(sink); id++) {
        if (sign * tree->values[id].self <= 0)
            continue;
        g_string_append(sink->text, comma);
        comma = ",";
        json_write_new(sink, weight_json(sign * tree->values[id].self, factor));
    }
    g_string_append(sink->text, sign < 0 ? "],\"negated\":true}" : "]}");
}

void speedscope_write(Sink *sink, const Profile *profile, Granularity by, const char *title)
{
    g_autoptr(CallTree) tree = call_tree_new(profile, &(TreeOptions){.by = by});
    const char *name = title ? title : profile->type.name;
    g_autoptr(json_t) head = json_pack(
        "{s:s, s:s, s:o, s:o}", "$schema", "https://www.speedscope.app/file-format-schema.json",
        "exporter", "kiln@" KILN_VERSION, "name", json_text(name), "kiln", description_of(profile));
    json_write_open(sink, head);
    g_string_append(sink->text, ",\"shared\":{\"frames\":[");
    write_frames(sink, tree);
    g_string_append(sink->text, "]},\"profiles\":[");
    write_profile(sink, tree, profile->type.unit, name, 1);
    if (sum_of(tree, -1, 1) > 0) {
        g_autofree char *negative_name = g_strconcat(name, ", negative values", NULL);
        g_string_append_c(sink->text, ',');
        write_profile(sink, tree, profile->type.unit, negative_name, -1);
    }
    g_string_append(sink->text, "]}");
}
