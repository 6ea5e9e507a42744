#include "lib/kube/target.h"

static const char *container_image(const json_t *pod, const char *container)
{
    const char *const lists[] = {"spec.containers", "spec.initContainers",
                                 "spec.ephemeralContainers"};
    for (size_t list = 0; container && list < G_N_ELEMENTS(lists); list++) {
        const json_t *spec = json_find(json_at(pod, lists[list]), "name", container);
        if (spec)
            return json_string_at(spec, "image");
    }
    return NULL;
}

/* The tag, else the digest, of [registry[:port]/]name[:tag][@digest]. */
static char *image_version(const char *image)
{
    const char *name = strrchr(image, '/') ?: image;
    const char *mark = name + strcspn(name, ":@");
    return *mark ? g_strndup(mark + 1, strcspn(mark + 1, "@")) : NULL;
}

/* The digest that an image with neither tag nor digest was resolved to. */
static const char *running_digest(const json_t *pod, const char *container)
{
    const json_t *status = json_find(json_at(pod, "status.containerStatuses"), "name", container);
    return strstr(json_string_at(status, "imageID") ?: "", "sha256:");
}

static void set_bounded(Labels *labels, const char *name, const char *value)
{
    if (value && strlen(value) <= MAX_LABEL_VALUE_BYTES)
        labels_set(labels, name, value);
}

Labels *pod_target_labels(const PodTarget *target, const json_t *pod, const char *container)
{
    const char *name = json_string_at(pod, "metadata.name");
    Labels *labels = labels_copy(target->labels);
    set_bounded(labels, "service", target->service ?: name);
    set_bounded(labels, "services", target->services);
    set_bounded(labels, "workload", target->workload);
    set_bounded(labels, "workload_kind", target->workload_kind);
    set_bounded(labels, "job", target->job);
    set_bounded(labels, "revision", target->revision);
    set_bounded(labels, "zone", target->zone);
    set_bounded(labels, "cluster", target->cluster);

    const char *image = container_image(pod, container);
    g_autofree char *tag = image ? image_version(image) : NULL;
    const char *declared = json_string_value(
        json_object_get(json_at(pod, "metadata.labels"), "app.kubernetes.io/version"));
    set_bounded(labels, "namespace", json_string_at(pod, "metadata.namespace"));
    set_bounded(labels, "pod", name);
    set_bounded(labels, "container", container);
    set_bounded(labels, "node", json_string_at(pod, "spec.nodeName"));
    set_bounded(labels, "image", image);
    set_bounded(labels, "version",
                declared && *declared ? declared : tag ?: running_digest(pod, container));
    return labels;
}
