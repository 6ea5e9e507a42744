#include "collector/ingest/session.h"

#include "lib/base/proto.h"

/* An agent that is catching up waits for the decoder, and does not keep the others waiting. */
#define MAX_QUEUED_BYTES (256 << 10)

AgentSession *session_new(void *owner, const AgentTransport *transport, void *connection)
{
    AgentSession *session = g_atomic_rc_box_new0(AgentSession);
    session->owner = owner;
    session->transport = transport;
    session->connection = connection;
    return session;
}

AgentSession *session_ref(AgentSession *session)
{
    return g_atomic_rc_box_acquire(session);
}

static void clear_session(void *data)
{
    AgentSession *session = data;
    history_free(session->history);
    g_free(session->run_id);
    g_free(session->node);
}

void session_unref(AgentSession *session)
{
    g_atomic_rc_box_release_full(session, clear_session);
}

static void set_paused(AgentSession *session, bool paused)
{
    if (session->transport && session->paused != paused)
        session->transport->pause(session->connection, paused);
    session->paused = paused;
}

void session_queued(AgentSession *session, size_t bytes, bool all_are_behind)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&session->lock);
    session->queued_bytes += bytes;
    if (all_are_behind || session->queued_bytes > MAX_QUEUED_BYTES)
        set_paused(session, true);
}

void session_dequeued(AgentSession *session, size_t bytes)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&session->lock);
    session->queued_bytes -= bytes;
    if (!session->queued_bytes)
        set_paused(session, false);
}

void session_detach(AgentSession *session)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&session->lock);
    session->transport = NULL;
}

bool session_has_ended(AgentSession *session)
{
    return g_atomic_int_get(&session->ended);
}

static void send_reply(AgentSession *session, Kiln__CollectorMessage__MessageCase kind, void *body)
{
    Kiln__CollectorMessage reply = KILN__COLLECTOR_MESSAGE__INIT;
    reply.message_case = kind;
    reply.welcome = body; /* the members of a oneof share their place */
    g_autoptr(GBytes) bytes = proto_pack(&reply);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&session->lock);
    if (session->transport)
        session->transport->send(session->connection, bytes);
}

void session_welcome(AgentSession *session)
{
    Kiln__Welcome welcome = KILN__WELCOME__INIT;
    welcome.protocol_version = PROTOCOL_VERSION;
    welcome.revision = PROTOCOL_REVISION;
    send_reply(session, KILN__COLLECTOR_MESSAGE__MESSAGE_WELCOME, &welcome);
}

void session_acknowledge(AgentSession *session, int64_t window)
{
    Kiln__Ack ack = KILN__ACK__INIT;
    ack.window = window / NS_PER_SECOND;
    ack.end_epoch = session->unwanted_epoch;
    send_reply(session, KILN__COLLECTOR_MESSAGE__MESSAGE_ACK, &ack);
}

static void send_refusal(AgentSession *session, int64_t window, const char *reason, bool permanent)
{
    g_autofree char *text = g_utf8_make_valid(reason, -1);
    Kiln__Refusal refusal = KILN__REFUSAL__INIT;
    refusal.window = window / NS_PER_SECOND;
    refusal.reason = text;
    refusal.permanent = permanent;
    send_reply(session, KILN__COLLECTOR_MESSAGE__MESSAGE_REFUSAL, &refusal);
}

void session_refuse(AgentSession *session, int64_t window, const char *reason)
{
    send_refusal(session, window, reason, true);
}

void session_end(AgentSession *session, int64_t window, const char *reason)
{
    if (!g_atomic_int_compare_and_exchange(&session->ended, false, true))
        return;
    send_refusal(session, window, reason, false);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&session->lock);
    if (session->transport)
        session->transport->close(session->connection);
    session->transport = NULL;
}
