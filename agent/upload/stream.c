#include "agent/upload/stream.h"

#include "agent/upload/packing.h"
#include "agent/upload/window.h"
#include "lib/base/error.h"
#include "lib/base/proto.h"
#include "lib/profile/stack_map.h"

#define EPOCH_SECONDS 3600

/* Catching up waits for acknowledgements, so that the collector never has to queue much. */
#define MAX_WINDOWS_IN_FLIGHT 12

typedef struct {
    enum {
        DISCONNECTED,
        MUST_GREET,
        GREETED,
        WELCOME
    } phase;
    unsigned run;
    const Epoch *epoch; /* the one that the collector has, */
    EpochSize known;    /* and how much of it */
    History *history;
    bool status_due;
    bool said_goodbye;
} Connection;

struct Stream {
    StreamOptions options;
    char *id; /* with a run's number, its run id */
    char *status;

    unsigned run;
    int64_t last_second;
    GQueue windows; /* oldest first; only the last can be open */
    GQueue epochs;  /* the last is in use, and the windows need the others */
    int64_t epoch_hour;
    uint64_t unwanted_epoch; /* the last that the collector asked to end */
    uint32_t drops_to_report;
    bool ended;

    StackTable *source;
    StackMap *map; /* from `source` to the epoch in use */

    Connection connection;
    StreamStats stats;
};

Stream *stream_new(const StreamOptions *options)
{
    Stream *stream = g_new0(Stream, 1);
    stream->options = (StreamOptions){
        .node = g_strdup(options->node),
        .buffer_seconds = options->buffer_seconds ? options->buffer_seconds : STREAM_BUFFER_SECONDS,
        .buffer_bytes = options->buffer_bytes ? options->buffer_bytes : STREAM_BUFFER_BYTES,
        .table_bytes = options->table_bytes ? options->table_bytes : STREAM_TABLE_BYTES,
        .revision = options->revision ? options->revision : STREAM_REVISION,
    };
    stream->id = g_uuid_string_random();
    return stream;
}

void stream_free(Stream *stream)
{
    if (!stream)
        return;
    g_clear_pointer(&stream->map, stack_map_free);
    g_queue_clear_full(&stream->windows, (GDestroyNotify)window_free);
    g_queue_clear_full(&stream->epochs, (GDestroyNotify)epoch_free);
    g_free((char *)stream->options.node);
    history_free(stream->connection.history);
    g_free(stream->id);
    g_free(stream->status);
    g_free(stream);
}

static Window *open_window(const Stream *stream)
{
    Window *last = stream->windows.tail ? stream->windows.tail->data : NULL;
    return last && !last->sealed ? last : NULL;
}

static size_t buffered_bytes(const Stream *stream)
{
    size_t bytes = 0;
    for (GList *link = stream->windows.head; link; link = link->next)
        bytes += ((Window *)link->data)->bytes;
    for (GList *link = stream->epochs.head; link; link = link->next)
        bytes += epoch_bytes(link->data);
    return bytes;
}

static void free_unused_epochs(Stream *stream)
{
    const Window *oldest = g_queue_peek_head(&stream->windows);
    while (stream->epochs.length > 1 && !(oldest && oldest->epoch == stream->epochs.head->data)) {
        Epoch *epoch = g_queue_pop_head(&stream->epochs);
        if (stream->connection.epoch == epoch)
            stream->connection.epoch = NULL;
        epoch_free(epoch);
    }
}

static void forget_window(Stream *stream, GList *link)
{
    window_free(link->data);
    g_queue_delete_link(&stream->windows, link);
    free_unused_epochs(stream);
}

/* The count goes to the collector in the next seal that has not gone out yet. */
static void drop_window(Stream *stream, GList *link)
{
    uint32_t lost = 1 + ((Window *)link->data)->windows_dropped_before;
    GList *heir = link->next;
    while (heir && window_is_sent(heir->data))
        heir = heir->next;
    if (heir)
        ((Window *)heir->data)->windows_dropped_before += lost;
    else
        stream->drops_to_report += lost;
    forget_window(stream, link);
}

static void keep_within_bounds(Stream *stream)
{
    unsigned max_windows = MAX(stream->options.buffer_seconds / WINDOW_SECONDS, 1);
    while (stream->windows.length > max_windows ||
           (stream->windows.length > 1 && buffered_bytes(stream) > stream->options.buffer_bytes)) {
        stream->stats.windows_overflowed++;
        drop_window(stream, stream->windows.head);
    }
}

static void end_batch(Stream *stream, Window *window, int64_t second)
{
    window_end_batch(window, second);
    stream->last_second = second;
    if (window->sealed)
        keep_within_bounds(stream);
}

void stream_seal(Stream *stream)
{
    Window *window = open_window(stream);
    if (window)
        end_batch(stream, window, window->start + WINDOW_SECONDS - 1);
}

void stream_end(Stream *stream)
{
    stream_seal(stream);
    stream->ended = true;
}

static Epoch *epoch_for_new_window(Stream *stream, int64_t start)
{
    Epoch *epoch = g_queue_peek_tail(&stream->epochs);
    if (epoch && stream->epoch_hour == start / EPOCH_SECONDS &&
        stream->unwanted_epoch != stream->stats.epochs &&
        epoch_bytes(epoch) < stream->options.table_bytes &&
        epoch_size(epoch).series < STREAM_MAX_SERIES)
        return epoch;

    g_clear_pointer(&stream->map, stack_map_free);
    epoch = epoch_new(++stream->stats.epochs);
    g_queue_push_tail(&stream->epochs, epoch);
    stream->epoch_hour = start / EPOCH_SECONDS;
    free_unused_epochs(stream);
    return epoch;
}

static Window *window_for(Stream *stream, int64_t second)
{
    int64_t start = second - second % WINDOW_SECONDS;
    Window *window = open_window(stream);
    if (window && window->start == start)
        return window;

    stream_seal(stream);
    window = window_new(stream->run, start, epoch_for_new_window(stream, start));
    window->windows_dropped_before = stream->drops_to_report;
    stream->drops_to_report = 0;
    g_queue_push_tail(&stream->windows, window);
    return window;
}

static void add_profile(Stream *stream, Window *window, const Profile *profile)
{
    StackTable *table = epoch_table(window->epoch);
    g_autoptr(Profile) translated = profile_new(profile->type, table);
    translated->pod_time = profile->pod_time;

    if (profile->samples->len > 0 && (!stream->map || stream->source != profile->table)) {
        g_clear_pointer(&stream->map, stack_map_free);
        stream->source = profile->table;
        /* A dense map would take more memory than the epoch that it fills. */
        bool large = stack_table_bytes(profile->table) > 4 * STREAM_TABLE_BYTES;
        stream->map = (large ? stack_map_new_sparse : stack_map_new)(profile->table, table);
    }
    for (guint i = 0; i < profile->samples->len; i++) {
        const Sample *sample = &profile_samples(profile)[i];
        if (sample->value > 0)
            profile_add(translated, stack_map_stack(stream->map, sample->stack),
                        stack_map_labels(stream->map, sample->labels), sample->value);
    }
    profile_compact(translated);
    window_add(window, epoch_add_series(window->epoch, profile), translated);
}

void stream_add(Stream *stream, int64_t second, const GPtrArray *profiles, uint64_t samples_dropped)
{
    if (second < stream->last_second - WINDOW_SECONDS) {
        stream_seal(stream);
        stream->run++;
        stream->last_second = 0;
    }

    Window *window = window_for(stream, MAX(second, stream->last_second + 1));
    window->samples_dropped += samples_dropped;
    for (guint i = 0; i < profiles->len; i++)
        add_profile(stream, window, profiles->pdata[i]);
    if (second > stream->last_second)
        end_batch(stream, window, second);
}

void stream_set_status(Stream *stream, const char *json)
{
    g_free(stream->status);
    stream->status = g_strdup(json);
    stream->connection.status_due = true;
}

static unsigned oldest_run(const Stream *stream)
{
    return stream->windows.head ? ((Window *)stream->windows.head->data)->run : stream->run;
}

void stream_connected(Stream *stream)
{
    history_free(stream->connection.history);
    stream->connection = (Connection){
        .phase = MUST_GREET,
        .run = oldest_run(stream),
        .history = history_new(),
        .status_due = stream->status != NULL,
    };
    for (GList *link = stream->windows.head; link; link = link->next)
        ((Window *)link->data)->batches_sent = 0;
}

static GBytes *hello_message(Stream *stream)
{
    g_autofree char *run_id = g_strdup_printf("%s-%u", stream->id, stream->connection.run);
    Kiln__Hello hello = KILN__HELLO__INIT;
    hello.protocol_version = STREAM_PROTOCOL_VERSION;
    hello.run_id = run_id;
    hello.node = (char *)stream->options.node;
    hello.agent_version = KILN_VERSION;

    Kiln__AgentMessage message = KILN__AGENT_MESSAGE__INIT;
    message.message_case = KILN__AGENT_MESSAGE__MESSAGE_HELLO;
    message.hello = &hello;
    stream->connection.phase = GREETED;
    return proto_pack(&message);
}

static GBytes *status_message(Stream *stream)
{
    Kiln__AgentStatus status = KILN__AGENT_STATUS__INIT;
    status.json = stream->status;

    Kiln__AgentMessage message = KILN__AGENT_MESSAGE__INIT;
    message.message_case = KILN__AGENT_MESSAGE__MESSAGE_STATUS;
    message.status = &status;
    stream->connection.status_due = false;
    return proto_pack(&message);
}

static GBytes *batch_message(Stream *stream)
{
    Connection *connection = &stream->connection;
    GList *link = stream->windows.head;
    for (unsigned in_flight = 1; link && window_is_sent(link->data); link = link->next)
        if (in_flight++ == MAX_WINDOWS_IN_FLIGHT)
            return NULL;

    Window *window = link ? link->data : NULL;
    if (!window || window->run != connection->run || window->batches_sent == window->batches->len)
        return NULL;
    if (connection->epoch != window->epoch) {
        connection->epoch = window->epoch;
        connection->known = EMPTY_EPOCH_SIZE;
    }
    g_autoptr(GBytes) message = window_next_message(window, &connection->known);
    return pack_compressed(connection->history, message);
}

static GBytes *goodbye_message(Stream *stream)
{
    Kiln__Goodbye goodbye = KILN__GOODBYE__INIT;
    Kiln__AgentMessage message = KILN__AGENT_MESSAGE__INIT;
    message.message_case = KILN__AGENT_MESSAGE__MESSAGE_GOODBYE;
    message.goodbye = &goodbye;
    stream->connection.said_goodbye = true;
    return proto_pack(&message);
}

static GBytes *message_after_welcome(Stream *stream)
{
    if (stream->connection.status_due)
        return status_message(stream);
    if (stream->ended && !stream->windows.length && !stream->connection.said_goodbye)
        return goodbye_message(stream);
    return batch_message(stream);
}

GBytes *stream_next_message(Stream *stream)
{
    GBytes *message = NULL;
    if (stream->connection.phase == MUST_GREET)
        message = hello_message(stream);
    else if (stream->connection.phase == WELCOME)
        message = message_after_welcome(stream);
    if (message)
        stream->stats.bytes_sent += g_bytes_get_size(message);
    return message;
}

/* NULL for a window that the buffer has dropped meanwhile. */
static GList *find_window(const Stream *stream, int64_t start)
{
    for (GList *link = stream->windows.head; link; link = link->next) {
        const Window *window = link->data;
        if (window->start == start && window->run == stream->connection.run)
            return link;
    }
    return NULL;
}

static bool on_welcome(Stream *stream, const Kiln__Welcome *welcome, GError **error)
{
    if (welcome->protocol_version != STREAM_PROTOCOL_VERSION ||
        welcome->revision < stream->options.revision)
        return fail_with(error, KILN_ERROR_CONFLICT,
                         "the collector speaks protocol %u.%u and this agent needs %d.%u",
                         welcome->protocol_version, welcome->revision, STREAM_PROTOCOL_VERSION,
                         stream->options.revision);
    stream->connection.phase = WELCOME;
    return true;
}

static void on_ack(Stream *stream, const Kiln__Ack *ack)
{
    stream->unwanted_epoch = ack->end_epoch;
    GList *link = find_window(stream, ack->window);
    if (link && window_is_sent(link->data)) {
        stream->stats.windows_acknowledged++;
        forget_window(stream, link);
    }
}

static bool on_refusal(Stream *stream, const Kiln__Refusal *refusal, GError **error)
{
    if (!refusal->permanent || refusal->window == 0)
        return fail_with(error, refusal->permanent ? KILN_ERROR_FAILED : KILN_ERROR_UNAVAILABLE,
                         "the collector refused the stream: %s", refusal->reason);

    GList *link = find_window(stream, refusal->window);
    if (!link)
        return true;
    g_warning("the collector refused 10 s of profiles, which are dropped: %s", refusal->reason);
    /* What is left of an open window's seconds goes to the next. */
    if (!((Window *)link->data)->sealed)
        stream->last_second = refusal->window + WINDOW_SECONDS - 1;
    stream->stats.windows_refused++;
    drop_window(stream, link);
    return true;
}

bool stream_receive(Stream *stream, GBytes *message, GError **error)
{
    proto_auto Kiln__CollectorMessage *reply = kiln__collector_message__unpack(
        NULL, g_bytes_get_size(message), g_bytes_get_data(message, NULL));
    if (!reply)
        return fail_with(error, KILN_ERROR_INVALID, "the server's reply is not a Kiln collector's");

    switch (reply->message_case) {
    case KILN__COLLECTOR_MESSAGE__MESSAGE_WELCOME:
        return on_welcome(stream, reply->welcome, error);
    case KILN__COLLECTOR_MESSAGE__MESSAGE_ACK:
        on_ack(stream, reply->ack);
        return true;
    case KILN__COLLECTOR_MESSAGE__MESSAGE_REFUSAL:
        return on_refusal(stream, reply->refusal, error);
    default:
        return true;
    }
}

bool stream_is_welcome(const Stream *stream)
{
    return stream->connection.phase == WELCOME;
}

bool stream_needs_new_connection(const Stream *stream)
{
    return stream->connection.run != oldest_run(stream);
}

StreamStats stream_stats(const Stream *stream)
{
    StreamStats stats = stream->stats;
    stats.windows_waiting = stream->windows.length - (open_window(stream) != NULL);
    stats.buffered_bytes = buffered_bytes(stream);
    return stats;
}
