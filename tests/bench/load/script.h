/* All that one agent will send, made beforehand by its Stream and then played in real time. Making
 * it takes more CPU time than collecting it, and real nodes would not take that from the collector.
 */
#pragma once

#include "agent/upload/stream.h"
#include "lib/net/websocket_client.h"

typedef struct Script Script;

/* Takes the Hello of a stream that has not connected, and welcomes it. */
Script *script_new(Stream *stream);

/* Takes what the stream has to send once `second` is over, and acknowledges a window that ended. */
void script_add(Script *script, Stream *stream, int64_t second);

/* The longest delays, in nanoseconds. */
typedef struct {
    int64_t sending;      /* from the end of a second until its batch was queued */
    int64_t acknowledged; /* from the end of a window until it was durable */
} Delays;

/* Returns when every window has been acknowledged. */
bool script_play(const Script *script, WebSocket *socket, Delays *delays, GError **error);
