#include "controller/capture.h"

#include "controller/identity.h"
#include "lib/base/time.h"

#define LEAD_TIME (2 * NS_PER_SECOND) /* for the marks to reach the agents */
#define GRACE (5 * NS_PER_SECOND)
#define AGENT_WINDOW (10 * NS_PER_SECOND)
#define STORE_TIME (2 * NS_PER_SECOND)

/* One decision about one capture. */
typedef struct {
    const State *state;
    const Capture *capture;
    int64_t now;
    json_t *status;
    CapturePhase phase;
    const char *reason;
    GString *message;
    bool may_pass; /* the failure may be a moment's lag */
} Step;

G_GNUC_PRINTF(4, 5)
static bool decide(Step *step, CapturePhase phase, const char *reason, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_string_vprintf(step->message, format, arguments);
    va_end(arguments);
    step->phase = phase;
    step->reason = reason;
    return true;
}

static int64_t round_up(int64_t time, int64_t unit)
{
    return (time + unit - 1) / unit * unit;
}

static bool is_cancelled(const Capture *capture)
{
    return json_is_true(json_at(capture->resource.object, "spec.cancel"));
}

static bool asks_for(const State *state, const Capture *capture, const PodInfo *pod)
{
    const Resource *resource = &capture->resource;
    const json_t *target = json_at(resource->object, "spec.target");
    return g_str_equal(pod->namespace, resource->namespace) && !resource->problem &&
           label_selector_matches(resource->selector, pod->labels) &&
           (!target || identity_belongs_to(state, pod, json_string_at(target, "kind"),
                                           json_string_at(target, "name")));
}

static int compare_pods(const void *a, const void *b)
{
    return strcmp((*(const PodInfo *const *)a)->name, (*(const PodInfo *const *)b)->name);
}

/* Each of the functions below returns whether it has decided the step. */
static bool choose_pods(Step *step, GPtrArray *pods)
{
    const Resource *resource = &step->capture->resource;
    const char *why_none = "check the name or the selector, and the namespace";
    const PodInfo *pod;
    for (Each each = state_each(step->state, KIND_POD); each_next(&each, &pod);) {
        if (!asks_for(step->state, step->capture, pod))
            continue;
        if (pod_opts_out(pod))
            why_none = "its pods opt out with " PROFILE_ANNOTATION "=false";
        else if (!pod_has_any_container(pod, resource->sampling.containers))
            why_none = "its pods have none of the containers in spec.containers";
        else if (!pod->running || pod->terminating)
            why_none = "its pods are not running";
        else
            g_ptr_array_add(pods, (void *)pod);
    }
    g_ptr_array_sort(pods, compare_pods);
    if (pods->len > MAX_CAPTURE_PODS)
        return decide(step, CAPTURE_FAILED, "TooManyPods",
                      "%u pods match, and a capture takes at most %d; use a narrower selector",
                      pods->len, MAX_CAPTURE_PODS);
    if (pods->len > 0)
        return false;
    const json_t *target = json_at(resource->object, "spec.target");
    step->may_pass = true;
    return decide(step, CAPTURE_FAILED, "NoPods", "no pod to profile for %s %s in %s: %s",
                  json_string_at(target, "kind") ?: "the",
                  json_string_at(target, "name") ?: "selector", resource->namespace, why_none);
}

static GHashTable *nodes_with_agents(const State *state)
{
    GHashTable *nodes = g_hash_table_new(g_str_hash, g_str_equal);
    const PodInfo *pod;
    for (Each each = state_each(state, KIND_POD); each_next(&each, &pod);)
        if (pod->node && pod->ready && !pod->terminating &&
            g_str_equal(pod->namespace, state->settings.namespace) &&
            g_strcmp0(kube_labels_get(pod->labels, "app.kubernetes.io/component"), "agent") == 0)
            g_hash_table_add(nodes, pod->node);
    return nodes;
}

static bool check_agents(Step *step, const GPtrArray *pods)
{
    g_autoptr(GHashTable) nodes = nodes_with_agents(step->state);
    for (unsigned i = 0; i < pods->len; i++) {
        const PodInfo *pod = pods->pdata[i];
        if (g_hash_table_contains(nodes, pod->node ?: ""))
            continue;
        step->may_pass = true;
        return decide(step, CAPTURE_FAILED, "AgentAbsent",
                      "no Kiln agent is ready on node %s, where pod %s runs; see kubectl -n %s get "
                      "pods -o wide",
                      pod->node ?: "", pod->name, step->state->settings.namespace);
    }
    return false;
}

static bool is_older(const Capture *a, const Capture *b)
{
    const char *path = "metadata.creationTimestamp";
    return (g_strcmp0(json_string_at(a->resource.object, path),
                      json_string_at(b->resource.object, path))
                ?: strcmp(a->resource.name, b->resource.name)) < 0;
}

/* An older capture holds its pods while it is still Pending: its start may be written already. */
static const Capture *holder_of(const State *state, const Capture *capture, const PodInfo *pod)
{
    const Capture *holder = capture_for_pod(state, pod);
    if (holder)
        return holder;
    const Capture *other;
    for (Each each = state_each(state, KIND_CAPTURE); each_next(&each, &other);)
        if (other->phase == CAPTURE_PENDING && is_older(other, holder ?: capture) &&
            asks_for(state, other, pod))
            holder = other;
    return holder;
}

static bool wait_for_turn(Step *step, const GPtrArray *pods)
{
    for (unsigned i = 0; i < pods->len; i++) {
        const PodInfo *pod = pods->pdata[i];
        const Capture *holder = holder_of(step->state, step->capture, pod);
        if (holder)
            return decide(step, CAPTURE_PENDING, "Waiting",
                          "waiting for the capture %s, which has pod %s", holder->resource.name,
                          pod->name);
    }
    return false;
}

static bool announce(Step *step, CapturePhase phase)
{
    g_autofree char *rate = resource_describe_rate(&step->capture->resource, step->state);
    size_t count = json_array_size(json_at(step->status, "pods"));
    bool running = phase == CAPTURE_RUNNING;
    return decide(step, phase, running ? "Started" : "Scheduled", "%s %zu pod%s at %s %s %s",
                  running ? "sampling" : "will sample", count, count == 1 ? "" : "s", rate,
                  running ? "until" : "from",
                  json_string_at(step->status, running ? "endTime" : "startTime"));
}

static bool schedule(Step *step, const GPtrArray *pods)
{
    const Resource *resource = &step->capture->resource;
    int64_t warmup = resource_duration(resource->object, "spec.warmup", 0);
    int64_t duration = resource_duration(resource->object, "spec.duration", 30 * NS_PER_SECOND);
    int64_t start = round_up(step->now + MAX(warmup, LEAD_TIME), NS_PER_SECOND);
    json_t *members = json_array();
    for (unsigned i = 0; i < pods->len; i++) {
        const PodInfo *pod = pods->pdata[i];
        json_array_append_new(members, json_pack("{ss ss ss}", "name", pod->name, "uid", pod->uid,
                                                 "node", pod->node));
    }
    json_object_update_new(
        step->status,
        json_pack("{so si si so so so}", "pods", members, "podCount", pods->len, "frequency",
                  MIN(resource->sampling.frequency, step->state->settings.max_frequency),
                  "startTime", time_to_json(start), "endTime",
                  time_to_json(start + round_up(duration, NS_PER_SECOND)), "selector",
                  json_sprintf("{namespace=\"%s\", capture=\"%s\"}", resource->namespace,
                               step->capture->id)));
    return announce(step, CAPTURE_WARMING_UP);
}

static bool begin(Step *step)
{
    const Resource *resource = &step->capture->resource;
    if (resource->problem)
        return decide(step, CAPTURE_FAILED, "InvalidSpec", "%s", resource->problem);
    if (!state_allows_namespace(step->state, resource->namespace))
        return decide(step, CAPTURE_FAILED, "NamespaceExcluded",
                      "Kiln's administrator excludes the namespace %s", resource->namespace);
    g_autoptr(GPtrArray) pods = g_ptr_array_new();
    return choose_pods(step, pods) || check_agents(step, pods) || wait_for_turn(step, pods) ||
           schedule(step, pods);
}

/* Collects the chosen pods that still run. What becomes of a pod after the end does not matter. */
static bool check_pods(Step *step, GPtrArray *pods)
{
    const Capture *capture = step->capture;
    bool sampling = step->now < capture->end;
    size_t i;
    json_t *member;
    json_array_foreach (json_at(step->status, "pods"), i, member) {
        const char *name = json_string_at(member, "name") ?: "";
        const PodInfo *pod = state_get(step->state, KIND_POD, capture->resource.namespace, name);
        if (!pod || pod->terminating || g_strcmp0(pod->uid, json_string_at(member, "uid")) != 0) {
            if (sampling)
                return decide(step, CAPTURE_FAILED, "PodDeleted", "pod %s was deleted", name);
        } else if (!state_allows_pod(step->state, pod)) {
            if (sampling)
                return decide(step, CAPTURE_FAILED, "OptedOut", "pod %s opted out", name);
        } else if (!pod->finished) {
            g_ptr_array_add(pods, (void *)pod);
        }
    }
    if (pods->len > 0 || !sampling)
        return false;
    if (step->now < capture->start)
        return decide(step, CAPTURE_FAILED, "PodsFinished", "its pods finished during the warm-up");
    json_object_set_new(step->status, "endTime", time_to_json(round_up(step->now, NS_PER_SECOND)));
    return decide(step, CAPTURE_COLLECTING, "PodsFinished", "its pods finished early");
}

static bool check_marks(Step *step, const GPtrArray *pods)
{
    for (unsigned i = 0; i < pods->len && step->now >= step->capture->start; i++) {
        const PodInfo *pod = pods->pdata[i];
        if (strstr(pod_target_annotation(pod) ?: "", step->capture->id))
            continue;
        step->may_pass = true;
        return decide(step, CAPTURE_FAILED, "NotMarked",
                      "the controller could not mark pod %s; see its log", pod->name);
    }
    return false;
}

static bool follow_clock(Step *step)
{
    const Capture *capture = step->capture;
    if (step->now < capture->end)
        return announce(step, step->now < capture->start ? CAPTURE_WARMING_UP : CAPTURE_RUNNING);
    if (step->now < round_up(capture->end, AGENT_WINDOW) + STORE_TIME)
        return decide(step, CAPTURE_COLLECTING, "Collecting", "waiting for the last samples");
    return decide(step, CAPTURE_COMPLETED, "Completed", "see kubectl kiln top '%s' -n %s",
                  json_string_at(step->status, "selector") ?: "", capture->resource.namespace);
}

static bool advance(Step *step)
{
    const Capture *capture = step->capture;
    if (capture->phase == CAPTURE_COLLECTING)
        return step->now >= capture->end && follow_clock(step);
    if (is_cancelled(capture))
        return decide(step, CAPTURE_CANCELLED, "Cancelled", "cancelled by spec.cancel");
    if (capture->phase == CAPTURE_PENDING)
        return begin(step);
    g_autoptr(GPtrArray) pods = g_ptr_array_new();
    /* An agent that was missed before the end still counts, however little time is left. */
    bool agents_matter = step->now < capture->end + GRACE + NS_PER_SECOND;
    return check_pods(step, pods) || (agents_matter && check_agents(step, pods)) ||
           check_marks(step, pods) || follow_clock(step);
}

json_t *capture_status(const State *state, const Capture *capture, int64_t now,
                       int64_t *troubled_since)
{
    const Resource *resource = &capture->resource;
    json_t *status = json_deep_copy(resource->status) ?: json_object();
    g_autoptr(GString) message = g_string_new("");
    Step step = {state, capture, now, status, .message = message};
    if (!advance(&step))
        return status;

    *troubled_since = step.may_pass ? *troubled_since ?: now : 0;
    if (step.may_pass && now - *troubled_since < GRACE)
        step.phase = capture->phase;

    json_object_update_new(status,
                           json_pack("{sI ss ss so}", "observedGeneration", resource->generation,
                                     "phase", capture_phase_name(step.phase), "reason", step.reason,
                                     "message", json_text(message->str)));
    if (step.phase >= CAPTURE_COMPLETED)
        json_object_set_new(status, "completionTime", time_to_json(now));
    json_object_del(status, "conditions");
    resource_add_condition(resource, status, "Complete", step.phase == CAPTURE_COMPLETED,
                           step.reason, message->str, now);
    resource_add_condition(resource, status, "Failed", step.phase == CAPTURE_FAILED, step.reason,
                           message->str, now);
    return status;
}
