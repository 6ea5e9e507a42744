#include "agent/targets/target_set.h"

#include "agent/targets/target.h"
#include "lib/base/error.h"
#include "lib/base/metrics.h"
#include "lib/profile/profile.h"

/* The kubelet makes a pod's cgroup, then its sandbox, then its containers: far longer than this.
 * A pod that still has none after CGROUP_POLL_TIME is looked for only with each tick. */
#define CGROUP_POLL_MS 50
#define CGROUP_POLL_TIME (30 * NS_PER_SECOND)
#define RESCAN_INTERVAL (10 * NS_PER_SECOND)
#define RETIREMENT ((SAMPLER_MAX_DELAY_SECONDS + HOLD_SECONDS + 5) * NS_PER_SECOND)

struct TargetSet {
    Sampler *sampler;
    CgroupTree *cgroups;
    unsigned max_frequency;

    GHashTable *targets; /* owned, by the Pod's UID */
    GHashTable *by_id;   /* every TargetId that one of them has had */
    bool changed;
    int64_t unwanted_cpu;

    guint poll_source;
    GError *scan_error;
    int64_t since_scan;
};

static int64_t this_second(void)
{
    return time_now() / NS_PER_SECOND;
}

static void scan(TargetSet *set)
{
    g_clear_error(&set->scan_error);
    cgroup_tree_scan(set->cgroups, &set->scan_error);
    set->since_scan = 0;
}

TargetSet *target_set_new(Sampler *sampler, CgroupTree *cgroups, unsigned max_frequency)
{
    TargetSet *set = g_new0(TargetSet, 1);
    set->sampler = sampler;
    set->cgroups = cgroups;
    set->max_frequency = max_frequency;
    set->targets =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)target_free);
    set->by_id = g_hash_table_new(NULL, NULL);
    scan(set);
    return set;
}

void target_set_free(TargetSet *set)
{
    if (!set)
        return;
    g_clear_handle_id(&set->poll_source, g_source_remove);
    g_clear_error(&set->scan_error);
    g_hash_table_unref(set->by_id);
    g_hash_table_unref(set->targets);
    g_free(set);
}

static Target *next_target(GHashTableIter *iterator)
{
    void *target = NULL;
    return g_hash_table_iter_next(iterator, NULL, &target) ? target : NULL;
}

static GHashTableIter all_targets(const TargetSet *set)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, set->targets);
    return iterator;
}

static unsigned count_in_state(const TargetSet *set, TargetState state)
{
    unsigned count = 0;
    GHashTableIter iterator = all_targets(set);
    for (const Target *target; (target = next_target(&iterator));)
        count += target->state == state;
    return count;
}

static gboolean poll_cgroups(void *data);

static bool expects_cgroup(const Target *target)
{
    return target->state == TARGET_WAITING && target->time_in_state < CGROUP_POLL_TIME;
}

static void reconcile(TargetSet *set, Target *target)
{
    set->changed |= target_reconcile(target, set->sampler, set->cgroups, this_second());
    if (target->id)
        g_hash_table_insert(set->by_id, GUINT_TO_POINTER(target->id), target);
    if (expects_cgroup(target) && !set->poll_source)
        set->poll_source = g_timeout_add(CGROUP_POLL_MS, poll_cgroups, set);
}

static gboolean poll_cgroups(void *data)
{
    TargetSet *set = data;
    set->poll_source = 0;
    GHashTableIter iterator = all_targets(set);
    for (Target *target; (target = next_target(&iterator));)
        if (expects_cgroup(target))
            reconcile(set, target);
    return G_SOURCE_REMOVE;
}

static Target *find(const TargetSet *set, const json_t *object)
{
    const char *uid = object ? json_string_at(object, "metadata.uid") : NULL;
    return uid ? g_hash_table_lookup(set->targets, uid) : NULL;
}

/* The object's target, brought up to date; NULL if the object is not one. */
static Target *take_in(TargetSet *set, json_t *object)
{
    Target *target = find(set, object);
    if (target)
        return pod_update(target->pod, object, this_second()) ? target : NULL;

    Pod *pod = pod_new(object, set->max_frequency, this_second());
    if (!pod)
        return NULL;
    target = target_new(pod);
    g_hash_table_insert(set->targets, g_strdup(json_string_at(object, "metadata.uid")), target);
    return target;
}

void target_set_change(TargetSet *set, const json_t *before, json_t *after)
{
    Target *old = find(set, before);
    Target *target = after ? take_in(set, after) : NULL;
    /* In this order: a static pod's new mirror has the cgroup of its old one. */
    if (old && old != target)
        target_retire(old, set->sampler);
    if (target)
        reconcile(set, target);
    set->changed = true;
}

static gboolean maps_to(void *id, void *target, void *wanted)
{
    return target == wanted;
}

static void advance(TargetSet *set, int64_t elapsed)
{
    set->since_scan += elapsed;
    if (set->scan_error ||
        (set->since_scan >= RESCAN_INTERVAL && count_in_state(set, TARGET_WAITING) > 0))
        scan(set);

    GHashTableIter iterator = all_targets(set);
    for (Target *target; (target = next_target(&iterator));) {
        target->time_in_state += elapsed;
        if (target->state != TARGET_RETIRED) {
            reconcile(set, target);
        } else if (target->time_in_state > RETIREMENT) {
            g_hash_table_foreach_remove(set->by_id, maps_to, target);
            g_hash_table_iter_remove(&iterator);
        }
    }
}

GPtrArray *target_set_tick(TargetSet *set, const Tick *tick)
{
    for (guint i = 0; i < tick->samples->len; i++) {
        const TargetSample *sample = &g_array_index(tick->samples, TargetSample, i);
        Target *target = g_hash_table_lookup(set->by_id, GUINT_TO_POINTER(sample->target));
        if (target)
            attribution_add(target->attribution, tick, sample);
    }

    GPtrArray *profiles = profile_array_new();
    GHashTableIter iterator = all_targets(set);
    for (Target *target; (target = next_target(&iterator));) {
        set->changed |= target_end_tick(target, tick, profiles);
        set->unwanted_cpu += attribution_take_unwanted_cpu(target->attribution);
    }
    if (!tick->last)
        advance(set, tick->elapsed);
    return profiles;
}

int64_t target_set_unwanted_cpu(const TargetSet *set)
{
    return set->unwanted_cpu;
}

bool target_set_take_changed(TargetSet *set)
{
    bool changed = set->changed;
    set->changed = false;
    return changed;
}

bool target_set_can_sample(const TargetSet *set, GError **error)
{
    if (set->scan_error)
        return fail_with(error, KILN_ERROR_UNAVAILABLE, "%s", set->scan_error->message);
    if (count_in_state(set, TARGET_SAMPLING) > 0)
        return true;
    GHashTableIter iterator = all_targets(set);
    for (const Target *target; (target = next_target(&iterator));)
        if (target->state == TARGET_FAILED)
            return fail_with(error, KILN_ERROR_UNAVAILABLE, "no pod can be sampled: %s",
                             target->failure);
    return true;
}

json_t *target_set_status(const TargetSet *set)
{
    json_t *entries = json_array();
    GHashTableIter iterator = all_targets(set);
    for (const Target *target; (target = next_target(&iterator));)
        if (target->state != TARGET_RETIRED)
            json_array_append_new(entries, target_status(target, set->sampler, this_second()));
    return entries;
}

void target_set_write_metrics(const TargetSet *set, GString *out)
{
    const char *name = "kiln_agent_targets";
    metrics_family(out, name, "gauge", "Marked pods on this node, by state.");
    for (TargetState state = 0; state < TARGET_STATE_COUNT; state++)
        metrics_labelled(out, name, "state", target_state_name(state), count_in_state(set, state));
}
