#include "agent/targets/target.h"

#include "agent/sampler/sample_types.h"

Target *target_new(Pod *pod)
{
    Target *target = g_new0(Target, 1);
    target->pod = pod;
    target->attribution = attribution_new(pod);
    target->state = TARGET_IDLE;
    return target;
}

void target_free(Target *target)
{
    attribution_free(target->attribution);
    pod_free(target->pod);
    cgroup_free(target->cgroup);
    g_free(target->failure);
    g_free(target);
}

static void set_failure(Target *target, const GError *error)
{
    const json_t *object = pod_object(target->pod);
    if (error && g_strcmp0(target->failure, error->message) != 0)
        g_warning("pod %s/%s: %s", json_string_at(object, "metadata.namespace"),
                  json_string_at(object, "metadata.name"), error->message);
    g_free(target->failure);
    target->failure = error ? g_strdup(error->message) : NULL;
}

static void stop(Target *target, Sampler *sampler)
{
    if (target->id)
        sampler_remove_target(sampler, target->id);
    target->id = 0;
    target->frequency = 0;
    target->waits = false;
    g_clear_pointer(&target->cgroup, cgroup_free);
}

static TargetState start(Target *target, Sampler *sampler, const CgroupTree *cgroups,
                         unsigned frequency, GError **error)
{
    g_autoptr(Cgroup) cgroup = cgroup_tree_find_pod(cgroups, pod_cgroup_uid(target->pod));
    if (!cgroup)
        return TARGET_WAITING;
    target->id =
        sampler_add_cgroup(sampler, cgroup->directory, cgroup->timer_directory, frequency, error);
    if (!target->id)
        return TARGET_FAILED;
    g_debug("sampling %s at %u Hz", cgroup->directory, frequency);
    target->cgroup = g_steal_pointer(&cgroup);
    target->frequency = frequency;
    return TARGET_SAMPLING;
}

/* Loading the programs for waits takes up to a second, so that is done before a capture begins. A
 * second's waits are reported only after it, so they go on after its end, and attribution drops
 * what lies outside it. */
#define WAITS_MARGIN_SECONDS 2

static bool wants_waits_between(const Pod *pod, int64_t first, int64_t last)
{
    for (int64_t second = first; second <= last; second++)
        if (pod_wants_waits_at(pod, second))
            return true;
    return false;
}

bool target_reconcile(Target *target, Sampler *sampler, const CgroupTree *cgroups, int64_t second)
{
    Target before = *target;
    bool finished = pod_is_finished(target->pod);
    unsigned frequency = finished ? 0 : pod_frequency_at(target->pod, second);
    if (target->id && (frequency == 0 || !cgroup_exists(target->cgroup)))
        stop(target, sampler);

    g_autoptr(GError) error = NULL;
    if (frequency == 0)
        target->state = finished ? TARGET_FINISHED : TARGET_IDLE;
    else if (!target->id)
        target->state = start(target, sampler, cgroups, frequency, &error);
    else if (frequency != target->frequency &&
             sampler_set_frequency(sampler, target->id, frequency, &error))
        target->frequency = frequency;

    if (!finished && wants_waits_between(target->pod, second + 1, second + WAITS_MARGIN_SECONDS))
        sampler_expect_waits(sampler);
    bool waits =
        target->id && wants_waits_between(target->pod, second - WAITS_MARGIN_SECONDS, second);
    if (!error && waits != target->waits && sampler_set_waits(sampler, target->id, waits, &error))
        target->waits = waits;
    set_failure(target, error);
    if (target->state != before.state)
        target->time_in_state = 0;
    return target->state != before.state || target->frequency != before.frequency;
}

bool target_end_tick(Target *target, const Tick *tick, GPtrArray *profiles)
{
    attribution_end_tick(target->attribution, tick, target->state == TARGET_SAMPLING, profiles);
    bool had_samples = target->has_samples;
    target->has_samples = attribution_sample_count(target->attribution) > 0;
    return target->has_samples && !had_samples;
}

void target_retire(Target *target, Sampler *sampler)
{
    stop(target, sampler);
    target->state = TARGET_RETIRED;
    target->time_in_state = 0;
}

const char *target_state_name(TargetState state)
{
    static const char *const names[TARGET_STATE_COUNT] = {
        [TARGET_SAMPLING] = "sampling", [TARGET_WAITING] = "waiting", [TARGET_IDLE] = "idle",
        [TARGET_FINISHED] = "finished", [TARGET_FAILED] = "failed",   [TARGET_RETIRED] = "retired",
    };
    return names[state];
}

static json_t *sampled_containers(const Target *target, int64_t second)
{
    json_t *names = json_array();
    for (const char *const *name = pod_running_containers(target->pod); *name; name++) {
        bool wanted = false;
        for (SampleType type = 0; type < sample_type_count() && !wanted; type++)
            wanted = pod_sample_labels(target->pod, *name, sample_type_profile(type).name, second);
        if (wanted)
            json_array_append_new(names, json_text(*name));
    }
    return names;
}

static char *describe_problem(const Target *target, char *const *types, size_t containers)
{
    bool running = pod_running_containers(target->pod)[0] != NULL;
    if (target->failure)
        return g_strdup(target->failure);
    if (target->state == TARGET_FINISHED)
        return g_strdup("the pod has ended; query the time when it ran");
    if (target->state == TARGET_IDLE)
        return g_strdup("no policy or capture asks for its samples; add cpu to a policy's types");
    if (!running)
        return g_strdup("none of its containers is running; see kubectl describe pod");
    if (target->state == TARGET_WAITING)
        return g_strdup("it runs, but has no cgroup below the agent's --cgroup-root; mount the "
                        "node's /sys/fs/cgroup there");

    g_autoptr(GError) error = NULL;
    for (; *types; types++)
        if (!sample_type_parse(*types, NULL, &error))
            return g_strdup(error->message);
    if (containers == 0)
        return g_strdup("none of its running containers is in the policy's `containers`");
    return NULL;
}

static bool is_container(const char *group, const void *pod)
{
    const char *name = pod_container_in(pod, group);
    return name && *name;
}

/* NULL for none, which keeps the status short. */
static json_t *runtime_warnings(const Target *target, const Sampler *sampler)
{
    g_autoptr(json_t) lines = target->id ? sampler_runtime_problems(sampler, target->id) : NULL;
    return json_array_size(lines) ? g_steal_pointer(&lines) : NULL;
}

json_t *target_status(const Target *target, const Sampler *sampler, int64_t second)
{
    const json_t *object = pod_object(target->pod);
    const PodTarget *settings = pod_settings(target->pod);
    const TargetCapture *capture = pod_capture_at(target->pod, second);
    char *const *type_names = capture ? capture->sampling.types : settings->sampling.types;

    json_t *types = json_array();
    for (char *const *name = type_names; *name; name++)
        json_array_append_new(types, json_text(*name));
    json_t *containers = sampled_containers(target, second);
    g_autofree char *problem = describe_problem(target, type_names, json_array_size(containers));
    unsigned processes =
        target->cgroup ? pod_cgroup_count_processes(target->cgroup, is_container, target->pod) : 0;

    /* clang-format off */
    return json_pack("{ss? ss? ss? ss? ss so? so* si so so ss? si sI so*}",
                     "namespace", json_string_at(object, "metadata.namespace"),
                     "pod", json_string_at(object, "metadata.name"),
                     "uid", json_string_at(object, "metadata.uid"),
                     "service", settings->service,
                     "state", target_state_name(target->state),
                     "problem", problem ? json_text(problem) : NULL,
                     "warnings", runtime_warnings(target, sampler),
                     "frequency", (int)target->frequency,
                     "types", types,
                     "containers", containers,
                     "capture", capture ? capture->id : NULL,
                     "processes", (int)processes,
                     "samples", (json_int_t)attribution_sample_count(target->attribution),
                     "frames", attribution_frames(target->attribution));
    /* clang-format on */
}
