/* The frames of RFC 6455, as a client writes and reads them. No I/O, and no extensions. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef enum {
    FRAME_CONTINUATION = 0,
    FRAME_TEXT = 1,
    FRAME_BINARY = 2,
    FRAME_CLOSE = 8,
    FRAME_PING = 9,
    FRAME_PONG = 10,
} FrameKind;

/* A whole message as one masked frame. */
GBytes *websocket_frame_new(FrameKind kind, const void *payload, size_t size);

typedef struct FrameReader FrameReader;

/* Takes a whole message or a control frame's payload, which has a NUL after its last byte. */
typedef void (*FrameFunc)(FrameKind kind, GBytes *payload, void *data);

FrameReader *frame_reader_new(size_t max_message_bytes, FrameFunc deliver, void *data);
void frame_reader_free(FrameReader *reader);

/* Reads the next bytes of the stream, cut anywhere. Fails with LIMIT or INVALID. */
bool frame_reader_feed(FrameReader *reader, const guint8 *bytes, size_t size, GError **error);
