#include "lib/formats/speedscope.h"

#include "lib/formats/description.h"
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

static json_t *weight_json(int64_t value, double factor)
{
    int64_t whole;
    if (factor >= 1 && !__builtin_mul_overflow(value, (int64_t)factor, &whole))
        return json_integer(whole);
    return json_real((double)value * factor);
}

/* Holds the stacks whose values have this sign, as speedscope refuses a negative weight. */
static json_t *profile_json(const CallTree *tree, const char *own_unit, const char *name, int sign)
{
    double factor, end = 0;
    const char *unit = unit_base(own_unit, &factor);
    if (!g_str_equal(unit, "nanoseconds") && !g_str_equal(unit, "bytes"))
        unit = "none";

    /* Shared by all stacks: a value for each frame of each would take five times the memory. */
    g_autoptr(json_t) numbers = json_array();
    for (uint32_t site = 0; site < tree->site_count; site++)
        json_array_append_new(numbers, json_integer(site));

    json_t *samples = json_array(), *weights = json_array();
    for (uint32_t id = 0; id < tree->count; id++) {
        int64_t self = sign * tree->values[id].self;
        if (self <= 0)
            continue;
        json_array_append_new(samples, stack_json(tree, id, numbers));
        json_array_append_new(weights, weight_json(self, factor));
        end += (double)self * factor;
    }
    return json_pack("{s:s, s:o, s:s, s:i, s:f, s:o, s:o}", "type", "sampled", "name",
                     json_text(name), "unit", unit, "startValue", 0, "endValue", end, "samples",
                     samples, "weights", weights);
}

GBytes *speedscope_encode(const Profile *profile, Granularity by, const char *title)
{
    g_autoptr(CallTree) tree = call_tree_new(profile, &(TreeOptions){.by = by});
    const char *name = title ? title : profile->type.name;
    json_t *profiles = json_pack("[o]", profile_json(tree, profile->type.unit, name, 1));

    g_autofree char *negative_name = g_strconcat(name, ", negative values", NULL);
    g_autoptr(json_t) negative = profile_json(tree, profile->type.unit, negative_name, -1);
    json_object_set_new(negative, "negated", json_true());
    if (json_array_size(json_object_get(negative, "samples")))
        json_array_append(profiles, negative);

    g_autoptr(json_t) file =
        json_pack("{s:s, s:s, s:o, s:o, s:{s:o}, s:o}", "$schema",
                  "https://www.speedscope.app/file-format-schema.json", "exporter",
                  "kiln@" KILN_VERSION, "name", json_text(name), "kiln", description_of(profile),
                  "shared", "frames", frames_json(tree), "profiles", profiles);
    char *text = json_to_text(file);
    return g_bytes_new_take(text, strlen(text));
}
