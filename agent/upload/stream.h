/* The agent's side of proto/agent.proto, with no socket, clock or thread: seconds of samples and
 * the collector's replies go in, and messages come out. It keeps each window until the collector
 * has acknowledged it, and sends what is unacknowledged again on a new connection.
 *
 *     stream_connected(stream);
 *     each second:    stream_add(stream, second, profiles, dropped);
 *     when writable:  while ((message = stream_next_message(stream))) send(message);
 *     on a reply:     if (!stream_receive(stream, reply, &error)) connect again; */
#pragma once

#include "lib/profile/profile.h"

#define STREAM_PROTOCOL_VERSION 1

/* The least that a collector must have; see Welcome. */
#define STREAM_REVISION 1

/* Past either buffer bound, the oldest windows are dropped and counted. */
#define STREAM_BUFFER_SECONDS (30 * 60)
#define STREAM_BUFFER_BYTES ((size_t)64 << 20)

/* A new epoch, with an empty table, starts each hour, when the collector asks, and past either of
 * these. */
#define STREAM_TABLE_BYTES ((size_t)12 << 20)
#define STREAM_MAX_SERIES 4096

typedef struct {
    const char *node;
    unsigned buffer_seconds; /* 0 in any of these picks the default above */
    size_t buffer_bytes;
    size_t table_bytes;
    unsigned revision;
} StreamOptions;

typedef struct {
    uint64_t windows_acknowledged;
    uint64_t windows_overflowed; /* dropped at the buffer's bound */
    uint64_t windows_refused;    /* dropped because the collector refused them for good */
    uint64_t bytes_sent;
    uint64_t epochs;
    unsigned windows_waiting; /* sealed and not yet acknowledged */
    size_t buffered_bytes;    /* samples, tables and series */
} StreamStats;

typedef struct Stream Stream;

Stream *stream_new(const StreamOptions *options);
void stream_free(Stream *stream);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Stream, stream_free)

/* Adds what was sampled in one Unix second: a Profile for each series that was being profiled,
 * with or without samples, whose `pod_time` says for how long. The profiles stay the caller's and
 * may be on any table; keeping to one table for long saves translating its stacks again.
 *
 * Seconds may be skipped. One that does not rise is added to the next that does, and a clock that
 * goes back by more than a window starts a new run, so that samples keep their own time. */
void stream_add(Stream *stream, int64_t second, const GPtrArray *profiles,
                uint64_t samples_dropped);

/* Seals the open window early, for shutting down. */
void stream_seal(Stream *stream);

/* Seals it too, and says Goodbye once every window has been answered. Nothing may be added after.
 */
void stream_end(Stream *stream);

/* The status to send next, in place of any that is still waiting. Each connection starts with the
 * latest. */
void stream_set_status(Stream *stream, const char *json);

/* Starts a connection: the next message is Hello, and all that is unacknowledged follows Welcome.
 */
void stream_connected(Stream *stream);

/* The next AgentMessage to send, or NULL until more is added or received. */
GBytes *stream_next_message(Stream *stream);

/* Takes a CollectorMessage. False means that this connection is of no more use. */
bool stream_receive(Stream *stream, GBytes *message, GError **error);

/* Whether the collector has welcomed the present connection. */
bool stream_is_welcome(const Stream *stream);

/* Whether this connection's run is over and acknowledged, so the next run needs a new one. */
bool stream_needs_new_connection(const Stream *stream);

StreamStats stream_stats(const Stream *stream);
