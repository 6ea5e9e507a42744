#include "agent/targets/pod.h"

#include "agent/targets/cgroups.h"
#include "lib/base/time.h"
#include "lib/profile/types.h"

/* A container that has left the status keeps its name this long, for samples that come late. */
#define CONTAINER_MEMORY_SECONDS 60
#define STATIC_POD_HASH_LENGTH 32

typedef struct {
    int64_t left_at; /* the second when it left the status, or 0 */
    char name[];
} Container;

struct Pod {
    json_t *object;
    unsigned max_frequency;
    PodTarget *target;
    PodTarget *former; /* holds the last capture that was withdrawn, for its late samples */

    GHashTable *containers; /* by id */
    GPtrArray *running;
    GHashTable *labels; /* a cache, by "container/capture" */
};

static const char *mirror_hash(const json_t *object)
{
    return json_string_value(
        json_object_get(json_at(object, "metadata.annotations"), "kubernetes.io/config.mirror"));
}

/* Anyone who may create a pod can give it the mirror annotation. A hash never looks like an
 * ordinary pod's UID, and the kubelet deletes a mirror that it did not make. */
static bool is_false_mirror(const json_t *object)
{
    const char *hash = mirror_hash(object);
    return hash && (strspn(hash, "0123456789abcdef") != STATIC_POD_HASH_LENGTH ||
                    hash[STATIC_POD_HASH_LENGTH] != '\0' ||
                    json_string_at(object, "metadata.deletionTimestamp"));
}

Pod *pod_new(json_t *object, unsigned max_frequency, int64_t second)
{
    g_autoptr(Pod) pod = g_new0(Pod, 1);
    pod->max_frequency = max_frequency;
    pod->containers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    pod->running = g_ptr_array_new();
    pod->labels =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)labels_free);
    return pod_update(pod, object, second) ? g_steal_pointer(&pod) : NULL;
}

void pod_free(Pod *pod)
{
    if (!pod)
        return;
    json_decref(pod->object);
    g_clear_pointer(&pod->target, pod_target_free);
    g_clear_pointer(&pod->former, pod_target_free);
    g_hash_table_unref(pod->containers);
    g_ptr_array_unref(pod->running);
    g_hash_table_unref(pod->labels);
    g_free(pod);
}

/* `reference` is such as "containerd://ID", or NULL. */
static void learn_container(Pod *pod, const char *reference, const char *name)
{
    const char *slash = reference ? strrchr(reference, '/') : NULL;
    if (!slash)
        return;
    Container *container = g_malloc0(sizeof(Container) + strlen(name) + 1);
    g_stpcpy(container->name, name);
    g_hash_table_insert(pod->containers, g_strdup(slash + 1), container);
}

static gboolean age_container(void *id, void *value, void *now)
{
    Container *container = value;
    int64_t second = *(int64_t *)now;
    if (!container->left_at)
        container->left_at = second;
    return second - container->left_at > CONTAINER_MEMORY_SECONDS;
}

static void read_containers(Pod *pod, int64_t second)
{
    static const char *const lists[] = {"status.initContainerStatuses", "status.containerStatuses",
                                        "status.ephemeralContainerStatuses"};
    g_hash_table_foreach_remove(pod->containers, age_container, &second);
    g_ptr_array_set_size(pod->running, 0);
    for (size_t list = 0; list < G_N_ELEMENTS(lists); list++) {
        size_t index;
        json_t *status;
        json_array_foreach (json_at(pod->object, lists[list]), index, status) {
            const char *name = json_string_at(status, "name");
            if (!name)
                continue;
            learn_container(pod, json_string_at(status, "containerID"), name);
            learn_container(pod, json_string_at(status, "lastState.terminated.containerID"), name);
            if (json_at(status, "state.running"))
                g_ptr_array_add(pod->running, (char *)name);
        }
    }
    g_ptr_array_add(pod->running, NULL);
}

static void replace_target(Pod *pod, PodTarget *target, int64_t second)
{
    g_autoptr(PodTarget) old = pod->target;
    pod->target = target;
    if (!old || !old->capture ||
        (target->capture && g_str_equal(target->capture->id, old->capture->id)))
        return;
    /* This second has begun at the capture's rate, so it is still the capture's. */
    old->capture->end = MIN(old->capture->end, (second + 1) * NS_PER_SECOND);
    g_clear_pointer(&pod->former, pod_target_free);
    pod->former = g_steal_pointer(&old);
}

bool pod_update(Pod *pod, json_t *object, int64_t second)
{
    if (!json_string_at(object, "metadata.uid") || is_false_mirror(object))
        return false;
    PodTarget *target = pod_target_from_pod(object, pod->max_frequency);
    if (!target)
        return false;

    replace_target(pod, target, second);
    json_incref(object);
    json_decref(pod->object);
    pod->object = object;
    g_hash_table_remove_all(pod->labels);
    read_containers(pod, second);
    return true;
}

const json_t *pod_object(const Pod *pod)
{
    return pod->object;
}

const PodTarget *pod_settings(const Pod *pod)
{
    return pod->target;
}

const char *pod_cgroup_uid(const Pod *pod)
{
    const char *hash = mirror_hash(pod->object);
    return hash ? hash : json_string_at(pod->object, "metadata.uid");
}

bool pod_is_finished(const Pod *pod)
{
    const char *phase = json_string_at(pod->object, "status.phase");
    return g_strcmp0(phase, "Succeeded") == 0 || g_strcmp0(phase, "Failed") == 0;
}

/* A capture has the whole seconds that begin within it, so its length is kept. */
static bool capture_covers(const PodTarget *target, int64_t second)
{
    int64_t time = second * NS_PER_SECOND;
    return target && target->capture && target->capture->start <= time &&
           time < target->capture->end;
}

const TargetCapture *pod_capture_at(const Pod *pod, int64_t second)
{
    if (capture_covers(pod->target, second))
        return pod->target->capture;
    return capture_covers(pod->former, second) ? pod->former->capture : NULL;
}

static unsigned rate_of(const TargetSampling *sampling)
{
    return sampling->types[0] ? sampling->frequency : 0;
}

unsigned pod_frequency_at(const Pod *pod, int64_t second)
{
    unsigned base = rate_of(&pod->target->sampling);
    const TargetCapture *capture = pod_capture_at(pod, second);
    if (!capture || !rate_of(&capture->sampling))
        return base;
    /* A pod has one rate, and a capture of some containers must not slow the others'. */
    unsigned wanted = rate_of(&capture->sampling);
    return capture->sampling.containers[0] ? MAX(base, wanted) : wanted;
}

static bool has_waits(const TargetSampling *sampling)
{
    for (char **name = sampling->types; *name; name++)
        if (type_is_sampled(*name) && known_type(*name)->thread_states & THREAD_WAITS)
            return true;
    return false;
}

bool pod_wants_waits_at(const Pod *pod, int64_t second)
{
    const TargetCapture *capture = pod_capture_at(pod, second);
    return has_waits(&pod->target->sampling) || (capture && has_waits(&capture->sampling));
}

const char *pod_container_in(const Pod *pod, const char *group)
{
    char id[CONTAINER_ID_LENGTH + 1];
    if (!cgroup_container_id(group, id))
        return "";
    const Container *container = g_hash_table_lookup(pod->containers, id);
    return container ? container->name : NULL;
}

const char *const *pod_running_containers(const Pod *pod)
{
    return (const char *const *)pod->running->pdata;
}

const Labels *pod_sample_labels(Pod *pod, const char *container, const char *type, int64_t second)
{
    const TargetCapture *capture = pod_capture_at(pod, second);
    if (capture && !target_sampling_covers(&capture->sampling, container, type))
        capture = NULL;
    if (!capture && !target_sampling_covers(&pod->target->sampling, container, type))
        return NULL;

    g_autofree char *key = g_strconcat(container, "/", capture ? capture->id : "", NULL);
    Labels *labels = g_hash_table_lookup(pod->labels, key);
    if (!labels) {
        labels = pod_target_labels(pod->target, pod->object, *container ? container : NULL);
        labels_set(labels, "capture", capture ? capture->id : NULL);
        g_hash_table_insert(pod->labels, g_steal_pointer(&key), labels);
    }
    return labels;
}
