#include "lib/net/websocket_frames.h"

#include "lib/base/error.h"

/* The first byte holds these and the kind; the second, the mask's bit and a length. */
#define LAST_BIT 0x80
#define RESERVED_BITS 0x70
#define KIND_BITS 0x0f
#define MASK_BIT 0x80
#define LONGEST_SHORT 125
#define TWO_BYTES_FOLLOW 126
#define EIGHT_BYTES_FOLLOW 127
#define MAX_HEADER_BYTES 10

static size_t length_bytes(guint8 second)
{
    return second == EIGHT_BYTES_FOLLOW ? 8 : second == TWO_BYTES_FOLLOW ? 2 : 0;
}

static void copy_masked(guint8 *to, const guint8 *from, size_t size, guint32 key)
{
    guint64 wide = (guint64)key << 32 | key;
    size_t i = 0;
    for (guint64 word; i + sizeof word <= size; i += sizeof word) {
        memcpy(&word, from + i, sizeof word);
        word ^= wide;
        memcpy(to + i, &word, sizeof word);
    }
    for (; i < size; i++)
        to[i] = from[i] ^ ((const guint8 *)&key)[i % sizeof key];
}

GBytes *websocket_frame_new(FrameKind kind, const void *payload, size_t size)
{
    guint32 key = g_random_int();
    guint8 *frame = g_malloc(MAX_HEADER_BYTES + sizeof key + size), *end = frame;
    guint8 length = size > G_MAXUINT16     ? EIGHT_BYTES_FOLLOW
                    : size > LONGEST_SHORT ? TWO_BYTES_FOLLOW
                                           : size;
    *end++ = LAST_BIT | kind;
    *end++ = MASK_BIT | length;
    for (size_t i = length_bytes(length); i > 0; i--)
        *end++ = (guint64)size >> 8 * (i - 1);
    memcpy(end, &key, sizeof key);
    end += sizeof key;
    copy_masked(end, payload, size, key);
    return g_bytes_new_take(frame, end - frame + size);
}

struct FrameReader {
    size_t max_message_bytes;
    FrameFunc deliver;
    void *data;

    guint8 header[MAX_HEADER_BYTES];
    size_t header_size;
    guint64 payload_left;   /* 0 while the header is read */
    FrameKind message_kind; /* FRAME_CONTINUATION between messages */
    GByteArray *message;    /* a control frame may come between its fragments */
    GByteArray *control;
};

FrameReader *frame_reader_new(size_t max_message_bytes, FrameFunc deliver, void *data)
{
    FrameReader *reader = g_new(FrameReader, 1);
    *reader = (FrameReader){max_message_bytes, deliver, data, .message = g_byte_array_new(),
                            .control = g_byte_array_new()};
    return reader;
}

void frame_reader_free(FrameReader *reader)
{
    g_byte_array_unref(reader->message);
    g_byte_array_unref(reader->control);
    g_free(reader);
}

static FrameKind kind_of(const FrameReader *reader)
{
    return reader->header[0] & KIND_BITS;
}

static bool is_control(const FrameReader *reader)
{
    return kind_of(reader) >= FRAME_CLOSE;
}

static bool is_allowed(const FrameReader *reader)
{
    FrameKind kind = kind_of(reader);
    if (reader->header[0] & RESERVED_BITS || reader->header[1] & MASK_BIT)
        return false;
    if (is_control(reader))
        return kind <= FRAME_PONG && reader->header[0] & LAST_BIT &&
               reader->header[1] <= LONGEST_SHORT;
    if (reader->message_kind != FRAME_CONTINUATION)
        return kind == FRAME_CONTINUATION;
    return kind == FRAME_TEXT || kind == FRAME_BINARY;
}

static bool begin_frame(FrameReader *reader, GError **error)
{
    if (!is_allowed(reader))
        return fail_with(error, KILN_ERROR_INVALID, "a WebSocket frame cannot start with %02x %02x",
                         reader->header[0], reader->header[1]);
    reader->payload_left = reader->header_size == 2 ? reader->header[1] : 0;
    for (size_t i = 2; i < reader->header_size; i++)
        reader->payload_left = reader->payload_left << 8 | reader->header[i];
    if (is_control(reader))
        return true;
    if (reader->payload_left > reader->max_message_bytes - reader->message->len)
        return fail_with(error, KILN_ERROR_LIMIT, "a message is over the limit of %zu bytes",
                         reader->max_message_bytes);
    if (kind_of(reader) != FRAME_CONTINUATION)
        reader->message_kind = kind_of(reader);
    return true;
}

static void deliver(FrameReader *reader, FrameKind kind, GByteArray *payload)
{
    size_t size = payload->len;
    g_byte_array_append(payload, (const guint8 *)"", 1);
    reader->deliver(kind, g_bytes_new_take(g_byte_array_steal(payload, NULL), size), reader->data);
}

static void end_frame(FrameReader *reader)
{
    reader->header_size = 0;
    if (is_control(reader)) {
        deliver(reader, kind_of(reader), reader->control);
    } else if (reader->header[0] & LAST_BIT) {
        deliver(reader, reader->message_kind, reader->message);
        reader->message_kind = FRAME_CONTINUATION;
    }
}

bool frame_reader_feed(FrameReader *reader, const guint8 *bytes, size_t size, GError **error)
{
    for (size_t at = 0; at < size;) {
        if (reader->payload_left > 0) {
            size_t taken = MIN(reader->payload_left, size - at);
            g_byte_array_append(is_control(reader) ? reader->control : reader->message, bytes + at,
                                taken);
            reader->payload_left -= taken;
            at += taken;
        } else {
            reader->header[reader->header_size++] = bytes[at++];
            if (reader->header_size < 2 + length_bytes(reader->header[1]))
                continue;
            if (!begin_frame(reader, error))
                return false;
        }
        if (reader->payload_left == 0)
            end_frame(reader);
    }
    return true;
}
