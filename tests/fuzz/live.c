/* What a subscriber sends. Each field is one message, and each must get exactly one answer, which
 * is a JSON object with an `op`. The clock stands still, so no update follows a snapshot. */
#include "collector/api/handlers.h"
#include "collector/ingest/deposit.h"
#include "lib/formats/format.h"
#include "tests/fuzz/support/fuzz.h"

/* In the place of a socket. */
struct WsPeer {
    GQueue sent; /* of GString * */
};

typeof(ws_peer_send) __wrap_ws_peer_send;
typeof(ws_peer_backlog) __wrap_ws_peer_backlog;

void __wrap_ws_peer_send(WsPeer *peer, GBytes *head, GBytes *body)
{
    GString *text = g_string_new(NULL);
    if (head)
        g_string_append_len(text, g_bytes_get_data(head, NULL), (gssize)g_bytes_get_size(head));
    g_string_append_len(text, g_bytes_get_data(body, NULL), (gssize)g_bytes_get_size(body));
    g_queue_push_tail(&peer->sent, text);
}

WsBacklog __wrap_ws_peer_backlog(WsPeer *peer)
{
    return (WsBacklog){0};
}

static void put_profile(Store *store, const char *service, ProfileType type, const char *folded)
{
    g_autoptr(GBytes) bytes = g_bytes_new_static(folded, strlen(folded));
    g_autoptr(ProfileFile) file = format_decode(bytes, NULL);
    Profile *profile = file->profiles->pdata[0];
    profile_set_type(profile, type);
    labels_set(profile->labels, "namespace", "shop");
    labels_set(profile->labels, "service", service);
    labels_set(profile->labels, "source", "push");
    profile->from = NOW - 30 * NS_PER_SECOND;
    profile->to = NOW - 15 * NS_PER_SECOND;
    g_assert_true(deposit_profiles(store, file->profiles, NULL));
}

static ScratchStore scratch;
static Collector collector;

static void close_collector(void)
{
    live_free(collector.live);
    scratch_store_close(&scratch);
}

/* Subscribers change nothing in it, so all inputs share it. */
static void open_collector(void)
{
    scratch_store_open(&scratch);
    Store *store = collector.store = scratch.store;
    put_profile(store, "web", PROFILE_TYPE_CPU, "main;serve;parse 30\nmain;serve;serve 12\ngc 5\n");
    put_profile(store, "cart", PROFILE_TYPE_CPU, "main;price 7\nmain;\"quoted\\ \xc3\xa9 1\n");
    put_profile(store, "web", type_for_name("inuse_space"), "main;cache 4096\n");
    collector.access = access_new(&(AccessOptions){0}, NULL);
    collector.recent = recent_new();
    collector.ingest = ingest_new(store, recent_tap, collector.recent);
    collector.live = live_new(store, collector.ingest, collector.recent, (size_t)512 << 20);
    atexit(close_collector);
}

static void check_answer(WsPeer *peer)
{
    g_assert_cmpuint(peer->sent.length, ==, 1);
    g_autoptr(GString) text = g_queue_pop_head(&peer->sent);
    g_autoptr(json_t) answer = json_loadb(text->str, text->len, JSON_REJECT_DUPLICATES, NULL);
    const char *op = json_string_at(answer, "op");
    g_assert_nonnull(op);
    if (g_str_equal(op, "error"))
        g_assert_true(json_string_at(answer, "error") && json_string_at(answer, "code"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!collector.live)
        open_collector();
    WsPeer peer = {0};
    void *socket = LIVE_SOCKET.opened(&peer, &(ApiCall){&collector});
    g_autoptr(GBytes) input = g_bytes_new_static(data, size);
    for (ProtoFields fields = proto_fields_start(input); proto_fields_next(&fields);) {
        g_autoptr(GBytes) message = field_bytes(&fields);
        LIVE_SOCKET.received(socket, message);
        run_pooled_tasks();
        check_answer(&peer);
    }
    LIVE_SOCKET.ticked(socket);
    LIVE_SOCKET.closed(socket);

    g_assert_cmpuint(peer.sent.length, ==, 0);
    g_autoptr(json_t) status = live_status(collector.live);
    g_assert_cmpint(json_integer_value(json_at(status, "subscriptions")), ==, 0);
    g_assert_cmpint(json_integer_value(json_at(status, "computations")), ==, 0);
    return 0;
}
