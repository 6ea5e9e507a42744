#include "lib/formats/speedscope.h"

#include "lib/profile/units.h"
#include "lib/profile/view_json.h"

static json_t *frames_json(const CallTree *tree)
{
    json_t *frames = json_array();
    for (uint32_t site = 0; site < tree->site_count; site++) {
        json_t *frame = site_json(&tree->sites[site]);
        json_object_del(frame, "kind");
        json_object_del(frame, "label");
        json_object_set_new(frame, "name", json_string(site_function(&tree->sites[site])));
        json_array_append_new(frames, frame);
    }
    return frames;
}

/* Root first. Samples with no stack get the root's own frame, as speedscope leaves them out. */
static json_t *stack_json(const CallTree *tree, uint32_t node, const json_t *numbers)
{
    json_t *stack = json_array();
    uint32_t depth = MAX(tree->nodes[node].depth, 1);
    for (uint32_t i = 0; i < depth; i++)
        json_array_append_new(stack, json_null());
    for (; depth > 0; node = tree->nodes[node].parent)
        json_array_set(stack, --depth, json_array_get(numbers, tree->nodes[node].site));
    return stack;
}

GBytes *speedscope_encode(const Profile *profile, Granularity by, const char *title)
{
    g_autoptr(CallTree) tree = call_tree_new(profile, &(TreeOptions){.by = by});
    double factor, end = 0;
    const char *unit = unit_base(profile->type.unit, &factor);
    if (!g_str_equal(unit, "nanoseconds") && !g_str_equal(unit, "bytes"))
        unit = "none";

    /* Shared by all stacks: a value for each frame of each would take five times the memory. */
    g_autoptr(json_t) numbers = json_array();
    for (uint32_t site = 0; site < tree->site_count; site++)
        json_array_append_new(numbers, json_integer(site));

    json_t *samples = json_array(), *weights = json_array();
    for (uint32_t id = 0; id < tree->count; id++) {
        int64_t self = tree->values[id].self;
        if (self <= 0) /* speedscope refuses a negative weight */
            continue;
        json_array_append_new(samples, stack_json(tree, id, numbers));
        json_array_append_new(weights, factor == 1 ? json_integer(self) : json_real(self * factor));
        end += self * factor;
    }

    g_autoptr(json_t) name = json_text(title ? title : profile->type.name);
    g_autoptr(json_t) file =
        json_pack("{s:s, s:s, s:O, s:{s:o}, s:[{s:s, s:O, s:s, s:i, s:f, s:o, s:o}]}", "$schema",
                  "https://www.speedscope.app/file-format-schema.json", "exporter",
                  "kiln@" KILN_VERSION, "name", name, "shared", "frames", frames_json(tree),
                  "profiles", "type", "sampled", "name", name, "unit", unit, "startValue", 0,
                  "endValue", end, "samples", samples, "weights", weights);
    char *text = json_to_text(file);
    return g_bytes_new_take(text, strlen(text));
}
