#include "collector/live/live.h"

#include "collector/live/channel.h"
#include "collector/memory/work.h"
#include "lib/base/metrics.h"

/* Agents send a second just after it ends. The feeds step once that burst is over, within these
 * bounds of each second. A straggler that misses an early step makes the next within 1.5 s. */
#define EARLIEST_STEP (250 * NS_PER_MS)
#define LATEST_STEP (900 * NS_PER_MS)
#define BURST_GAP (50 * NS_PER_MS)
#define READING_THREADS 4
/* Ending subscriptions that hold less than this in all would not relieve the memory limit. */
#define SMALL_LIVE_BYTES ((size_t)64 << 20)
/* A fill keeps each window apart, so its memory grows with what it reads, unlike a merge's. */
#define MAX_READ_COST 50000000
/* What a feed takes for each node that it is given, beside a few copies of the table. */
#define FEED_BYTES_PER_NODE 64

struct Live {
    Store *store;
    Ingest *ingest;
    size_t max_bytes;
    GThread *stepper;
    GThreadPool *readers;
    LiveCounters counters;
    LivePeers peers;

    /* A step may be long, and whoever stores must not wait for it. */
    GMutex stored_lock;
    GHashTable *stored; /* a set of windows, by their number */

    GMutex lock; /* guards the rest, and every channel */
    GCond stop_requested;
    bool stopping;
    Recent *recent;
    GHashTable *channels; /* by their topics' keys */
    _Atomic guint64 reads_begun;
};

/* A read of the store for one channel: its fill, or an audit of [from, to). */
typedef struct {
    Live *live;
    Channel *channel;
    int64_t from, to;
    guint64 turn;

    GPtrArray *tapped;  /* a fill's seconds */
    Backfill *backfill; /* an audit's result */
    Feed *feed;         /* a fill's */
} Read;

static void follow(Live *live, const Topic *topic, bool wanted)
{
    if (live->peers.follow)
        live->peers.follow(live->peers.data, topic, wanted);
}

static void catch_up(Live *live, int64_t to)
{
    if (live->peers.catch_up)
        live->peers.catch_up(live->peers.data, to);
}

static void close_channel(Live *live, Channel *channel, const GError *error)
{
    if (channel->closed)
        return;
    if (error)
        channel_fail(channel, error);
    channel->closed = true;
    live->counters.feeds--;
    follow(live, channel->topic, false);
    g_hash_table_remove(live->channels, channel->topic->key);
}

static void hand_out_seconds(Live *live)
{
    g_autoptr(GPtrArray) arrived = recent_take(live->recent, time_now());
    g_autoptr(GList) channels = g_hash_table_get_values(live->channels);
    for (const GList *item = channels; item; item = item->next) {
        Channel *channel = item->data;
        if (channel->unseen)
            seconds_extend(channel->unseen, arrived);
    }
}

/* What the channels of one owner have. */
typedef struct {
    unsigned channels, reads;
    size_t bytes, most_bytes;
    Channel *largest;
} Holding;

static void add_to_holding(Holding *holding, Channel *channel, size_t bytes)
{
    holding->channels++;
    holding->reads += channel->reading;
    holding->bytes += bytes;
    holding->largest = bytes > holding->most_bytes ? channel : holding->largest;
    holding->most_bytes = MAX(holding->most_bytes, bytes);
}

/* Without its bytes. */
static Holding holding_of(Live *live, const char *owner)
{
    Holding holding = {0};
    GHashTableIter channels;
    g_hash_table_iter_init(&channels, live->channels);
    for (Channel *channel; g_hash_table_iter_next(&channels, NULL, (void **)&channel);)
        if (g_str_equal(channel->topic->owner, owner))
            add_to_holding(&holding, channel, 0);
    return holding;
}

/* A read waits as many turns as its owner has others, so one owner's first passes another's tenth.
 */
static int compare_reads(const void *a, const void *b, void *unused)
{
    const Read *left = a, *right = b;
    return (left->turn > right->turn) - (left->turn < right->turn);
}

static void start_read(Live *live, Channel *channel, int64_t from, int64_t to)
{
    Read read = {live, channel_ref(channel), from, to,
                 live->reads_begun + holding_of(live, channel->topic->owner).reads};
    channel->reading = true;
    g_thread_pool_push(live->readers, g_memdup2(&read, sizeof read), NULL);
}

static void step_channel(Live *live, Channel *channel, int64_t now)
{
    Feed *feed = channel->feed;
    /* Seconds first: new ones for a window void the read of it. */
    feed_add_seconds(feed, channel->unseen, now);
    g_ptr_array_set_size(channel->unseen, 0);
    g_autoptr(Backfill) read = g_steal_pointer(&channel->read);
    if (read)
        feed_finish_audit(feed, read, now);

    g_autoptr(GError) error = NULL;
    if (!feed_step(feed, now, &error)) {
        close_channel(live, channel, error);
        return;
    }
    channel_publish(channel);
    if (!channel->subscriptions->len) {
        close_channel(live, channel, NULL);
        return;
    }
    int64_t from, to;
    if (!channel->reading && feed_start_audit(feed, now, &from, &to))
        start_read(live, channel, from, to);
}

static bool channel_is_closed(void *channel)
{
    return ((Channel *)channel)->closed;
}

static const GPtrArray *tapped_so_far(void *data)
{
    Read *read = data;
    Channel *channel = read->channel;
    catch_up(read->live, time_now());
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&read->live->lock);
    hand_out_seconds(read->live);
    if (!channel->unseen)
        channel->unseen = recent_held(read->live->recent);
    seconds_extend(read->tapped, channel->unseen);
    g_ptr_array_set_size(channel->unseen, 0);
    return read->tapped;
}

static QueryContext context_of(const Read *read)
{
    return (QueryContext){.store = read->live->store,
                          .ingest = read->live->ingest,
                          .now = time_now(),
                          .max_cost = MAX_READ_COST,
                          .abandoned = channel_is_closed,
                          .abandoned_data = read->channel};
}

static bool run_as_work(Read *read, bool (*attempt)(void *read, GError **error), GError **error)
{
    Work work = {read->channel->topic->owner, .abandoned = channel_is_closed,
                 .abandoned_data = read->channel};
    return work_run(&work, attempt, read, error);
}

static bool reserve_for_feed(const Backfill *backfill, GError **error)
{
    size_t bytes = 0;
    const StackTable *last = NULL;
    for (unsigned i = 0; i < backfill->profiles->len; i++) {
        const Profile *profile = backfill->profiles->pdata[i];
        bytes += profile->samples->len * sizeof(Sample);
        if (profile->table != last)
            bytes += 3 * stack_table_copy_bytes(profile->table) +
                     (size_t)stack_table_size(profile->table).stacks * FEED_BYTES_PER_NODE;
        last = profile->table;
    }
    return memory_reserve(bytes, error);
}

static bool try_to_fill(void *data, GError **error)
{
    Read *read = data;
    Topic *topic = read->channel->topic;
    QueryContext context = context_of(read);
    tapped_so_far(read);
    g_autoptr(Backfill) backfill =
        backfill_read_untapped(&context, topic, feed_oldest(topic, context.now),
                               window_ceil(context.now), tapped_so_far, read, error);
    if (!backfill || !reserve_for_feed(backfill, error))
        return false;
    /* It keeps what it has reserved, and nothing that the feed does is refused. */
    MemoryGate gate = memory_swap_gate((MemoryGate){0});
    read->feed = feed_new(topic, context.now);
    feed_fill(read->feed, backfill, context.now);
    feed_add_seconds(read->feed, read->tapped, time_now());
    memory_swap_gate(gate);
    return true;
}

/* The feed is built outside the lock, so a large fill holds up nobody else's updates. */
static void fill(Read *read)
{
    Channel *channel = read->channel;
    g_autoptr(GPtrArray) tapped = read->tapped = seconds_new();
    g_autoptr(GError) error = NULL;
    Feed *feed = run_as_work(read, try_to_fill, &error) ? read->feed : NULL;

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&read->live->lock);
    channel->feed = feed;
    channel->reading = false;
    if (!feed)
        close_channel(read->live, channel, error);
    else if (!channel->closed)
        step_channel(read->live, channel, time_now());
}

static bool try_to_audit(void *data, GError **error)
{
    Read *read = data;
    QueryContext context = context_of(read);
    read->backfill = backfill_read(&context, read->channel->topic, read->from, read->to, error);
    if (read->backfill && !reserve_for_feed(read->backfill, error))
        g_clear_pointer(&read->backfill, backfill_free);
    return read->backfill;
}

static void audit(Read *read)
{
    Channel *channel = read->channel;
    int64_t now = time_now();
    g_autoptr(GError) error = NULL;
    run_as_work(read, try_to_audit, &error);
    catch_up(read->live, read->to);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&read->live->lock);
    channel->read = read->backfill;
    channel->reading = false;
    if (error)
        feed_warn(channel->feed, error->message, now + 2 * WINDOW_NS);
}

static void run_read(void *item, void *unused)
{
    g_autofree Read *read = item;
    g_autoptr(Channel) channel = read->channel;
    read->live->reads_begun++;
    if (!channel->closed)
        (channel->feed ? audit : fill)(read);
}

/* What ends is the largest window of the owner that holds the most. */
static void enforce_memory_limit(Live *live)
{
    size_t total = 0;
    const Holding *most = &(Holding){0};
    g_autoptr(GHashTable) holdings = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    g_autoptr(GList) channels = g_hash_table_get_values(live->channels);
    for (const GList *item = channels; item; item = item->next) {
        Channel *channel = item->data;
        size_t bytes = channel->feed ? feed_bytes(channel->feed) : 0;
        Holding *holding = g_hash_table_lookup(holdings, channel->topic->owner);
        if (!holding)
            g_hash_table_insert(holdings, channel->topic->owner, holding = g_new0(Holding, 1));
        add_to_holding(holding, channel, bytes);
        total += bytes;
        most = holding->bytes > most->bytes ? holding : most;
    }
    live->counters.bytes = total;
    g_autoptr(GError) error = NULL;
    if (total > live->max_bytes)
        fail_with(&error, KILN_ERROR_LIMIT,
                  "live windows hold more than the limit of %zu MiB, and this is the largest; "
                  "narrow the selector or shorten the window",
                  live->max_bytes >> 20);
    else if (total > SMALL_LIVE_BYTES && !memory_is_spare(0))
        fail_with(&error, KILN_ERROR_LIMIT,
                  "the collector is near its memory limit of %zu MiB, and this is the largest live "
                  "window; narrow the selector or shorten the window",
                  memory_limit() >> 20);
    if (error)
        close_channel(live, most->largest, error);
}

static void hand_out_stored(Live *live, const GList *channels, int64_t now)
{
    g_mutex_lock(&live->stored_lock);
    g_autoptr(GList) windows = g_hash_table_get_keys(live->stored);
    g_hash_table_remove_all(live->stored);
    g_mutex_unlock(&live->stored_lock);
    for (; channels; channels = channels->next) {
        Feed *feed = ((Channel *)channels->data)->feed;
        for (const GList *item = windows; feed && item; item = item->next) {
            int64_t window = (int64_t)GPOINTER_TO_SIZE(item->data) * WINDOW_NS;
            if (feed->topic->type.kind == TYPE_SUM && window >= window_floor(feed->from))
                audits_note_stored(feed->audits, window, now);
        }
    }
}

static void step_all(Live *live)
{
    hand_out_seconds(live);
    int64_t now = time_now();
    g_autoptr(GList) channels = g_hash_table_get_values(live->channels);
    hand_out_stored(live, channels, now);
    for (const GList *item = channels; item; item = item->next)
        if (((Channel *)item->data)->feed)
            step_channel(live, item->data, now);
    enforce_memory_limit(live);
}

static void *run_stepper(void *data)
{
    Live *live = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&live->lock);
    for (int64_t stepped = 0; !live->stopping;) {
        int64_t now = time_now(), second = now - now % NS_PER_SECOND;
        int64_t burst_end = recent_last_tap(live->recent) + BURST_GAP;
        int64_t due = second == stepped
                          ? second + NS_PER_SECOND + EARLIEST_STEP
                          : CLAMP(burst_end, second + EARLIEST_STEP, second + LATEST_STEP);
        if (due > now) {
            g_cond_wait_until(&live->stop_requested, &live->lock,
                              g_get_monotonic_time() + (due - now) / 1000 + 1);
        } else {
            step_all(live);
            stepped = second;
            /* Even steps that take over a second leave the lock free for a while. */
            g_cond_wait_until(&live->stop_requested, &live->lock,
                              g_get_monotonic_time() + BURST_GAP / 1000);
        }
    }
    return NULL;
}

Live *live_new(Store *store, Ingest *ingest, Recent *recent, size_t max_bytes)
{
    Live *live = g_new0(Live, 1);
    live->store = store;
    live->ingest = ingest;
    live->recent = recent;
    live->max_bytes = memory_limit() ? MIN(max_bytes, memory_share(SHARE_LIVE)) : max_bytes;
    live->channels =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)channel_unref);
    live->stored = g_hash_table_new(NULL, NULL);
    live->readers = g_thread_pool_new(run_read, NULL, READING_THREADS, TRUE, NULL);
    g_thread_pool_set_sort_function(live->readers, compare_reads, NULL);
    live->stepper = g_thread_new("live", run_stepper, live);
    return live;
}

void live_set_peers(Live *live, LivePeers peers)
{
    live->peers = peers;
}

void live_free(Live *live)
{
    g_mutex_lock(&live->lock);
    live->stopping = true;
    g_cond_signal(&live->stop_requested);
    g_mutex_unlock(&live->lock);
    g_thread_join(live->stepper);
    g_thread_pool_free(live->readers, FALSE, TRUE);
    g_hash_table_unref(live->channels);
    g_hash_table_unref(live->stored);
    g_free(live);
}

/* A caller with only some namespaces may take three quarters of what the others leave. */
static bool check_room(Live *live, const char *owner, GError **error)
{
    unsigned all = g_hash_table_size(live->channels), own = holding_of(live, owner).channels;
    if (all >= MAX_LIVE_FEEDS)
        return fail_with(error, KILN_ERROR_LIMIT,
                         "the limit of %d different subscriptions is reached", MAX_LIVE_FEEDS);
    return !*owner || 4 * own < 3 * (MAX_LIVE_FEEDS - (all - own)) ||
           fail_with(error, KILN_ERROR_LIMIT,
                     "these namespaces have their share of the limit of %d different subscriptions",
                     MAX_LIVE_FEEDS);
}

Subscription *live_subscribe(Live *live, WsPeer *peer, const char *id, Topic *topic,
                             const View *view, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&live->lock);
    Channel *channel = g_hash_table_lookup(live->channels, topic->key);
    if (!channel && !check_room(live, topic->owner, error))
        return NULL;
    if (!channel) {
        channel = channel_new(topic, &live->counters);
        g_hash_table_insert(live->channels, channel->topic->key, channel);
        live->counters.feeds++;
        follow(live, topic, true);
        start_read(live, channel, 0, 0);
    }
    return channel_join(channel, peer, id, view);
}

void live_unsubscribe(Live *live, Subscription *subscription)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&live->lock);
    Channel *channel = subscription->channel;
    subscription_free(subscription);
    if (channel && !channel->subscriptions->len)
        close_channel(live, channel, NULL);
}

bool live_has_ended(Live *live, const Subscription *subscription)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&live->lock);
    return !subscription->channel;
}

void live_note_stored(Live *live, int64_t time)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&live->stored_lock);
    if (time < time_now())
        g_hash_table_add(live->stored, GSIZE_TO_POINTER(time / WINDOW_NS));
}

json_t *live_status(Live *live)
{
    const LiveCounters *counters = &live->counters;
    return json_pack("{s:I, s:I, s:I}", "subscriptions", (json_int_t)counters->subscriptions,
                     "computations", (json_int_t)counters->feeds, "bytes",
                     (json_int_t)counters->bytes);
}

void live_write_metrics(Live *live, GString *out)
{
    const LiveCounters *counters = &live->counters;
    metrics_gauge(out, "kiln_live_subscriptions", "Open subscriptions.",
                  (double)counters->subscriptions);
    metrics_gauge(out, "kiln_live_computations",
                  "Sliding windows, which equal subscriptions share.", (double)counters->feeds);
    metrics_gauge(out, "kiln_live_bytes", "Memory that the sliding windows hold.",
                  (double)counters->bytes);
    metrics_counter(out, "kiln_live_messages_total", "Snapshots and deltas sent.",
                    (double)counters->messages);
    metrics_counter(out, "kiln_live_message_bytes_total", "Bytes of snapshots and deltas sent.",
                    (double)counters->message_bytes);
    metrics_counter(out, "kiln_live_skipped_total", "Updates that a slow client was not sent.",
                    (double)counters->skipped);
}
