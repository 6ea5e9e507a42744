/* Both directions between collectors. Field 2 is a PeerPoll, and any other a PeerReply. The
 * replies' seconds go to live views and to the relay that answers the polls, whose own replies must
 * read. */
#include "collector/fleet/mirror.h"
#include "collector/fleet/relay.h"
#include "collector/fleet/reports.h"
#include "collector/ingest/registry.h"
#include "collector/live/recent.h"
#include "lib/base/proto.h"
#include "tests/fuzz/support/fuzz.h"

#define POLL 2
#define MAX_UNPACKED_BYTES ((size_t)64 << 20)

/* A collector, as far as other collectors reach into it. */
typedef struct {
    Recent *recent;
    Outbox *outbox;
    Relay *relay;
    Registry *registry;
    Overlap *overlap;
    MirrorTables tables;
    Mirror *mirror;
} Peer;

static void tap(const IngestSecond *second, void *data)
{
    Peer *peer = data;
    recent_tap(second, peer->recent);
    outbox_add_second(peer->outbox, second, NOW);
}

static void peer_start(Peer *peer)
{
    *peer = (Peer){recent_new(), outbox_new(), .registry = registry_new()};
    peer->relay = relay_new(peer->outbox);
    peer->overlap = overlap_new(tap, peer);
    g_rw_lock_init(&peer->tables.tables.lock);
    peer->mirror = mirror_new(&peer->tables, peer->overlap);
}

static void peer_clear(Peer *peer)
{
    mirror_free(peer->mirror);
    overlap_free(peer->overlap);
    relay_free(peer->relay);
    outbox_free(peer->outbox);
    recent_free(peer->recent);
    registry_free(peer->registry);
    shared_tables_clear(&peer->tables.tables);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Peer, peer_clear)

static void *unpack(const ProtobufCMessageDescriptor *type, GBytes *bytes, GError **error)
{
    return proto_unpack_limited(type, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes),
                                MAX_UNPACKED_BYTES, error);
}

static void merge_status(Peer *peer, const char *text)
{
    g_autoptr(json_t) theirs = json_loads(text, 0, NULL);
    if (!theirs)
        return;
    g_autoptr(json_t) reports = json_pack(
        "[{s:s, s:s, s:o, s:{s:i}}, O]", "address", "here:1", "started", "2025-03-01T00:00:00Z",
        "agents", registry_to_json(peer->registry, NOW), "live", "bytes", 1, theirs);
    g_autoptr(json_t) merged = reports_merge(reports);
    g_assert_cmpuint(json_array_size(json_at(merged, "collectors")), ==, 2);
}

static bool take_reply(Peer *peer, GBytes *bytes, GError **error)
{
    int64_t left = 0;
    proto_auto Kiln__PeerReply *reply = unpack(&kiln__peer_reply__descriptor, bytes, error);
    if (!reply || !mirror_take(peer->mirror, reply, 0, &left, NOW, error))
        return false;
    for (size_t i = 0; reply->news && i < reply->news->n_runs; i++)
        registry_learn(peer->registry, reply->news->runs[i], NOW);
    merge_status(peer, reply->status_json);
    return true;
}

static void answer_poll(Peer *peer, Peer *asker, GBytes *bytes)
{
    proto_auto Kiln__PeerPoll *poll = unpack(&kiln__peer_poll__descriptor, bytes, NULL);
    if (!poll)
        return;
    if (poll->topics)
        relay_set_topics(peer->relay, poll->topics);
    g_autoptr(GPtrArray) runs = registry_news(peer->registry, NOW);
    Kiln__PeerNews news = KILN__PEER_NEWS__INIT;
    news.runs = (Kiln__RunNews **)runs->pdata;
    news.n_runs = runs->len;
    Kiln__PeerReply reply = KILN__PEER_REPLY__INIT;
    reply.news = poll->want_news ? &news : NULL;

    g_autoptr(GBytes) packed = relay_pack(peer->relay, reply, NOW);
    g_autoptr(GError) error = NULL;
    take_reply(asker, packed, &error);
    g_assert_no_error(error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_auto(Peer) peer, asker;
    peer_start(&peer);
    peer_start(&asker);
    g_autoptr(GBytes) input = g_bytes_new_static(data, size);
    for (ProtoFields fields = proto_fields_start(input); proto_fields_next(&fields);) {
        g_autoptr(GBytes) message = field_bytes(&fields);
        if (fields.number == POLL) {
            answer_poll(&peer, &asker, message);
        } else if (!take_reply(&peer, message, NULL)) {
            mirror_free(peer.mirror);
            peer.mirror = mirror_new(&peer.tables, peer.overlap);
        }
    }
    g_autoptr(GHashTable) silent = registry_silent_nodes(peer.registry, NOW);
    g_autoptr(GPtrArray) expired = registry_expire(peer.registry, NOW);
    overlap_expire(peer.overlap, NOW + NS_PER_MINUTE);
    g_autoptr(GPtrArray) seconds = recent_take(peer.recent, NOW);
    check_live_views(seconds);
    return 0;
}
