#include "collector/fleet/relay.h"

#include "collector/fleet/overlap.h"
#include "collector/live/topic.h"
#include "lib/base/proto.h"
#include "lib/profile/stack_map.h"
#include "lib/profile/table_tail.h"

/* A stream starts again past either of these, so that both ends can let go of it. */
#define MAX_STREAM_BYTES ((size_t)128 << 20)
#define MAX_STREAM_AGE NS_PER_HOUR
/* A map keeps its source table alive, which the ingest may have replaced. */
#define MAX_MAP_AGE (5 * NS_PER_MINUTE)

typedef struct {
    unsigned topics_version; /* of `wanted` */
    bool wanted;
    uint32_t number;    /* in the stream, plus 1; 0 until it is declared */
    uint64_t last_sent; /* the number of an arrival */
    int64_t window;     /* of that arrival */
} SeriesState;

struct Relay {
    Outbox *outbox;
    GArray *topics; /* of Topic, with only a selector and a type's name */
    unsigned topics_version;
    uint64_t last_seen; /* the number of an arrival; goes back when the topics change */

    /* The stream; `table` is NULL between two. */
    StackTable *table;
    TableSize sent;
    GHashTable *series; /* Series *, to its SeriesState */
    uint32_t declared;
    GHashTable *maps; /* by source table */
    int64_t started, maps_started;
    int64_t last_wanted; /* when there last were topics */
};

/* A reply's parts, and the memory that they point into. */
typedef struct {
    GPtrArray *blocks, *new_series, *seconds;
    GArray *stored_windows;
} Parts;

static void topic_clear(void *data)
{
    Topic *topic = data;
    selector_free(topic->selector);
    g_free((char *)topic->type.name);
}

Relay *relay_new(Outbox *outbox)
{
    Relay *relay = g_new(Relay, 1);
    *relay = (Relay){
        .outbox = outbox,
        .topics = g_array_new(FALSE, FALSE, sizeof(Topic)),
        .series = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)series_unref, g_free),
        .maps = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)stack_map_free),
    };
    g_array_set_clear_func(relay->topics, topic_clear);
    return relay;
}

static void end_stream(Relay *relay)
{
    g_clear_pointer(&relay->table, stack_table_unref);
    g_hash_table_remove_all(relay->series);
    g_hash_table_remove_all(relay->maps);
    relay->declared = 0;
    relay->last_seen = 0;
}

void relay_free(Relay *relay)
{
    end_stream(relay);
    g_hash_table_unref(relay->series);
    g_hash_table_unref(relay->maps);
    g_array_unref(relay->topics);
    g_free(relay);
}

void relay_set_topics(Relay *relay, const Kiln__PeerTopics *topics)
{
    g_array_set_size(relay->topics, 0);
    for (size_t i = 0; i < topics->n_topics; i++) {
        /* With a caller's namespaces in it, a selector can be too long to parse. The asker matches
         * again, so sending more is harmless. */
        Topic topic = {selector_parse(topics->topics[i]->selector, 0, NULL) ?: selector_new(),
                       {g_strdup(topics->topics[i]->type)}};
        g_array_append_val(relay->topics, topic);
    }
    relay->topics_version++;
    relay->last_seen = 0;
}

static SeriesState *state_of(Relay *relay, Series *series)
{
    SeriesState *state = g_hash_table_lookup(relay->series, series);
    if (!state)
        g_hash_table_insert(relay->series, series_ref(series), state = g_new0(SeriesState, 1));
    if (state->topics_version == relay->topics_version)
        return state;
    state->topics_version = relay->topics_version;
    state->wanted = false;
    for (unsigned i = 0; i < relay->topics->len && !state->wanted; i++)
        state->wanted =
            topic_match(&g_array_index(relay->topics, Topic, i), series) != MATCHES_NO_SAMPLE;
    return state;
}

static void *keep(Parts *parts, void *block)
{
    g_ptr_array_add(parts->blocks, block);
    return block;
}

#define KEEP_COPY(parts, value) keep(parts, g_memdup2(&(value), sizeof(value)))

static void declare(Parts *parts, const Series *series)
{
    Kiln__Type type = KILN__TYPE__INIT;
    type.name = (char *)series->type.name;
    type.unit = (char *)series->type.unit;
    type.snapshot = series->type.kind == TYPE_SNAPSHOT;
    Kiln__Series message = KILN__SERIES__INIT;
    message.type = KEEP_COPY(parts, type);
    message.labels = keep(parts, labels_to_proto(series->labels));
    message.n_labels = series->labels->count;
    g_ptr_array_add(parts->new_series, KEEP_COPY(parts, message));
}

static Kiln__SeriesSamples *samples_message(Relay *relay, Parts *parts, const IngestSecond *second,
                                            const GArray *samples, uint32_t series)
{
    Kiln__SeriesSamples message = KILN__SERIES_SAMPLES__INIT;
    message.series = series;
    message.scale = 1;
    message.n_stacks = message.n_counts = message.n_label_sets = samples->len;
    message.stacks = keep(parts, g_new(uint32_t, samples->len));
    message.counts = keep(parts, g_new(uint64_t, samples->len));
    message.label_sets = keep(parts, g_new(uint32_t, samples->len));

    g_autoptr(GRWLockReaderLocker) locker = g_rw_lock_reader_locker_new(second->table_lock);
    StackMap *map = g_hash_table_lookup(relay->maps, second->table);
    if (!map)
        g_hash_table_insert(relay->maps, second->table,
                            map = stack_map_new_sparse(second->table, relay->table));
    for (unsigned i = 0; i < samples->len; i++) {
        Sample sample = g_array_index(samples, Sample, i);
        message.stacks[i] = stack_map_stack(map, sample.stack);
        message.label_sets[i] = stack_map_labels(map, sample.labels);
        message.counts[i] = sample.value;
    }
    return KEEP_COPY(parts, message);
}

static void add_second(Relay *relay, Parts *parts, const Arrival *arrival)
{
    const IngestSecond *second = &arrival->second;
    int64_t window = window_floor(second->second);
    g_autoptr(GPtrArray) picked = g_ptr_array_new();
    g_autoptr(GPtrArray) states = g_ptr_array_new();
    for (unsigned i = 0; i < second->entries->len; i++) {
        const StoreEntry *entry = &g_array_index(second->entries, StoreEntry, i);
        SeriesState *state = state_of(relay, entry->series);
        /* A window that was begun is finished: a later subscription takes it to be whole. */
        if ((!state->wanted && window != state->window) || state->last_sent >= arrival->number)
            continue;
        state->window = window;
        if (!state->number) {
            state->number = ++relay->declared;
            declare(parts, entry->series);
        }
        g_ptr_array_add(states, state);
        g_ptr_array_add(picked,
                        samples_message(relay, parts, second, entry->samples, state->number - 1));
    }
    /* Only now, since a series may have several entries. */
    for (unsigned i = 0; i < states->len; i++)
        ((SeriesState *)states->pdata[i])->last_sent = arrival->number;
    if (!picked->len)
        return;

    Kiln__PeerSecond message = KILN__PEER_SECOND__INIT;
    message.run_id = (char *)second->run_id;
    message.second = second->second;
    message.samples = keep(parts, g_ptr_array_steal(picked, &message.n_samples));
    g_ptr_array_add(parts->seconds, KEEP_COPY(parts, message));
}

static void add_stored_window(Parts *parts, int64_t window)
{
    GArray *windows = parts->stored_windows;
    if (!windows->len || g_array_index(windows, int64_t, windows->len - 1) != window)
        g_array_append_val(windows, window);
}

/* Returns whether a new stream starts. */
static bool tend_stream(Relay *relay, int64_t now)
{
    if (relay->table && stack_table_bytes(relay->table) < MAX_STREAM_BYTES &&
        now - relay->started < MAX_STREAM_AGE) {
        if (now - relay->maps_started >= MAX_MAP_AGE) {
            g_hash_table_remove_all(relay->maps);
            relay->maps_started = now;
        }
        return false;
    }
    end_stream(relay);
    relay->table = stack_table_new();
    relay->sent = EMPTY_TABLE_SIZE;
    relay->started = relay->maps_started = now;
    return true;
}

GBytes *relay_pack(Relay *relay, Kiln__PeerReply reply, int64_t now)
{
    if (relay->topics->len)
        relay->last_wanted = now;
    if (now - relay->last_wanted > WINDOW_NS + LATE_AFTER) {
        reply.restarts = relay->table != NULL;
        end_stream(relay);
        return proto_pack(&reply);
    }
    reply.restarts = tend_stream(relay, now);

    g_autoptr(GPtrArray) blocks = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) new_series = g_ptr_array_new();
    g_autoptr(GPtrArray) seconds = g_ptr_array_new();
    g_autoptr(GArray) stored_windows = g_array_new(FALSE, FALSE, sizeof(int64_t));
    Parts parts = {blocks, new_series, seconds, stored_windows};
    g_autoptr(GPtrArray) arrivals = outbox_after(relay->outbox, relay->last_seen);
    for (unsigned i = 0; i < arrivals->len; i++) {
        const Arrival *arrival = arrivals->pdata[i];
        if (!arrival->second.entries)
            add_stored_window(&parts, arrival->second.second);
        else if (!second_is_late(&arrival->second, now))
            add_second(relay, &parts, arrival);
        relay->last_seen = arrival->number;
    }

    TableSize size = stack_table_size(relay->table);
    g_autoptr(GBytes) tail = table_tail_encode(relay->table, relay->sent, size);
    relay->sent = size;
    reply.table_tail.data = (uint8_t *)g_bytes_get_data(tail, &reply.table_tail.len);
    reply.new_series = (Kiln__Series **)new_series->pdata;
    reply.n_new_series = new_series->len;
    reply.seconds = (Kiln__PeerSecond **)seconds->pdata;
    reply.n_seconds = seconds->len;
    reply.stored_windows = (int64_t *)stored_windows->data;
    reply.n_stored_windows = stored_windows->len;
    return proto_pack(&reply);
}
