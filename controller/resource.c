#include "controller/resource.h"

#include "lib/base/time.h"
#include "lib/profile/types.h"

void resource_init(Resource *resource, json_t *object, unsigned default_frequency)
{
    json_object_del(json_at(object, "metadata"), "managedFields");
    json_object_del(json_at(object, "metadata"), "annotations");
    const json_t *types = json_at(object, "spec.types");
    g_autoptr(GError) error = NULL;
    *resource = (Resource){
        .object = json_incref(object),
        .namespace = json_string_at(object, "metadata.namespace") ?: "",
        .name = json_string_at(object, "metadata.name"),
        .status = json_at(object, "status"),
        .generation = json_integer_value(json_at(object, "metadata.generation")),
        .selector = label_selector_from_json(json_at(object, "spec.selector"), &error),
        .sampling.frequency =
            json_integer_value(json_at(object, "spec.frequency")) ?: default_frequency,
        .sampling.types =
            types ? strings_from_json(types) : g_strsplit(PROFILE_TYPE_CPU.name, ",", -1),
        .sampling.containers = strings_from_json(json_at(object, "spec.containers")),
    };
    if (error)
        resource->problem = g_strconcat("spec.selector: ", error->message, NULL);
}

void resource_clear(Resource *resource)
{
    json_decref(resource->object);
    label_selector_free(resource->selector);
    g_free(resource->problem);
    g_strfreev(resource->sampling.types);
    g_strfreev(resource->sampling.containers);
}

bool resource_matches(const Resource *resource, const PodInfo *pod)
{
    return !resource->problem && label_selector_matches(resource->selector, pod->labels) &&
           pod_has_any_container(pod, resource->sampling.containers);
}

TargetSampling resource_sampling(const Resource *resource, const State *state)
{
    return (TargetSampling){
        .frequency = MIN(resource->sampling.frequency, state->settings.max_frequency),
        .types = g_strdupv(resource->sampling.types),
        .containers = g_strdupv(resource->sampling.containers),
    };
}

char *resource_describe_rate(const Resource *resource, const State *state)
{
    unsigned asked = resource->sampling.frequency;
    unsigned cap = state->settings.max_frequency;
    return asked > cap
               ? g_strdup_printf("%u Hz (%u Hz is above the administrator's cap)", cap, asked)
               : g_strdup_printf("%u Hz", asked);
}

int64_t resource_duration(const json_t *spec, const char *path, int64_t fallback)
{
    int64_t duration = 0;
    return duration_parse(json_string_at(spec, path) ?: "", &duration, NULL) ? duration : fallback;
}

const json_t *status_condition(const json_t *status, const char *type)
{
    return json_find(json_at(status, "conditions"), "type", type);
}

void resource_add_condition(const Resource *resource, json_t *status, const char *type, bool holds,
                            const char *reason, const char *message, int64_t now)
{
    const char *value = holds ? "True" : "False";
    const json_t *old = status_condition(resource->status, type);
    json_t *since = g_strcmp0(json_string_at(old, "status"), value) == 0
                        ? json_incref(json_at(old, "lastTransitionTime"))
                        : NULL;
    if (!json_at(status, "conditions"))
        json_object_set_new(status, "conditions", json_array());
    json_array_append_new(json_at(status, "conditions"),
                          json_pack("{ss ss ss so sI so}", "type", type, "status", value, "reason",
                                    reason, "message", json_text(message), "observedGeneration",
                                    resource->generation, "lastTransitionTime",
                                    since ?: time_to_json(now)));
}

json_t *time_to_json(int64_t time)
{
    g_autofree char *text = time_format(time / NS_PER_SECOND * NS_PER_SECOND);
    return json_string(text);
}
