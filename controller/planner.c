#include "controller/planner.h"

#include "controller/capture.h"
#include "controller/kinds.h"
#include "controller/marks.h"
#include "controller/policy.h"

#define CORRECTION                                                                                 \
    "undid a change to " TARGET_LABEL ", which only Kiln sets; use a ProfilingPolicy, or the "     \
    "annotation " PROFILE_ANNOTATION "=false"

struct Planner {
    const State *state;
    GHashTable *tampered; /* the keys of pods */
    GHashTable *troubles; /* a capture's key to its `troubled_since` */
    guint64 corrections;
};

Planner *planner_new(const State *state)
{
    Planner *planner = g_new0(Planner, 1);
    planner->state = state;
    planner->tampered = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    planner->troubles = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return planner;
}

void planner_free(Planner *planner)
{
    g_hash_table_unref(planner->tampered);
    g_hash_table_unref(planner->troubles);
    g_free(planner);
}

static json_t *event_about(json_t *object, bool warning, const char *reason, const char *message,
                           int64_t now)
{
    g_autofree char *name =
        g_strdup_printf("kiln.%" G_GINT64_MODIFIER "x.%08x", now, g_random_int());
    return json_pack("{s{ss ss} so ss ss ss s{ss} so so si}", "metadata", "name", name, "namespace",
                     json_string_at(object, "namespace"), "involvedObject", object, "type",
                     warning ? "Warning" : "Normal", "reason", reason, "message", message, "source",
                     "component", "kiln-controller", "firstTimestamp", time_to_json(now),
                     "lastTimestamp", time_to_json(now), "count", 1);
}

static json_t *reference(const char *api_version, const char *kind, const char *namespace,
                         const char *name, const char *uid)
{
    return json_pack("{ss ss ss ss ss*}", "apiVersion", api_version, "kind", kind, "namespace",
                     namespace, "name", name, "uid", uid);
}

/* Reports a condition, or a capture's status: either has a reason and a message. */
static json_t *resource_event(const Resource *resource, const char *kind, bool warning,
                              const json_t *report, int64_t now)
{
    const char *uid = json_string_at(resource->object, "metadata.uid");
    return event_about(reference(KILN_API_VERSION, kind, resource->namespace, resource->name, uid),
                       warning, json_string_at(report, "reason"), json_string_at(report, "message"),
                       now);
}

static char *path_of(Kind kind, const char *namespace, const char *name)
{
    return kube_path(kind_info(kind)->api_version, namespace, kind_info(kind)->resource, name);
}

/* The resourceVersion makes the server refuse a status that was decided from an old copy. */
static bool plan_status(Kind kind, const Resource *resource, json_t *status, Write *write)
{
    if (json_equal(status, resource->status))
        return false;
    g_autofree char *path = path_of(kind, resource->namespace, resource->name);
    write->method = "PATCH";
    write->path = g_strconcat(path, "/status", NULL);
    write->body =
        json_pack("{s{sO*} sO}", "metadata", "resourceVersion",
                  json_at(resource->object, "metadata.resourceVersion"), "status", status);
    return true;
}

static json_t *pod_event(const PodInfo *pod, const char *reason, const char *message, int64_t now)
{
    return event_about(reference("v1", "Pod", pod->namespace, pod->name, pod->uid), true, reason,
                       message, now);
}

static json_t *new_warning_event(const PodInfo *pod, const char *annotation, int64_t now)
{
    g_autoptr(PodTarget) before = pod_target_parse(pod_target_annotation(pod), 1);
    g_autoptr(PodTarget) after = pod_target_parse(annotation, 1);
    if (!after || !after->warning || (before && g_strcmp0(before->warning, after->warning) == 0))
        return NULL;
    return pod_event(pod, "InvalidAnnotation", after->warning, now);
}

static bool plan_pod(Planner *planner, const char *key, const PodInfo *pod, int64_t now,
                     Write *write)
{
    bool tampered = g_hash_table_remove(planner->tampered, key);
    if (!pod)
        return false;
    g_autofree char *annotation = marks_desired(planner->state, pod);
    const Settings *settings = &planner->state->settings;
    if (marks_match(settings, pod, annotation) || (annotation && pod->finished))
        return false;
    *write = (Write){"PATCH", path_of(KIND_POD, pod->namespace, pod->name),
                     marks_patch(settings, pod->uid, annotation)};
    planner->corrections += tampered;
    write->event = tampered ? pod_event(pod, "MarksCorrected", CORRECTION, now)
                            : new_warning_event(pod, annotation, now);
    return true;
}

static bool same_at(const json_t *a, const json_t *b, const char *path)
{
    return json_equal(json_at(a, path), json_at(b, path));
}

static bool plan_policy(Planner *planner, const Policy *policy, int64_t now, Write *write)
{
    const Resource *resource = &policy->resource;
    g_autoptr(json_t) status = policy_status(planner->state, policy, now);
    if (!plan_status(KIND_POLICY, resource, status, write))
        return false;
    const json_t *ready = status_condition(status, "Ready");
    const json_t *overridden = status_condition(status, "Overridden");
    if (!json_equal(ready, status_condition(resource->status, "Ready"))) {
        bool warning = !g_str_equal(json_string_at(ready, "reason"), "Applied");
        write->event = resource_event(resource, "ProfilingPolicy", warning, ready, now);
    } else if (!same_at(overridden, status_condition(resource->status, "Overridden"), "status")) {
        write->event = resource_event(resource, "ProfilingPolicy", false, overridden, now);
    }
    return true;
}

static bool plan_expiry(const Capture *capture, int64_t now, Write *write)
{
    const Resource *resource = &capture->resource;
    if (now < capture->expiry || json_at(resource->object, "metadata.deletionTimestamp"))
        return false;
    *write = (Write){
        "DELETE", path_of(KIND_CAPTURE, resource->namespace, resource->name),
        json_pack("{s{sO*}}", "preconditions", "uid", json_at(resource->object, "metadata.uid"))};
    return true;
}

static bool plan_capture(Planner *planner, const char *key, const Capture *capture, int64_t now,
                         Write *write)
{
    const int64_t *remembered = g_hash_table_lookup(planner->troubles, key);
    int64_t troubled_since = remembered && capture && capture->resource.status ? *remembered : 0;
    g_hash_table_remove(planner->troubles, key);
    if (!capture || capture_has_ended(capture))
        return capture && plan_expiry(capture, now, write);

    const Resource *resource = &capture->resource;
    g_autoptr(json_t) status = capture_status(planner->state, capture, now, &troubled_since);
    if (troubled_since)
        g_hash_table_insert(planner->troubles, g_strdup(key),
                            g_memdup2(&troubled_since, sizeof troubled_since));
    if (!plan_status(KIND_CAPTURE, resource, status, write))
        return false;
    const char *phase = json_string_at(status, "phase");
    if (!g_str_equal(phase, capture_phase_name(capture->phase))) {
        bool failed = g_str_equal(phase, capture_phase_name(CAPTURE_FAILED));
        write->event = resource_event(resource, "ProfileCapture", failed, status, now);
    }
    return true;
}

bool planner_plan(Planner *planner, Kind kind, const char *key, int64_t now, Write *write)
{
    const void *item = state_get(planner->state, kind, NULL, key);
    if (kind == KIND_POD)
        return plan_pod(planner, key, item, now, write);
    if (kind == KIND_CAPTURE)
        return plan_capture(planner, key, item, now, write);
    return item && plan_policy(planner, item, now, write);
}

void planner_observe_pod(Planner *planner, const char *key, const PodInfo *before,
                         const PodInfo *after)
{
    if (!before || !after || g_strcmp0(before->uid, after->uid) != 0 ||
        (g_strcmp0(before->target_label, after->target_label) == 0 &&
         g_strcmp0(pod_target_annotation(before), pod_target_annotation(after)) == 0))
        return;
    g_autofree char *annotation = marks_desired(planner->state, after);
    if (marks_match(&planner->state->settings, before, annotation))
        g_hash_table_add(planner->tampered, g_strdup(key));
}

guint64 planner_corrections(const Planner *planner)
{
    return planner->corrections;
}
