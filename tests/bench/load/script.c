#include "tests/bench/load/script.h"

#include "lib/base/error.h"
#include "lib/base/proto.h"
#include "proto/agent.pb-c.h"

#define PATIENCE_MS 1000

typedef struct {
    int64_t due; /* 0 for at once */
    GBytes *message;
} Line;

struct Script {
    GArray *lines;
    unsigned windows;
};

static void answer(Stream *stream, Kiln__CollectorMessage__MessageCase kind, void *body)
{
    Kiln__CollectorMessage reply = KILN__COLLECTOR_MESSAGE__INIT;
    reply.message_case = kind;
    reply.welcome = body; /* the members of a oneof share their place */
    g_autoptr(GBytes) bytes = proto_pack(&reply);
    stream_receive(stream, bytes, NULL);
}

static void take_messages(Script *script, Stream *stream, int64_t due)
{
    for (GBytes *message; (message = stream_next_message(stream));)
        g_array_append_vals(script->lines, &(Line){due, message}, 1);
}

Script *script_new(Stream *stream)
{
    Script *script = g_new0(Script, 1);
    script->lines = g_array_new(FALSE, FALSE, sizeof(Line));
    stream_connected(stream);
    take_messages(script, stream, 0);
    Kiln__Welcome welcome = KILN__WELCOME__INIT;
    welcome.protocol_version = STREAM_PROTOCOL_VERSION;
    welcome.revision = STREAM_REVISION;
    answer(stream, KILN__COLLECTOR_MESSAGE__MESSAGE_WELCOME, &welcome);
    return script;
}

void script_add(Script *script, Stream *stream, int64_t second)
{
    take_messages(script, stream, (second + 1) * NS_PER_SECOND);
    if ((second + 1) % WINDOW_SECONDS)
        return;
    Kiln__Ack ack = KILN__ACK__INIT;
    ack.window = second + 1 - WINDOW_SECONDS;
    answer(stream, KILN__COLLECTOR_MESSAGE__MESSAGE_ACK, &ack);
    script->windows++;
}

static bool await_reply(WebSocket *socket, int timeout_ms, unsigned *acknowledged, Delays *delays,
                        GError **error)
{
    g_autoptr(GBytes) bytes = NULL;
    if (!websocket_receive(socket, timeout_ms, &bytes, error))
        return false;
    if (!bytes)
        return true;
    proto_auto Kiln__CollectorMessage *reply = kiln__collector_message__unpack(
        NULL, g_bytes_get_size(bytes), g_bytes_get_data(bytes, NULL));
    if (reply->message_case == KILN__COLLECTOR_MESSAGE__MESSAGE_REFUSAL)
        return fail_with(error, KILN_ERROR_FAILED, "refused: %s", reply->refusal->reason);
    if (reply->message_case == KILN__COLLECTOR_MESSAGE__MESSAGE_ACK) {
        int64_t end = (reply->ack->window + WINDOW_SECONDS) * NS_PER_SECOND;
        delays->acknowledged = MAX(delays->acknowledged, time_now() - end);
        ++*acknowledged;
    }
    return true;
}

bool script_play(const Script *script, WebSocket *socket, Delays *delays, GError **error)
{
    unsigned acknowledged = 0;
    for (unsigned i = 0; i < script->lines->len; i++) {
        const Line *line = &g_array_index(script->lines, Line, i);
        for (int64_t left; (left = line->due - time_now()) > 0;)
            if (!await_reply(socket, (int)(left / NS_PER_MS) + 1, &acknowledged, delays, error))
                return false;
        websocket_send_binary(socket, line->message);
        if (line->due)
            delays->sending = MAX(delays->sending, time_now() - line->due);
    }
    while (acknowledged < script->windows)
        if (!await_reply(socket, PATIENCE_MS, &acknowledged, delays, error))
            return false;
    return true;
}
