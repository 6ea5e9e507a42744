/* The decoding thread: it takes every session's messages in the order of their arrival. */
#include "collector/ingest/ingest.h"

#include <stdatomic.h>
#include <zstd.h>

#include "collector/ingest/agents_work.h"
#include "collector/ingest/committer.h"
#include "collector/ingest/tap_ledger.h"
#include "collector/memory/budget.h"
#include "lib/base/metrics.h"
#include "lib/base/proto.h"
#include "lib/base/reserve.h"

#define MAX_UNPACKED_BYTES ((size_t)256 << 20)
#define MAX_NAME_BYTES 256
#define BYTES_PER_MESSAGE 64
#define EXPIRY_INTERVAL (10 * NS_PER_SECOND)

typedef enum {
    EVENT_MESSAGE,
    EVENT_TOO_LARGE,
    EVENT_CLOSE,
    EVENT_STOP,
} EventKind;

typedef struct {
    EventKind kind;
    AgentSession *session;
    size_t length;
    void *bytes;
} Event;

struct Ingest {
    IngestTap *tap;
    void *tap_data;
    Registry *registry;
    Committer *committer;
    GThread *thread;
    GAsyncQueue *events;
    atomic_size_t undecoded_bytes;
    atomic_uint_fast64_t received_bytes;

    /* The decoding thread's. */
    SharedTables tables;
    TapLedger *ledger;
    GHashTable *sessions; /* the newest of each connected run, by run id */
    uint64_t sessions_begun;
    int64_t expired_at;
};

static bool check_hello(const Kiln__Hello *hello, GError **error)
{
    if (hello->protocol_version != PROTOCOL_VERSION)
        return fail_with(error, KILN_ERROR_INVALID,
                         "the agent speaks protocol version %u, and this collector version %d: run "
                         "the same release of both",
                         hello->protocol_version, PROTOCOL_VERSION);
    if (!*hello->run_id)
        return fail_with(error, KILN_ERROR_INVALID, "Hello has no run id");
    if (strlen(hello->run_id) > MAX_NAME_BYTES || strlen(hello->node) > MAX_NAME_BYTES ||
        strlen(hello->agent_version) > MAX_NAME_BYTES)
        return fail_with(error, KILN_ERROR_LIMIT, "a name in Hello is past the limit of %d bytes",
                         MAX_NAME_BYTES);
    return true;
}

static bool on_hello(Ingest *ingest, AgentSession *session, const Kiln__Hello *hello,
                     GError **error)
{
    if (!check_hello(hello, error))
        return false;
    session->number = ++ingest->sessions_begun;
    session->run_id = g_strdup(hello->run_id);
    session->node = g_strdup(hello->node);
    session->reader = batch_reader_new(&ingest->tables);

    /* An agent notices a dead connection before the collector does. */
    AgentSession *old = g_hash_table_lookup(ingest->sessions, session->run_id);
    if (old && !old->broken) {
        old->broken = true;
        committer_end_session(ingest->committer, old, "the same run has connected again");
    }
    g_hash_table_replace(ingest->sessions, session->run_id, session);
    committer_set_agents(ingest->committer, g_hash_table_size(ingest->sessions));
    registry_connected(ingest->registry, hello, time_now());
    session_welcome(session);
    return true;
}

static bool on_batch(Ingest *ingest, AgentSession *session, const Kiln__Batch *batch,
                     GError **error)
{
    BatchResult result;
    if (!batch_reader_add(session->reader, batch, &result, error))
        return false;

    g_autoptr(GArray) entries = result.second;
    IngestSecond second = {batch->second * NS_PER_SECOND, result.table, &ingest->tables.lock,
                           entries, session->run_id};
    if (entries && ingest->tap && second.second <= time_now() + STORE_MAX_AHEAD &&
        tap_ledger_admit(ingest->ledger, session->run_id, session->number, &second,
                         result.sealed != NULL))
        ingest->tap(&second, ingest->tap_data);
    if (result.sealed) {
        session->unwanted_epoch = result.unwanted_epoch;
        committer_add(ingest->committer, session, result.sealed);
    }
    return true;
}

/* One message. Until it is used, its decoding may start again when there is more memory. */
typedef struct {
    Ingest *ingest;
    const Event *event;
    GBytes *expanded;

    size_t bytes; /* to read a batch, once it has been unpacked */
    bool is_used;
} Decoding;

static Kiln__AgentMessage *unpack_bytes(const void *bytes, size_t length, GError **error)
{
    return proto_unpack_reserving(&kiln__agent_message__descriptor, bytes, length,
                                  MAX_UNPACKED_BYTES, error);
}

static Kiln__AgentMessage *unpack(Decoding *decoding, GError **error)
{
    const Event *event = decoding->event;
    AgentSession *session = event->session;
    if (!decoding->expanded) {
        proto_auto Kiln__AgentMessage *outer = unpack_bytes(event->bytes, event->length, error);
        if (!outer || outer->message_case != KILN__AGENT_MESSAGE__MESSAGE_COMPRESSED)
            return g_steal_pointer(&outer);

        ProtobufCBinaryData frame = outer->compressed;
        size_t stated = ZSTD_getFrameContentSize(frame.data, frame.len);
        if (stated <= INGEST_MAX_MESSAGE_BYTES && !memory_reserve(stated, error))
            return NULL;
        if (!session->history)
            session->history = history_new();
        decoding->expanded = history_expand(session->history, frame.data, frame.len,
                                            INGEST_MAX_MESSAGE_BYTES, error);
    }
    return decoding->expanded ? unpack_bytes(g_bytes_get_data(decoding->expanded, NULL),
                                             g_bytes_get_size(decoding->expanded), error)
                              : NULL;
}

static bool on_message(Ingest *ingest, AgentSession *session, const Kiln__AgentMessage *message,
                       GError **error)
{
    bool is_hello = message->message_case == KILN__AGENT_MESSAGE__MESSAGE_HELLO;
    if (is_hello == (session->run_id != NULL))
        return fail_with(error, KILN_ERROR_INVALID, "Hello must come first, and only once");
    if (is_hello)
        return on_hello(ingest, session, message->hello, error);

    registry_heard(ingest->registry, session->run_id, time_now());
    if (message->message_case == KILN__AGENT_MESSAGE__MESSAGE_STATUS)
        registry_set_status(ingest->registry, session->run_id, message->status->json);
    if (message->message_case == KILN__AGENT_MESSAGE__MESSAGE_GOODBYE)
        registry_finished(ingest->registry, session->run_id);
    /* Any other kind is a newer agent's, and is left out. */
    return message->message_case != KILN__AGENT_MESSAGE__MESSAGE_BATCH ||
           on_batch(ingest, session, message->batch, error);
}

static bool try_to_decode(void *data, GError **error)
{
    Decoding *decoding = data;
    proto_auto Kiln__AgentMessage *message = unpack(decoding, error);
    if (!message)
        return false;
    const BatchReader *reader = decoding->event->session->reader;
    if (message->message_case == KILN__AGENT_MESSAGE__MESSAGE_BATCH && reader &&
        !batch_reader_skips(reader, message->batch)) {
        decoding->bytes = agents_work_to_read(message->batch);
        if (!memory_reserve(decoding->bytes, error))
            return false;
    }
    /* It keeps what it has reserved, and nothing that follows is refused. */
    MemoryGate gate = memory_swap_gate((MemoryGate){0});
    decoding->is_used = true;
    bool done = on_message(decoding->ingest, decoding->event->session, message, error);
    memory_swap_gate(gate);
    return done;
}

/* A window that can never fit is refused on the open connection: closing it could lose the refusal,
 * and the agent would send that window for ever. */
static bool decode_within_budget(Ingest *ingest, const Event *event, GError **error)
{
    if (event->kind == EVENT_TOO_LARGE)
        return fail_with(error, KILN_ERROR_LIMIT, "a message is past the limit of %d MiB",
                         INGEST_MAX_MESSAGE_BYTES >> 20);
    Decoding decoding = {ingest, event};
    bool done = agents_work_run("decoding", event->session->run_id, try_to_decode, &decoding,
                                &decoding.bytes, error);
    if (!done && !decoding.is_used && decoding.bytes && (*error)->code == KILN_ERROR_LIMIT) {
        batch_reader_refuse(event->session->reader, g_steal_pointer(error));
        decoding.bytes = 0;
        done = agents_work_run("decoding", event->session->run_id, try_to_decode, &decoding,
                               &decoding.bytes, error);
    }
    g_clear_pointer(&decoding.expanded, g_bytes_unref);
    return done;
}

static void decode(Ingest *ingest, Event *event)
{
    AgentSession *session = event->session;
    g_autoptr(GError) error = NULL;
    if (!session->broken && !session_has_ended(session) &&
        !decode_within_budget(ingest, event, &error)) {
        g_warning("closing an agent's connection: %s", error->message);
        session->broken = true;
        committer_end_session(ingest->committer, session, error->message);
    }
    g_free(event->bytes);
    ingest->undecoded_bytes -= event->length + BYTES_PER_MESSAGE;
    session_dequeued(session, event->length + BYTES_PER_MESSAGE);
}

static void on_close(Ingest *ingest, AgentSession *session)
{
    if (session->run_id) {
        if (g_hash_table_lookup(ingest->sessions, session->run_id) == session)
            g_hash_table_remove(ingest->sessions, session->run_id);
        committer_set_agents(ingest->committer, g_hash_table_size(ingest->sessions));
        registry_disconnected(ingest->registry, session->run_id);
        tap_ledger_detach(ingest->ledger, session->run_id, session->number);
        batch_reader_free(session->reader);
    }
    session_unref(session);
}

static void forget_old_runs(Ingest *ingest)
{
    int64_t now = time_now();
    if (ABS(now - ingest->expired_at) < EXPIRY_INTERVAL)
        return;
    ingest->expired_at = now;
    g_autoptr(GPtrArray) expired = registry_expire(ingest->registry, now);
    for (unsigned i = 0; i < expired->len; i++)
        tap_ledger_forget(ingest->ledger, expired->pdata[i]);
}

static void *decode_until_stopped(void *data)
{
    Ingest *ingest = data;
    for (;;) {
        g_autofree Event *event = g_async_queue_timeout_pop(ingest->events, EXPIRY_INTERVAL / 1000);
        if (event && event->kind == EVENT_STOP)
            return NULL;
        if (event && event->kind == EVENT_CLOSE)
            on_close(ingest, event->session);
        else if (event)
            decode(ingest, event);
        forget_old_runs(ingest);
    }
}

static void post(Ingest *ingest, Event event)
{
    g_async_queue_push(ingest->events, g_memdup2(&event, sizeof event));
}

Ingest *ingest_new(Store *store, IngestTap *tap, void *tap_data)
{
    Ingest *ingest = g_new0(Ingest, 1);
    ingest->tap = tap;
    ingest->tap_data = tap_data;
    ingest->registry = registry_new();
    ingest->committer = committer_new(store, ingest->registry);
    ingest->events = g_async_queue_new();
    g_rw_lock_init(&ingest->tables.lock);
    ingest->ledger = tap_ledger_new();
    ingest->sessions = g_hash_table_new(g_str_hash, g_str_equal);
    ingest->thread = g_thread_new("decode", decode_until_stopped, ingest);
    return ingest;
}

void ingest_on_stored(Ingest *ingest, IngestStored *stored, void *data)
{
    committer_on_stored(ingest->committer, stored, data);
}

Registry *ingest_registry(Ingest *ingest)
{
    return ingest->registry;
}

void ingest_free(Ingest *ingest)
{
    post(ingest, (Event){EVENT_STOP});
    g_thread_join(ingest->thread);
    committer_free(ingest->committer);
    g_async_queue_unref(ingest->events);
    g_hash_table_unref(ingest->sessions);
    tap_ledger_free(ingest->ledger);
    shared_tables_clear(&ingest->tables);
    registry_free(ingest->registry);
    g_free(ingest);
}

AgentSession *agent_session_open(Ingest *ingest, const AgentTransport *transport, void *connection)
{
    return session_new(ingest, transport, connection);
}

void agent_session_receive(AgentSession *session, const void *bytes, size_t length)
{
    Ingest *ingest = session->owner;
    ingest->received_bytes += length;
    Event event = {EVENT_TOO_LARGE, session};
    if (length <= INGEST_MAX_MESSAGE_BYTES)
        event = (Event){EVENT_MESSAGE, session, length, g_memdup2(bytes, length)};
    size_t held = event.length + BYTES_PER_MESSAGE;
    size_t before = atomic_fetch_add(&ingest->undecoded_bytes, held);
    session_queued(session, held, before + held > memory_share(SHARE_UNDECODED));
    post(ingest, event);
}

void agent_session_close(AgentSession *session)
{
    session_detach(session);
    post(session->owner, (Event){EVENT_CLOSE, session});
}

json_t *ingest_agents(Ingest *ingest)
{
    return registry_to_json(ingest->registry, time_now());
}

GHashTable *ingest_silent_nodes(Ingest *ingest)
{
    return registry_silent_nodes(ingest->registry, time_now());
}

void ingest_write_metrics(Ingest *ingest, GString *out)
{
    registry_write_metrics(ingest->registry, out);
    metrics_counter(out, "kiln_ingest_received_bytes_total", "Bytes of agents' messages.",
                    (double)ingest->received_bytes);
    metrics_gauge(out, "kiln_ingest_waiting_bytes", "Bytes not yet decoded or committed.",
                  (double)(ingest->undecoded_bytes + committer_waiting_bytes(ingest->committer)));
}
