#include "collector/fleet/fleet.h"

#include <stdatomic.h>

#include "collector/fleet/reports.h"
#include "collector/fleet/roster.h"
#include "collector/ingest/registry.h"
#include "lib/base/metrics.h"
#include "lib/base/secret.h"

#define TICK_MS 250
#define CATCH_UP_PATIENCE (2 * NS_PER_SECOND)
#define STATUS_PATIENCE (5 * NS_PER_SECOND)

/* Some seconds of a window that is stored later than this after its end may have come too late. */
#define STORED_IN_TIME (3 * NS_PER_SECOND)

struct Fleet {
    const CollectorOptions *options;
    Store *store;
    Live *live;
    LinkHost host;
    char *secret;
    Outbox *outbox;
    Shares *shares;
    Balance balance;
    Cancel *stop;
    GThread *ticker;
    atomic_uint_fast64_t sent_bytes;

    GMutex lock;
    char *address;  /* from fleet_start on */
    Roster *roster; /* from fleet_start to fleet_stop */
    GArray *stored; /* of int64_t: windows that the live views have yet to be told of */
    int64_t left;   /* a window of which something was left to the store, or 0 */
};

static void queue_stored(void *data, int64_t window)
{
    Fleet *fleet = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&fleet->lock);
    GArray *stored = fleet->stored;
    if (!stored->len || g_array_index(stored, int64_t, stored->len - 1) != window)
        g_array_append_val(stored, window);
}

static void note_left(void *data, int64_t second)
{
    Fleet *fleet = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&fleet->lock);
    fleet->left = MAX(fleet->left, window_floor(second));
}

Fleet *fleet_new(const CollectorOptions *options, Store *store, Recent *recent)
{
    Fleet *fleet = g_new(Fleet, 1);
    *fleet = (Fleet){
        .options = options,
        .store = store,
        .host = {.secure = options->tls_cert_file != NULL,
                 .tls = {.ca_file = options->peer.ca_file,
                         .server_name = options->peer.server_name},
                 .demand = demand_new(),
                 .overlap = overlap_new(recent_tap, recent),
                 .stored = queue_stored,
                 .left = note_left,
                 .data = fleet},
        .secret = secret_new(),
        .outbox = outbox_new(),
        .shares = options->scrape ? shares_new() : NULL,
        .stop = cancel_new(),
        .stored = g_array_new(FALSE, FALSE, sizeof(int64_t)),
    };
    g_rw_lock_init(&fleet->host.tables.tables.lock);
    return fleet;
}

void fleet_tap(const IngestSecond *second, void *data)
{
    Fleet *fleet = data;
    int64_t now = time_now();
    if (!second->entries->len || second_is_late(second, now))
        return;
    outbox_add_second(fleet->outbox, second, now);
    if (!overlap_add(fleet->host.overlap, LOCAL_SOURCE, second, now))
        note_left(fleet, second->second);
}

void fleet_note_stored(Fleet *fleet, int64_t time)
{
    outbox_add_stored(fleet->outbox, window_floor(time), time_now());
}

static void on_stored(int64_t window, void *fleet)
{
    int64_t age = time_now() - window - WINDOW_NS;
    if (age < STORED_IN_TIME || age > MAX_LIVE_WINDOW)
        return;
    fleet_note_stored(fleet, window);
    queue_stored(fleet, window);
}

static void follow(void *fleet, const Topic *topic, bool wanted)
{
    demand_follow(((Fleet *)fleet)->host.demand, topic, wanted);
}

static GPtrArray *current_links(Fleet *fleet)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&fleet->lock);
    return fleet->roster ? roster_links(fleet->roster) : g_ptr_array_new();
}

/* A ticket for each link. */
static uint64_t *ask_all(const GPtrArray *links, bool for_status)
{
    uint64_t *tickets = g_new(uint64_t, links->len);
    for (unsigned i = 0; i < links->len; i++)
        tickets[i] = link_ask(links->pdata[i], for_status);
    return tickets;
}

static void catch_up(void *data, int64_t to)
{
    Fleet *fleet = data;
    if (to + LATE_AFTER <= time_now())
        return;
    g_autoptr(GPtrArray) links = current_links(fleet);
    g_autofree uint64_t *tickets = ask_all(links, false);
    for (unsigned i = 0; i < links->len; i++)
        if (!link_await(links->pdata[i], tickets[i], CATCH_UP_PATIENCE))
            link_raise_floor(links->pdata[i], window_floor(time_now()));
    overlap_cut(fleet->host.overlap, time_now());
}

void fleet_attach(Fleet *fleet, Ingest *ingest, Live *live)
{
    fleet->live = live;
    fleet->host.registry = ingest_registry(ingest);
    ingest_on_stored(ingest, on_stored, fleet);
    live_set_peers(live, (LivePeers){follow, catch_up, fleet});
}

static GArray *take_stored(Fleet *fleet, int64_t now)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&fleet->lock);
    GArray *stored = fleet->stored;
    fleet->stored = g_array_new(FALSE, FALSE, sizeof(int64_t));
    /* It is stored by now, or else on_stored will tell. */
    if (fleet->left && now >= fleet->left + WINDOW_NS + STORED_IN_TIME) {
        g_array_append_val(stored, fleet->left);
        fleet->left = 0;
    }
    return stored;
}

/* Returns whether there was another collector to compare with. */
static bool review_balance(Fleet *fleet)
{
    g_autoptr(GPtrArray) links = current_links(fleet);
    unsigned others = 0;
    uint64_t agents = 0;
    for (unsigned i = 0; i < links->len; i++) {
        if (link_state(links->pdata[i]) == LINK_UP) {
            others++;
            agents += link_agents(links->pdata[i]);
        }
    }
    balance_review(&fleet->balance, others, agents);
    return others;
}

static void *tick_until_stopped(void *data)
{
    Fleet *fleet = data;
    for (int64_t reviewed = 0; cancel_sleep(fleet->stop, TICK_MS);) {
        int64_t now = time_now();
        if (fleet->options->peer.balance && ABS(now - reviewed) >= BALANCE_INTERVAL &&
            review_balance(fleet))
            reviewed = now;
        outbox_expire(fleet->outbox, now);
        overlap_expire(fleet->host.overlap, now);
        g_autoptr(GArray) stored = take_stored(fleet, now);
        for (unsigned i = 0; i < stored->len; i++)
            live_note_stored(fleet->live, g_array_index(stored, int64_t, i));
    }
    return NULL;
}

static char *own_address(const CollectorOptions *options, const char *listening)
{
    const char *host = options->peer.address, *port = strrchr(listening, ':');
    if (!host && (g_str_has_prefix(listening, "0.0.0.0:") || g_str_has_prefix(listening, "[::]:")))
        host = g_get_host_name();
    if (!host)
        return g_strdup(listening);
    if (!strchr(host, ':'))
        return g_strconcat(host, port, NULL);
    return g_hostname_is_ip_address(host) ? g_strconcat("[", host, "]", port, NULL)
                                          : g_strdup(host);
}

void fleet_start(Fleet *fleet, const char *listening)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&fleet->lock);
    fleet->address = own_address(fleet->options, listening);
    fleet->roster = roster_new(fleet->store, fleet->options->peer.group ?: "", fleet->address,
                               fleet->secret, &fleet->host, fleet->shares);
    fleet->ticker = g_thread_new("fleet", tick_until_stopped, fleet);
}

void fleet_stop(Fleet *fleet)
{
    g_mutex_lock(&fleet->lock);
    Roster *roster = g_steal_pointer(&fleet->roster);
    g_mutex_unlock(&fleet->lock);
    g_clear_pointer(&roster, roster_free);
    cancel_trigger(fleet->stop);
    if (fleet->ticker)
        g_thread_join(fleet->ticker);
}

void fleet_free(Fleet *fleet)
{
    demand_free(fleet->host.demand);
    overlap_free(fleet->host.overlap);
    shared_tables_clear(&fleet->host.tables.tables);
    outbox_free(fleet->outbox);
    g_clear_pointer(&fleet->shares, shares_free);
    cancel_free(fleet->stop);
    g_array_unref(fleet->stored);
    g_free(fleet->address);
    g_free(fleet->secret);
    g_free(fleet);
}

Shares *fleet_shares(Fleet *fleet)
{
    return fleet->shares;
}

Balance *fleet_balance(Fleet *fleet)
{
    return &fleet->balance;
}

static const char *address_of(Fleet *fleet)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&fleet->lock);
    return fleet->address ?: "";
}

json_t *fleet_status(Fleet *fleet, json_t *report)
{
    g_autoptr(GPtrArray) links = current_links(fleet);
    g_autofree uint64_t *tickets = ask_all(links, true);
    json_object_set_new(report, "address", json_text(address_of(fleet)));
    g_autoptr(json_t) reports = json_pack("[O]", report);
    for (unsigned i = 0; i < links->len; i++)
        json_array_append_new(reports, link_report(links->pdata[i], tickets[i], STATUS_PATIENCE));
    return reports_merge(reports);
}

Seal *fleet_admit(Fleet *fleet, const char *ticket, GError **error)
{
    return seal_answer(fleet->secret, ticket, error);
}

Relay *fleet_new_relay(Fleet *fleet)
{
    return relay_new(fleet->outbox);
}

static char **own_view(Fleet *fleet)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&fleet->lock);
    return fleet->roster ? roster_scrapers(fleet->roster) : g_new0(char *, 1);
}

GBytes *fleet_answer(Fleet *fleet, Relay *relay, const Kiln__PeerPoll *poll, json_t *report)
{
    int64_t now = time_now();
    Kiln__PeerReply reply = KILN__PEER_REPLY__INIT;
    reply.address = (char *)address_of(fleet);

    Kiln__PeerNews news = KILN__PEER_NEWS__INIT;
    g_auto(GStrv) view = NULL;
    g_autoptr(GPtrArray) runs = NULL;
    if (poll->want_news) {
        news.scrapers = view = own_view(fleet);
        news.n_scrapers = g_strv_length(view);
        runs = registry_news(fleet->host.registry, now - 3 * NEWS_INTERVAL);
        news.runs = (Kiln__RunNews **)runs->pdata;
        news.n_runs = runs->len;
        news.agents = fleet->balance.agents;
        reply.news = &news;
    }
    g_autofree char *status = NULL;
    if (report) {
        json_object_set_new(report, "address", json_text(reply.address));
        reply.status_json = status = json_to_text(report);
    }
    if (poll->topics)
        relay_set_topics(relay, poll->topics);
    GBytes *packed = relay_pack(relay, reply, now);
    fleet->sent_bytes += g_bytes_get_size(packed);
    return packed;
}

void fleet_write_metrics(Fleet *fleet, GString *out)
{
    g_autoptr(GPtrArray) links = current_links(fleet);
    unsigned up = 0;
    for (unsigned i = 0; i < links->len; i++)
        up += link_state(links->pdata[i]) == LINK_UP;
    metrics_family(out, "kiln_peers", "gauge",
                   "Other collectors, by whether they answer: up or down.");
    metrics_labelled(out, "kiln_peers", "state", "up", up);
    metrics_labelled(out, "kiln_peers", "state", "down", links->len - up);
    metrics_counter(out, "kiln_peer_sent_bytes_total", "Bytes sent to other collectors.",
                    (double)fleet->sent_bytes);
}
