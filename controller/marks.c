#include "controller/marks.h"

#include "controller/capture.h"
#include "controller/identity.h"
#include "controller/policy.h"
#include "controller/scrapes.h"

/* Goes through the agents' parser, so that what is written is what they will accept. */
static PodTarget *settings_for(const State *state, const PodInfo *pod, const Policy *policy)
{
    const json_t *spec = policy ? json_at(policy->resource.object, "spec") : NULL;
    json_t *labels = json_object();
    g_autoptr(GError) mistake = NULL;
    json_t *scrapes = scrapes_for_pod(pod, json_at(spec, "scrape"), &mistake);
    g_autoptr(json_t) settings = json_pack("{so so ss*}", "labels", labels, "scrape", scrapes,
                                           "warning", mistake ? mistake->message : NULL);
    size_t i;
    json_t *item;
    json_array_foreach (json_at(spec, "podLabels"), i, item) {
        const char *key = json_string_value(item) ?: "";
        json_object_set_new(labels, key, json_string(kube_labels_get(pod->labels, key)));
    }
    const char *const sampling[] = {"frequency", "types", "containers"};
    for (i = 0; i < G_N_ELEMENTS(sampling); i++)
        json_object_set(settings, sampling[i], json_at(spec, sampling[i]));
    if (policy)
        json_object_set_new(
            settings, "policy",
            json_sprintf("%s/%s", policy->resource.namespace, policy->resource.name));
    else
        json_object_set_new(settings, "types", json_array());
    return pod_target_from_json(settings, state->settings.max_frequency);
}

char *marks_desired(const State *state, const PodInfo *pod)
{
    if (!state_allows_pod(state, pod))
        return NULL;
    g_autoptr(PodTarget) target = settings_for(state, pod, policy_for_pod(state, pod));
    const Capture *capture = capture_for_pod(state, pod);
    if (capture) {
        target->capture = g_new(TargetCapture, 1);
        *target->capture = (TargetCapture){g_strdup(capture->id), capture->start, capture->end,
                                           resource_sampling(&capture->resource, state)};
    }
    if (!*target->sampling.types && !target->scrape_count && !target->warning && !capture)
        return NULL;
    identity_resolve(state, pod, target);
    return pod_target_encode(target);
}

bool marks_match(const Settings *settings, const PodInfo *pod, const char *annotation)
{
    return (settings->no_label || g_strcmp0(pod->target_label, annotation ? "true" : NULL) == 0) &&
           g_strcmp0(pod_target_annotation(pod), annotation) == 0;
}

json_t *marks_patch(const Settings *settings, const char *uid, const char *annotation)
{
    json_t *labels =
        settings->no_label ? NULL : json_pack("{ss?}", TARGET_LABEL, annotation ? "true" : NULL);
    return json_pack("{s{ss* so* s{ss?}}}", "metadata", "uid", uid, "labels", labels, "annotations",
                     TARGET_ANNOTATION, annotation);
}
