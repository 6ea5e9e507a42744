#include "lib/base/sink.h"

#include "lib/base/reserve.h"

Sink sink_new(SinkTake *take, void *data)
{
    return (Sink){g_string_new(NULL), take, data};
}

void sink_clear(Sink *sink)
{
    if (sink->text)
        g_string_free(g_steal_pointer(&sink->text), TRUE);
}

bool sink_take_reserving(void *data, const char *bytes, size_t length)
{
    return memory_reserve(length, NULL) && g_string_append_len(data, bytes, (gssize)length);
}

bool sink_flush(Sink *sink)
{
    if (!sink->take)
        return true;
    sink->failed = sink->failed || !sink->take(sink->data, sink->text->str, sink->text->len);
    g_string_truncate(sink->text, 0);
    return !sink->failed;
}

bool sink_write(Sink *sink, const void *bytes, size_t length)
{
    for (size_t at = 0; at < length && sink_flow(sink); at += SINK_BLOCK_BYTES)
        g_string_append_len(sink->text, (const char *)bytes + at,
                            (gssize)MIN(length - at, SINK_BLOCK_BYTES));
    return sink_flow(sink);
}

GBytes *sink_steal_bytes(Sink *sink)
{
    return g_string_free_to_bytes(g_steal_pointer(&sink->text));
}
