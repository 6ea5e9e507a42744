#include "controller/controller.h"

#include <glib-unix.h>

#include "controller/capture.h"
#include "controller/kinds.h"
#include "controller/leader.h"
#include "controller/planner.h"
#include "controller/policy.h"
#include "controller/report.h"
#include "lib/base/time.h"
#include "lib/kube/watcher.h"

#define TICK_MS 250
#define TICKS_PER_POLICY_STATUS 4
/* Helm creates the roles and the CRDs a moment before the API server honours them. */
#define STARTUP_GRACE_SECONDS 6

typedef struct {
    Controller *controller;
    Kind kind;
    KubeWatcher *watcher;
} Watch;

struct Controller {
    State state;
    Watch watches[KIND_COUNT];
    Planner *planner;
    WriteQueue *queue;
    Leader *leader;
    GMainLoop *loop;
    GError *failure;
    gint64 started_at;
    guint64 ticks;
    bool started; /* everything has worked once */
    bool leading;
    bool counts_changed; /* those in the policies' statuses may have */

    GMutex lock;
    Report report; /* under the lock */
};

/* The queue's keys are an object's key after one character for its kind. */
static void enqueue(Controller *controller, Kind kind, const char *key, Lane lane)
{
    g_autofree char *tagged = g_strdup_printf("%c%s", '0' + kind, key);
    write_queue_add(controller->queue, tagged, lane);
}

static bool plan(const char *tagged, Write *write, void *data)
{
    Controller *controller = data;
    return planner_plan(controller->planner, tagged[0] - '0', tagged + 1, time_now(), write);
}

static void enqueue_all(Controller *controller, Kind kind, Lane lane)
{
    const void *item;
    for (Each each = state_each(&controller->state, kind); each_next(&each, &item);)
        enqueue(controller, kind, each.key, lane);
}

/* Queues the pods whose string at `offset` is `value`. */
static void enqueue_pods_with(Controller *controller, size_t offset, const char *value, Lane lane)
{
    const PodInfo *pod;
    for (Each each = state_each(&controller->state, KIND_POD); each_next(&each, &pod);)
        if (g_strcmp0(G_STRUCT_MEMBER(const char *, pod, offset), value) == 0)
            enqueue(controller, KIND_POD, each.key, lane);
}

static void enqueue_namespace(Controller *controller, const char *namespace)
{
    enqueue_pods_with(controller, offsetof(PodInfo, namespace), namespace, LANE_BULK);
}

static void on_owner(Controller *controller, const OwnerInfo *before, const OwnerInfo *after)
{
    /* A deleted owner's pods are about to go too; and most changes are to an owner's status. */
    if (after && (!before || g_strcmp0(before->uid, after->uid) != 0 ||
                  g_strcmp0(before->revision, after->revision) != 0 ||
                  g_strcmp0(before->owner.uid, after->owner.uid) != 0))
        enqueue_pods_with(controller, offsetof(PodInfo, owner.uid), after->uid, LANE_URGENT);
}

static void on_policy(Controller *controller, const char *key, const Policy *before,
                      const Policy *after)
{
    if (before && after &&
        json_equal(json_at(before->resource.object, "spec"),
                   json_at(after->resource.object, "spec")))
        return;
    enqueue(controller, KIND_POLICY, key, LANE_URGENT);
    if ((before && before->namespace_selector) || (after && after->namespace_selector))
        enqueue_all(controller, KIND_POD, LANE_BULK);
    else
        enqueue_namespace(controller, (before ?: after)->resource.namespace);
}

static void enqueue_captured_pods(Controller *controller, const Capture *capture)
{
    size_t i;
    json_t *member;
    json_array_foreach (capture ? json_at(capture->resource.status, "pods") : NULL, i, member) {
        g_autofree char *key =
            g_strconcat(capture->resource.namespace, "/", json_string_at(member, "name"), NULL);
        enqueue(controller, KIND_POD, key, LANE_URGENT);
    }
}

static void on_change(const char *key, const void *before, const void *after, void *data)
{
    const Watch *watch = data;
    Controller *controller = watch->controller;
    if (watch->kind == KIND_SERVICE)
        state_index_service(&controller->state, before, after);
    if (!controller->leading)
        return;
    switch (watch->kind) {
    case KIND_POD:
        planner_observe_pod(controller->planner, key, before, after);
        enqueue(controller, KIND_POD, key, before && after ? LANE_BULK : LANE_URGENT);
        controller->counts_changed = true;
        break;
    case KIND_SERVICE:
        enqueue_namespace(controller, ((const ServiceInfo *)(before ?: after))->namespace);
        break;
    case KIND_NAMESPACE:
        enqueue_namespace(controller, key);
        controller->counts_changed = true;
        break;
    case KIND_NODE:
        if (after && g_strcmp0(before, after) != 0)
            enqueue_pods_with(controller, offsetof(PodInfo, node), key, LANE_BULK);
        break;
    case KIND_POLICY:
        on_policy(controller, key, before, after);
        controller->counts_changed = true;
        break;
    case KIND_CAPTURE:
        enqueue(controller, KIND_CAPTURE, key, LANE_URGENT);
        enqueue_captured_pods(controller, before);
        enqueue_captured_pods(controller, after);
        break;
    default:
        on_owner(controller, before, after);
    }
}

/* Whether the copy of the cluster is whole and being kept up. */
static bool check_watches(const Controller *controller, GError **error)
{
    const char *unlisted = NULL;
    for (Kind kind = 0; kind < KIND_COUNT; kind++) {
        const KubeWatcher *watcher = controller->watches[kind].watcher;
        const GError *cause = kube_watcher_error(watcher);
        const char *resource = kind_info(kind)->resource;
        if (cause)
            return fail_with(error, cause->code, "cannot watch %s: %s%s", resource, cause->message,
                             cause->code == KILN_ERROR_NOT_FOUND
                                 ? "; install Kiln's CRDs with kubectl apply -f charts/kiln/crds"
                                 : "");
        if (!kube_watcher_synced(watcher))
            unlisted = resource;
    }
    return !unlisted || fail_with(error, KILN_ERROR_UNAVAILABLE, "still listing %s", unlisted);
}

static void set_leading(Controller *controller, bool leading)
{
    if (leading == controller->leading)
        return;
    g_message(leading ? "leading" : "standing by");
    controller->leading = leading;
    controller->counts_changed = true;
    write_queue_set_paused(controller->queue, !leading);
    if (leading)
        enqueue_all(controller, KIND_POD, LANE_BULK);
}

static void enqueue_timed_work(Controller *controller)
{
    int64_t now = time_now();
    const Capture *capture;
    for (Each each = state_each(&controller->state, KIND_CAPTURE); each_next(&each, &capture);)
        if (!capture_has_ended(capture) || now >= capture->expiry)
            enqueue(controller, KIND_CAPTURE, each.key, LANE_URGENT);
    if (controller->counts_changed && controller->ticks % TICKS_PER_POLICY_STATUS == 0) {
        controller->counts_changed = false;
        enqueue_all(controller, KIND_POLICY, LANE_URGENT);
    }
}

static void publish_report(Controller *controller, const GError *problem)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&controller->lock);
    Report *report = &controller->report;
    g_free(report->problem);
    report->problem = problem ? g_strdup(problem->message) : NULL;
    report->leading = controller->leading;
    report->writes = write_queue_stats(controller->queue);
    report->corrections = planner_corrections(controller->planner);
    report_count_objects(report, &controller->state);
}

static gboolean on_tick(void *data)
{
    Controller *controller = data;
    controller->ticks++;
    g_autoptr(GError) problem = NULL;
    bool current = check_watches(controller, &problem);
    gint64 age = (g_get_monotonic_time() - controller->started_at) / G_USEC_PER_SEC;
    bool past_grace = age >= STARTUP_GRACE_SECONDS;
    if (current && leader_check(controller->leader, &problem))
        controller->started = true;
    if (problem && past_grace && !controller->started && problem->code != KILN_ERROR_UNAVAILABLE) {
        controller->failure = g_steal_pointer(&problem);
        g_main_loop_quit(controller->loop);
        return G_SOURCE_CONTINUE;
    }
    /* With part of its copy out of date, it would undo marks that are right. */
    set_leading(controller, current && leader_is_leading(controller->leader));
    if (controller->leading)
        enqueue_timed_work(controller);
    publish_report(controller, problem);
    return G_SOURCE_CONTINUE;
}

static void start_watch(Controller *controller, KubeClient *client, Kind kind)
{
    const KindInfo *info = kind_info(kind);
    g_autofree char *path = kube_path(info->api_version, NULL, info->resource, NULL);
    Watch *watch = &controller->watches[kind];
    KubeWatcherOptions options = {
        .query = {.path = path, .metadata_only = info->metadata_only},
        .trim = info->from_json,
        .free_item = info->free_item,
        .on_change = on_change,
        .data = watch,
    };
    *watch = (Watch){controller, kind, kube_watcher_new(client, &options)};
    controller->state.objects[kind] = kube_watcher_items(watch->watcher);
}

Controller *controller_new(KubeClient *client, const Settings *settings, unsigned writes_per_second)
{
    Controller *controller = g_new0(Controller, 1);
    state_init(&controller->state, settings);
    for (Kind kind = 0; kind < KIND_COUNT; kind++)
        start_watch(controller, client, kind);
    controller->planner = planner_new(&controller->state);
    controller->queue = write_queue_new(client, writes_per_second, plan, controller);
    controller->leader = leader_new(client, settings->namespace);
    controller->loop = g_main_loop_new(NULL, false);
    controller->started_at = g_get_monotonic_time();
    controller->report.problem = g_strdup("starting");
    g_mutex_init(&controller->lock);
    return controller;
}

void controller_free(Controller *controller)
{
    if (!controller)
        return;
    write_queue_free(controller->queue);
    leader_free(controller->leader);
    planner_free(controller->planner);
    for (Kind kind = 0; kind < KIND_COUNT; kind++)
        kube_watcher_free(controller->watches[kind].watcher);
    state_clear(&controller->state);
    g_main_loop_unref(controller->loop);
    g_mutex_clear(&controller->lock);
    g_free(controller->report.problem);
    g_free(controller);
}

static gboolean on_signal(void *loop)
{
    g_main_loop_quit(loop);
    return G_SOURCE_CONTINUE;
}

bool controller_run(Controller *controller, GError **error)
{
    guint sources[] = {
        g_timeout_add(TICK_MS, on_tick, controller),
        g_unix_signal_add(SIGINT, on_signal, controller->loop),
        g_unix_signal_add(SIGTERM, on_signal, controller->loop),
    };
    g_main_loop_run(controller->loop);
    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++)
        g_source_remove(sources[i]);
    if (!controller->failure)
        return true;
    g_propagate_error(error, g_steal_pointer(&controller->failure));
    return false;
}

bool controller_is_ready(void *data, GError **error)
{
    Controller *controller = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&controller->lock);
    const char *problem = controller->report.problem;
    return !problem || fail_with(error, KILN_ERROR_UNAVAILABLE, "%s", problem);
}

void controller_write_metrics(void *data, GString *out)
{
    Controller *controller = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&controller->lock);
    report_write_metrics(&controller->report, out);
}
