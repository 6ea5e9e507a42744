#include "cli/ci/receiver.h"

#include "cli/ci/runs.h"
#include "lib/net/server/connect.h"
#include "lib/net/server/http_server.h"
#include "lib/net/server/origin.h"
#include "lib/push/push.h"

struct Receiver {
    HttpServer *server;
    char *url;

    GMutex lock;
    GPtrArray *pushes;
    size_t bytes;
    char *refusal; /* the last one */
};

static bool keep(Receiver *receiver, GPtrArray *profiles, GError **error)
{
    size_t bytes = 0;
    const StackTable *counted = NULL;
    for (unsigned i = 0; i < profiles->len; i++) {
        const Profile *profile = profiles->pdata[i];
        bytes += profile->samples->len * sizeof(Sample) +
                 (profile->table == counted ? 0 : stack_table_bytes(profile->table));
        counted = profile->table;
    }
    if (receiver->bytes + bytes > MAX_RECEIVED_BYTES)
        return fail_with(error, KILN_ERROR_LIMIT, "the run is past the limit of %zu MiB of pushes",
                         MAX_RECEIVED_BYTES >> 20);
    receiver->bytes += bytes;
    while (profiles->len)
        g_ptr_array_add(receiver->pushes, g_ptr_array_steal_index(profiles, 0));
    return true;
}

static void receive(HttpRequest *request, void *data)
{
    Receiver *receiver = data;
    bool is_rpc = g_str_equal(http_request_path(request), PUSH_RPC_PATH);
    Push push = push_from_request(request);
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) profiles = (is_rpc ? push_decode_rpc : push_decode_ingest)(&push, &error);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&receiver->lock);
    g_autoptr(GBytes) nothing = g_bytes_new(NULL, 0);
    if (!profiles || !keep(receiver, profiles, &error)) {
        g_free(receiver->refusal);
        receiver->refusal = g_strdup(error->message);
        (is_rpc ? connect_respond_error : http_respond_error)(request, error);
    } else if (is_rpc) {
        connect_respond_empty(request);
    } else {
        http_respond(request, 200, "text/plain", nothing);
    }
}

static void admit(HttpRequest *request, void *receiver)
{
    static const char *const PATHS[] = {PUSH_INGEST_PATH, PUSH_RPC_PATH, NULL};
    g_autoptr(GError) error = NULL;
    if (!origin_check(&(OriginPolicy){.loopback = true}, request, &error))
        http_respond_error(request, error);
    else if (g_str_equal(http_request_method(request), "POST") &&
             g_strv_contains(PATHS, http_request_path(request)))
        http_request_continue(request, MAX_PUSH_BYTES, receive, receiver, NULL);
    else
        http_refuse(request, KILN_ERROR_NOT_FOUND,
                    "only POST " PUSH_INGEST_PATH " and " PUSH_RPC_PATH " are here");
}

Receiver *receiver_start(GError **error)
{
    g_autoptr(Receiver) receiver = g_new0(Receiver, 1);
    g_mutex_init(&receiver->lock);
    receiver->pushes = profile_array_new();
    HttpServerOptions options = {
        .listen = "127.0.0.1:0",
        .admit = admit,
        .data = receiver,
        .max_connections = 512,
        .workers = 2,
        .max_queued = 512,
        .max_buffered_bytes = 8 * MAX_PUSH_BYTES,
        .ping_seconds = 20,
    };
    receiver->server = http_server_start(&options, error);
    if (!receiver->server)
        return NULL;
    receiver->url = g_strconcat("http://", http_server_address(receiver->server), NULL);
    return g_steal_pointer(&receiver);
}

void receiver_free(Receiver *receiver)
{
    g_clear_pointer(&receiver->server, http_server_free);
    g_ptr_array_unref(receiver->pushes);
    g_mutex_clear(&receiver->lock);
    g_free(receiver->refusal);
    g_free(receiver->url);
    g_free(receiver);
}

const char *receiver_url(const Receiver *receiver)
{
    return receiver->url;
}

GPtrArray *receiver_take(Receiver *receiver, GPtrArray *warnings)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&receiver->lock);
    if (receiver->refusal)
        g_ptr_array_add(warnings, g_strconcat("a push was refused: ", receiver->refusal, NULL));
    g_clear_pointer(&receiver->refusal, g_free);
    GPtrArray *pushes = receiver->pushes;
    receiver->pushes = profile_array_new();
    receiver->bytes = 0;
    return pushes;
}

/* Sums the profiles that have one type and, if `by_sender`, the same labels. */
static GPtrArray *merge_alike(const GPtrArray *profiles, bool by_sender)
{
    g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (unsigned i = 0; i < profiles->len; i++) {
        Profile *profile = profiles->pdata[i];
        g_autofree char *sender = by_sender ? labels_to_string(profile->labels) : NULL;
        g_autofree char *key =
            g_strjoin("\n", profile->type.name, profile->type.unit, sender, NULL);
        GPtrArray *group = g_hash_table_lookup(by_key, key);
        if (!group) {
            group = g_ptr_array_new();
            g_ptr_array_add(groups, group);
            g_hash_table_insert(by_key, g_steal_pointer(&key), group);
        }
        g_ptr_array_add(group, profile);
    }

    GPtrArray *merged = profile_array_new();
    for (unsigned i = 0; i < groups->len; i++) {
        const GPtrArray *group = groups->pdata[i];
        bool averages = by_sender && ((Profile *)group->pdata[0])->type.kind == TYPE_SNAPSHOT;
        g_ptr_array_add(merged, profiles_sum(group, averages ? 1.0 / group->len : 1));
    }
    return merged;
}

GPtrArray *pushes_merge(const GPtrArray *pushes, int64_t start)
{
    g_autoptr(GPtrArray) counted = g_ptr_array_new();
    for (unsigned i = 0; i < pushes->len; i++)
        if (((Profile *)pushes->pdata[i])->to >= start)
            g_ptr_array_add(counted, pushes->pdata[i]);
    g_autoptr(GPtrArray) senders = merge_alike(counted, true);
    return merge_alike(senders, false);
}
