#include "controller/objects.h"

#include "lib/kube/target.h"

static char *copy_at(const json_t *object, const char *path)
{
    return g_strdup(json_string_at(object, path));
}

static char *copy_from_map(const json_t *object, const char *map, const char *key)
{
    return g_strdup(json_string_value(json_object_get(json_at(object, map), key)));
}

static OwnerRef owner_ref_from_json(const json_t *object)
{
    size_t i;
    json_t *owner;
    json_array_foreach (json_at(object, "metadata.ownerReferences"), i, owner) {
        /* A node owns a static pod's mirror, but is not its workload. */
        const char *kind = json_string_at(owner, "kind");
        if (json_is_true(json_at(owner, "controller")) && kind && !g_str_equal(kind, "Node"))
            return (OwnerRef){g_strdup(kind), copy_at(owner, "name"), copy_at(owner, "uid")};
    }
    return (OwnerRef){0};
}

static void owner_ref_clear(OwnerRef *owner)
{
    g_free(owner->kind);
    g_free(owner->name);
    g_free(owner->uid);
}

static void read_containers(PodInfo *pod, const json_t *object)
{
    const char *const lists[] = {"spec.containers", "spec.initContainers",
                                 "spec.ephemeralContainers"};
    g_autoptr(json_t) specs = json_array();
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        json_array_extend(specs, json_at(object, lists[i]));
    pod->containers = g_new0(char *, json_array_size(specs) + 1);

    size_t i, p;
    json_t *spec, *port;
    json_array_foreach (specs, i, spec) {
        pod->containers[i] = g_strdup(json_string_at(spec, "name") ?: "");
        json_array_foreach (json_at(spec, "ports"), p, port) {
            pod->ports = g_renew(PodPort, pod->ports, pod->port_count + 1);
            pod->ports[pod->port_count++] =
                (PodPort){copy_at(port, "name"), json_integer_value(json_at(port, "containerPort")),
                          pod->containers[i]};
        }
    }
}

static void read_status(PodInfo *pod, const json_t *object)
{
    const char *phase = json_string_at(object, "status.phase") ?: "";
    pod->running = g_str_equal(phase, "Running");
    pod->finished = g_str_equal(phase, "Succeeded") || g_str_equal(phase, "Failed");
    pod->terminating = json_string_at(object, "metadata.deletionTimestamp");
    const json_t *ready = json_find(json_at(object, "status.conditions"), "type", "Ready");
    pod->ready = g_strcmp0(json_string_at(ready, "status"), "True") == 0;
}

static char **kiln_annotations(const json_t *object)
{
    g_autoptr(json_t) kept = json_object();
    const char *key;
    json_t *value;
    json_object_foreach (json_at(object, "metadata.annotations"), key, value)
        if (g_str_has_prefix(key, "kiln.dev/"))
            json_object_set(kept, key, value);
    return kube_labels_from_json(kept);
}

void *pod_info_from_json(json_t *object)
{
    g_autoptr(json_t) labels = json_copy(json_at(object, "metadata.labels"));
    json_object_del(labels, TARGET_LABEL);
    PodInfo *pod = g_new0(PodInfo, 1);
    pod->namespace = g_strdup(json_string_at(object, "metadata.namespace") ?: "");
    pod->name = copy_at(object, "metadata.name");
    pod->uid = copy_at(object, "metadata.uid");
    pod->node = copy_at(object, "spec.nodeName");
    pod->host_network = json_is_true(json_at(object, "spec.hostNetwork"));
    pod->labels = kube_labels_from_json(labels);
    pod->annotations = kiln_annotations(object);
    pod->target_label = copy_from_map(object, "metadata.labels", TARGET_LABEL);
    pod->owner = owner_ref_from_json(object);
    read_containers(pod, object);
    read_status(pod, object);
    return pod;
}

void pod_info_free(void *item)
{
    PodInfo *pod = item;
    g_free(pod->namespace);
    g_free(pod->name);
    g_free(pod->uid);
    g_free(pod->node);
    g_free(pod->labels);
    g_free(pod->annotations);
    g_free(pod->target_label);
    owner_ref_clear(&pod->owner);
    g_strfreev(pod->containers);
    for (unsigned i = 0; i < pod->port_count; i++)
        g_free(pod->ports[i].name);
    g_free(pod->ports);
    g_free(pod);
}

bool pod_opts_out(const PodInfo *pod)
{
    const char *value = kube_labels_get(pod->annotations, PROFILE_ANNOTATION);
    return value && pod_target_opts_out(value);
}

bool pod_has_any_container(const PodInfo *pod, char *const *names)
{
    for (char *const *name = names; *name; name++)
        if (g_strv_contains((const char *const *)pod->containers, *name))
            return true;
    return !*names;
}

const char *pod_target_annotation(const PodInfo *pod)
{
    return kube_labels_get(pod->annotations, TARGET_ANNOTATION);
}

void *service_info_from_json(json_t *object)
{
    const json_t *selector = json_at(object, "spec.selector");
    if (!json_object_size(selector) ||
        g_strcmp0(json_string_at(object, "spec.type"), "ExternalName") == 0)
        return NULL;
    ServiceInfo *service = g_new0(ServiceInfo, 1);
    service->namespace = g_strdup(json_string_at(object, "metadata.namespace") ?: "");
    service->name = copy_at(object, "metadata.name");
    service->selector = label_selector_from_map(selector);
    return service;
}

void service_info_free(void *item)
{
    ServiceInfo *service = item;
    g_free(service->namespace);
    g_free(service->name);
    label_selector_free(service->selector);
    g_free(service);
}

void *owner_info_from_json(json_t *object)
{
    OwnerInfo *info = g_new0(OwnerInfo, 1);
    info->uid = copy_at(object, "metadata.uid");
    info->revision =
        copy_from_map(object, "metadata.annotations", "deployment.kubernetes.io/revision");
    info->owner = owner_ref_from_json(object);
    return info;
}

void owner_info_free(void *item)
{
    OwnerInfo *info = item;
    g_free(info->uid);
    g_free(info->revision);
    owner_ref_clear(&info->owner);
    g_free(info);
}

void *node_zone_from_json(json_t *object)
{
    return copy_from_map(object, "metadata.labels", "topology.kubernetes.io/zone");
}

void *namespace_labels_from_json(json_t *object)
{
    return kube_labels_from_json(json_at(object, "metadata.labels"));
}

char **strings_from_json(const json_t *array)
{
    char **strings = g_new0(char *, json_array_size(array) + 1);
    for (size_t i = 0; i < json_array_size(array); i++)
        strings[i] = g_strdup(json_string_value(json_array_get(array, i)) ?: "");
    return strings;
}
