#include "agent/targets/node_units.h"

#include "agent/sampler/sample_types.h"
#include "bpf/records.h"

#define KERNEL_UNIT "kernel"
#define ROOT_UNIT "root"
#define PODS_UNIT "kubepods"
#define OTHER_UNITS "[other]"
#define PODS_FRAME "[pods that are not profiled]"

struct NodeUnits {
    Labels *labels;
    GHashTable *profiles; /* each unit's of this tick, or NULL */
};

NodeUnits *node_units_new(const Labels *labels)
{
    NodeUnits *units = g_new0(NodeUnits, 1);
    units->labels = labels_copy(labels);
    units->profiles = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return units;
}

void node_units_free(NodeUnits *units)
{
    if (!units)
        return;
    labels_free(units->labels);
    g_hash_table_unref(units->profiles);
    g_free(units);
}

/* The first part between dashes that is a number, in decimal or in hexadecimal; or NULL. */
static const char *find_serial(const char *name, const char *end)
{
    for (const char *part = name; part < end; part += strcspn(part, "-") + 1) {
        size_t length = MIN(strcspn(part, "-"), (size_t)(end - part));
        if (strspn(part, "0123456789abcdef") >= length && strcspn(part, G_CSET_DIGITS) < length)
            return part;
    }
    return NULL;
}

/* Each login, connection or container may have a group of its own. Those of a kind get one name. */
static char *lasting_name(const char *group)
{
    const char *suffix = strrchr(group, '.') ?: strchr(group, '\0');
    const char *instance = strchr(group, '@'), *cut = NULL;
    if (instance && instance < suffix)
        cut = instance + 1;
    else if (g_str_has_prefix(group, "run-"))
        cut = group + strlen("run-");
    else if (!g_str_equal(suffix, ".service"))
        cut = find_serial(group, suffix);
    return cut ? g_strdup_printf("%.*s*%s", (int)(cut - group), group, suffix) : g_strdup(group);
}

static char *unit_of(const char *folder, const char *group)
{
    if (g_str_equal(group, KERNEL_THREAD_GROUP))
        return g_strdup(KERNEL_UNIT);
    if (!*folder && !*group)
        return g_strdup(ROOT_UNIT);
    g_autofree char *name = lasting_name(*group ? group : folder);
    /* systemd's names are unique on a node. Other init systems' are so only in their folder. */
    if (*folder && *group && !g_str_has_suffix(folder, ".slice"))
        return g_strconcat(folder, "/", name, NULL);
    return g_steal_pointer(&name);
}

static Profile *new_profile(const NodeUnits *units, const Tick *tick, const char *unit)
{
    Profile *profile = profile_new(sample_type_profile(SAMPLE_CPU), tick->table);
    labels_merge(profile->labels, units->labels);
    labels_set(profile->labels, NODE_UNIT_LABEL, unit);
    labels_set(profile->labels, "service", unit);
    profile->pod_time = tick->elapsed;
    return profile;
}

static Profile *profile_for(NodeUnits *units, const Tick *tick, const char *unit)
{
    Profile *profile = g_hash_table_lookup(units->profiles, unit);
    if (!profile) {
        profile = new_profile(units, tick, unit);
        g_hash_table_insert(units->profiles, g_strdup(unit), profile);
    }
    return profile;
}

void node_units_add(NodeUnits *units, const Tick *tick, const char *folder,
                    const TargetSample *sample)
{
    g_autofree char *raw = unit_of(folder, sample->container);
    g_autofree char *unit = g_utf8_make_valid(raw, -1);
    bool fits = g_hash_table_size(units->profiles) < MAX_NODE_UNITS ||
                g_hash_table_contains(units->profiles, unit);
    profile_add(profile_for(units, tick, fits ? unit : OTHER_UNITS), sample->stack, sample->labels,
                sample->weight);
}

void node_units_end_tick(NodeUnits *units, const Tick *tick, int64_t unprofiled,
                         GPtrArray *profiles)
{
    if (unprofiled > 0) {
        FrameId frame = stack_table_add_named_frame(tick->table, PODS_FRAME, FRAME_NATIVE);
        profile_add(profile_for(units, tick, PODS_UNIT),
                    stack_table_push(tick->table, STACK_ROOT, frame), NO_LABELS, unprofiled);
    }
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, units->profiles);
    for (void *unit, *profile; g_hash_table_iter_next(&iterator, &unit, &profile);) {
        g_ptr_array_add(profiles, profile ?: new_profile(units, tick, unit));
        g_hash_table_iter_replace(&iterator, NULL);
    }
}
