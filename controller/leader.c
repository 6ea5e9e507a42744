#include "controller/leader.h"

#include <stdatomic.h>

#define LEASE_NAME "kiln-controller"
#define LEASE_SECONDS 14
#define LEAD_SECONDS 10 /* after the last renewal */
#define RENEW_MS 3000
#define POLL_MS 1000
#define REQUEST_TIMEOUT_MS 4000

struct Leader {
    KubeClient *client;
    char *collection;
    char *path;
    char *identity;
    Cancel *cancel;
    GThread *thread;
    _Atomic gint64 leads_until;
    GMutex lock;
    bool tried; /* these two under the lock */
    GError *error;

    json_t *lease; /* as last seen */
    gint64 changed_at;
};

static json_t *micro_time(void)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *text = g_date_time_format(now, "%Y-%m-%dT%H:%M:%S.%fZ");
    return json_string(text);
}

static const char *holder(const Leader *leader)
{
    return json_string_at(leader->lease, "spec.holderIdentity") ?: "";
}

static bool exchange(Leader *leader, const char *method, const json_t *body, const Cancel *cancel,
                     GError **error)
{
    KubeRequest request = {method, g_str_equal(method, "POST") ? leader->collection : leader->path,
                           body, .timeout_ms = REQUEST_TIMEOUT_MS, .cancel = cancel};
    json_t *lease = kube_request(leader->client, &request, error);
    if (!lease)
        return false;
    if (!json_equal(json_at(lease, "spec"), json_at(leader->lease, "spec")))
        leader->changed_at = g_get_monotonic_time();
    json_decref(leader->lease);
    leader->lease = lease;
    return true;
}

static bool is_available(const Leader *leader)
{
    gint64 seconds = json_integer_value(json_at(leader->lease, "spec.leaseDurationSeconds"));
    return !*holder(leader) || g_str_equal(holder(leader), leader->identity) ||
           g_get_monotonic_time() - leader->changed_at > seconds * G_USEC_PER_SEC;
}

/* It keeps the resourceVersion that was read, so that only one of two claims succeeds. */
static json_t *claimed_lease(const Leader *leader)
{
    json_t *lease = json_deep_copy(leader->lease)
                        ?: json_pack("{ss ss s{ss} s{}}", "apiVersion", "coordination.k8s.io/v1",
                                     "kind", "Lease", "metadata", "name", LEASE_NAME, "spec");
    json_t *spec = json_at(lease, "spec");
    if (!g_str_equal(holder(leader), leader->identity)) {
        json_int_t transitions = json_integer_value(json_at(spec, "leaseTransitions"));
        json_object_set_new(spec, "leaseTransitions", json_integer(transitions + !!leader->lease));
        json_object_set_new(spec, "acquireTime", micro_time());
    }
    json_object_update_new(spec, json_pack("{ss si so}", "holderIdentity", leader->identity,
                                           "leaseDurationSeconds", LEASE_SECONDS, "renewTime",
                                           micro_time()));
    return lease;
}

static bool try_to_lead(Leader *leader, GError **error)
{
    gint64 began = g_get_monotonic_time();
    if (!exchange(leader, "GET", NULL, leader->cancel, error)) {
        if (!g_error_matches(*error, KILN_ERROR, KILN_ERROR_NOT_FOUND))
            return false;
        g_clear_error(error);
        g_clear_pointer(&leader->lease, json_decref);
    }
    if (!is_available(leader)) {
        leader->leads_until = 0;
        return false;
    }
    g_autoptr(json_t) lease = claimed_lease(leader);
    if (!exchange(leader, leader->lease ? "PUT" : "POST", lease, leader->cancel, error))
        return false;
    leader->leads_until = began + LEAD_SECONDS * G_USEC_PER_SEC;
    return true;
}

static void set_error(Leader *leader, GError *error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&leader->lock);
    if (error && (error->code == KILN_ERROR_CONFLICT || error->code == KILN_ERROR_CANCELLED))
        g_clear_error(&error);
    if (error && !leader->error)
        g_warning("cannot use the Lease, retrying: %s", error->message);
    g_clear_error(&leader->error);
    leader->error = error;
    leader->tried = true;
}

static void *run(void *data)
{
    Leader *leader = data;
    bool renewed;
    do {
        GError *error = NULL;
        renewed = try_to_lead(leader, &error);
        set_error(leader, error);
    } while (cancel_sleep(leader->cancel, renewed ? RENEW_MS : POLL_MS));
    return NULL;
}

Leader *leader_new(KubeClient *client, const char *namespace)
{
    Leader *leader = g_new0(Leader, 1);
    leader->client = client;
    leader->collection = kube_path("coordination.k8s.io/v1", namespace, "leases", NULL);
    leader->path = g_strconcat(leader->collection, "/" LEASE_NAME, NULL);
    leader->identity = g_strdup_printf("%s_%08x", g_get_host_name(), g_random_int());
    leader->cancel = cancel_new();
    g_mutex_init(&leader->lock);
    leader->thread = g_thread_new("leader", run, leader);
    return leader;
}

static void release(Leader *leader)
{
    if (!exchange(leader, "GET", NULL, NULL, NULL) ||
        !g_str_equal(holder(leader), leader->identity))
        return;
    json_object_del(json_at(leader->lease, "spec"), "holderIdentity");
    exchange(leader, "PUT", leader->lease, NULL, NULL);
}

void leader_free(Leader *leader)
{
    cancel_trigger(leader->cancel);
    g_thread_join(leader->thread);
    if (leader_is_leading(leader))
        release(leader);
    json_decref(leader->lease);
    g_clear_error(&leader->error);
    g_mutex_clear(&leader->lock);
    cancel_free(leader->cancel);
    g_free(leader->identity);
    g_free(leader->path);
    g_free(leader->collection);
    g_free(leader);
}

bool leader_is_leading(const Leader *leader)
{
    return g_get_monotonic_time() < leader->leads_until;
}

bool leader_check(Leader *leader, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&leader->lock);
    if (!leader->tried)
        return fail_with(error, KILN_ERROR_UNAVAILABLE, "still reading the Lease");
    if (leader->error)
        g_propagate_error(error, g_error_copy(leader->error));
    return !leader->error;
}
