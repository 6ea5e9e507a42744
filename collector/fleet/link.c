#include "collector/fleet/link.h"

#include "collector/fleet/seal.h"
#include "collector/ingest/registry.h"
#include "lib/base/proto.h"
#include "lib/base/text.h"
#include "lib/base/time.h"
#include "lib/net/websocket_client.h"

#define POLL_INTERVAL (250 * NS_PER_MS)
#define RETRY_INTERVAL NS_PER_SECOND
#define CONNECT_TIMEOUT_MS 3000
#define REPLY_TIMEOUT (15 * NS_PER_SECOND)
#define MAX_REPLY_BYTES ((size_t)256 << 20)

/* Times here are monotonic, but for `floor`. */
struct Link {
    LinkHost *host;
    char *address;
    GThread *thread;

    GMutex lock;
    GCond changed;
    bool stopping;
    char *secret;
    WebSocket *socket; /* only to cancel it */
    LinkState state;
    char *error;              /* why it is down */
    uint64_t asked, answered; /* tickets */
    bool wants_status;
    int64_t busy_since; /* when the poll under way began, or 0 */
    int64_t floor;
    char **scrapers;
    unsigned agents;
    char *status;
};

/* With the lock held. False once the time has come. */
static bool wait_until(Link *link, int64_t time)
{
    return g_cond_wait_until(&link->changed, &link->lock, time / 1000);
}

static Seal *make_seal(Link *link, char **ticket, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&link->lock);
    if (*link->secret)
        return seal_ask(link->secret, ticket);
    fail_with(error, KILN_ERROR_UNAVAILABLE,
              "it lists no secret to prove itself with; upgrade it to this collector's release");
    return NULL;
}

static WebSocket *open_socket(const Link *link, const char *ticket, GError **error)
{
    const LinkHost *host = link->host;
    g_autofree char *header = g_strconcat(SEAL_HEADER ": ", ticket, NULL);
    g_autofree char *url = g_strconcat(host->secure ? "wss://" : "ws://", link->address, NULL);
    WebSocketOptions options = {.url = url,
                                .path = "/api/v1/peer",
                                .headers = (const char *[]){header, NULL},
                                .proxy = "",
                                .tls = host->tls,
                                .connect_timeout_ms = CONNECT_TIMEOUT_MS,
                                .max_message_bytes = MAX_REPLY_BYTES};
    return websocket_new(&options, error);
}

static GBytes *receive(WebSocket *socket, GError **error)
{
    GBytes *bytes = NULL;
    for (int64_t deadline = time_monotonic() + REPLY_TIMEOUT; !bytes;) {
        if (!websocket_receive(socket, 1000, &bytes, error))
            return NULL;
        if (!bytes && time_monotonic() >= deadline) {
            fail_with(error, KILN_ERROR_UNAVAILABLE, "it has stopped answering");
            return NULL;
        }
    }
    return bytes;
}

static Kiln__PeerReply *exchange(const Link *link, WebSocket *socket, Seal *seal, GBytes *poll,
                                 GError **error)
{
    g_autoptr(GBytes) sealed_poll = seal_message(seal, poll);
    websocket_send_binary(socket, sealed_poll);
    g_autoptr(GBytes) sealed_reply = receive(socket, error);
    g_autoptr(GBytes) bytes = sealed_reply ? seal_open(seal, sealed_reply, error) : NULL;
    if (!bytes)
        return NULL;
    proto_auto Kiln__PeerReply *reply =
        proto_unpack_limited(&kiln__peer_reply__descriptor, g_bytes_get_data(bytes, NULL),
                             g_bytes_get_size(bytes), 4 * MAX_REPLY_BYTES, error);
    if (!reply || g_str_equal(reply->address, link->address))
        return g_steal_pointer(&reply);
    fail_with(error, KILN_ERROR_FAILED, "the collector %s answers there; check --peer-address",
              reply->address);
    return NULL;
}

/* Under the link's lock, so that a floor holds from the moment it is raised. */
static bool take_seconds(Link *link, Mirror *mirror, const Kiln__PeerReply *reply, GError **error)
{
    int64_t left = 0;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&link->lock);
    bool taken = mirror_take(mirror, reply, link->floor, &left, time_now(), error);
    if (left)
        link->host->left(link->host->data, left);
    return taken;
}

static void note_answer(Link *link, const Kiln__PeerReply *reply, uint64_t ticket)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&link->lock);
    if (reply->news) {
        link->agents = reply->news->agents;
        g_strfreev(link->scrapers);
        link->scrapers = g_new0(char *, reply->news->n_scrapers + 1);
        for (size_t i = 0; i < reply->news->n_scrapers; i++)
            link->scrapers[i] = g_strdup(reply->news->scrapers[i]);
    }
    if (*reply->status_json) {
        g_free(link->status);
        link->status = g_strdup(reply->status_json);
    }
    if (link->state != LINK_UP)
        g_message("connected to the collector %s", link->address);
    g_clear_pointer(&link->error, g_free);
    link->state = LINK_UP;
    link->answered = ticket;
    link->busy_since = 0;
    g_cond_broadcast(&link->changed);
}

static void take_news(const LinkHost *host, const Kiln__PeerReply *reply)
{
    int64_t now = time_now();
    for (size_t i = 0; reply->news && i < reply->news->n_runs; i++)
        registry_learn(host->registry, reply->news->runs[i], now);
    for (size_t i = 0; i < reply->n_stored_windows; i++)
        host->stored(host->data, reply->stored_windows[i]);
}

/* Waits for the next poll's turn, and returns the ticket that it answers. */
static uint64_t begin_poll(Link *link, int64_t due, Kiln__PeerPoll *poll)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&link->lock);
    while (!link->stopping && link->asked == link->answered && wait_until(link, due))
        continue;
    poll->want_status = link->wants_status;
    link->wants_status = false;
    link->busy_since = time_monotonic();
    return link->asked;
}

static void poll_until_failure(Link *link, WebSocket *socket, Seal *seal, GError **error)
{
    g_autoptr(GBytes) greeting = receive(socket, error);
    if (!greeting || !seal_take_greeting(seal, greeting, error))
        return;

    LinkHost *host = link->host;
    g_autoptr(Mirror) mirror = mirror_new(&host->tables, host->overlap);
    unsigned demand_version = 0;
    for (int64_t due = 0, news_due = 0;;) {
        Kiln__PeerPoll poll = KILN__PEER_POLL__INIT;
        uint64_t ticket = begin_poll(link, due, &poll);
        int64_t now = time_monotonic();
        poll.want_news = now + NS_PER_MS >= news_due;
        news_due = poll.want_news ? now + NEWS_INTERVAL : news_due;

        g_autoptr(GBytes) packed = demand_pack(host->demand, poll, &demand_version);
        proto_auto Kiln__PeerReply *reply = exchange(link, socket, seal, packed, error);
        if (!reply || !take_seconds(link, mirror, reply, error))
            return;
        take_news(host, reply);
        note_answer(link, reply, ticket);
        due = demand_is_empty(host->demand) ? news_due : now + POLL_INTERVAL;
    }
}

/* False once the link is stopping. */
static bool set_socket(Link *link, WebSocket *socket)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&link->lock);
    link->socket = socket;
    return !link->stopping;
}

static void connect_and_poll(Link *link, GError **error)
{
    g_autofree char *ticket = NULL;
    g_autoptr(Seal) seal = make_seal(link, &ticket, error);
    g_autoptr(WebSocket) socket = seal ? open_socket(link, ticket, error) : NULL;
    if (socket && set_socket(link, socket) && websocket_connect(socket, error))
        poll_until_failure(link, socket, seal, error);
    set_socket(link, NULL);
}

/* Returns whether to try again. */
static bool note_failure(Link *link, const GError *error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&link->lock);
    if (link->stopping)
        return false;
    bool refused = error->code == KILN_ERROR_UNAUTHENTICATED || error->code == KILN_ERROR_DENIED;
    g_autofree char *cause = text_printable(error->message);
    g_autofree char *old = link->error;
    link->error =
        g_strconcat(cause, refused ? "; if this lasts, check its --peer-address" : "", NULL);
    if (g_strcmp0(old, link->error) != 0)
        g_warning("cannot ask the collector %s: %s", link->address, link->error);
    link->state = LINK_DOWN;
    link->busy_since = 0;
    g_clear_pointer(&link->scrapers, g_strfreev);
    g_cond_broadcast(&link->changed);

    int64_t due = time_monotonic() + RETRY_INTERVAL;
    while (!link->stopping && wait_until(link, due))
        continue;
    return !link->stopping;
}

static void *run(void *data)
{
    Link *link = data;
    for (bool again = true; again;) {
        g_autoptr(GError) error = NULL;
        connect_and_poll(link, &error);
        again = note_failure(link, error);
    }
    return NULL;
}

Link *link_new(LinkHost *host, const char *address, const char *secret)
{
    Link *link = g_atomic_rc_box_new0(Link);
    link->host = host;
    link->address = g_strdup(address);
    link->secret = g_strdup(secret);
    link->busy_since = time_monotonic();
    link->floor = overlap_last_cut(host->overlap);
    link->thread = g_thread_new("peer", run, link);
    return link;
}

Link *link_ref(Link *link)
{
    return g_atomic_rc_box_acquire(link);
}

static void link_clear(void *data)
{
    Link *link = data;
    g_free(link->address);
    g_free(link->secret);
    g_free(link->error);
    g_strfreev(link->scrapers);
    g_free(link->status);
}

void link_unref(Link *link)
{
    g_atomic_rc_box_release_full(link, link_clear);
}

void link_stop(Link *link)
{
    g_mutex_lock(&link->lock);
    link->stopping = true;
    if (link->socket)
        websocket_cancel(link->socket);
    g_cond_broadcast(&link->changed);
    g_mutex_unlock(&link->lock);
    g_thread_join(link->thread);
}

void link_set_secret(Link *link, const char *secret)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&link->lock);
    g_free(link->secret);
    link->secret = g_strdup(secret);
}

uint64_t link_ask(Link *link, bool for_status)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&link->lock);
    link->wants_status |= for_status;
    g_cond_broadcast(&link->changed);
    return ++link->asked;
}

bool link_await(Link *link, uint64_t ticket, int64_t patience)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&link->lock);
    while (link->answered < ticket && link->state != LINK_DOWN && !link->stopping &&
           wait_until(link, (link->busy_since ?: time_monotonic()) + patience))
        continue;
    return link->answered >= ticket;
}

void link_raise_floor(Link *link, int64_t floor)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&link->lock);
    link->floor = MAX(link->floor, floor);
}

LinkState link_state(Link *link)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&link->lock);
    return link->state;
}

char **link_scrapers(Link *link)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&link->lock);
    return g_strdupv(link->scrapers);
}

unsigned link_agents(Link *link)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&link->lock);
    return link->agents;
}

json_t *link_report(Link *link, uint64_t ticket, int64_t patience)
{
    bool answered = link_await(link, ticket, patience);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&link->lock);
    json_t *report = answered && link->status ? json_loads(link->status, 0, NULL) : NULL;
    return report
               ?: json_pack("{s:o, s:o}", "address", json_text(link->address), "error",
                            json_text(link->error ?: "it is slow to answer"));
}
