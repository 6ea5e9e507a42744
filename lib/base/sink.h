/* Where a writer puts output that may be too long to hold. It appends to `text`, and calls
 * sink_flow between items. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* False once no more is wanted. `length` may be 0. */
typedef bool SinkTake(void *data, const char *bytes, size_t length);

typedef struct {
    GString *text;
    SinkTake *take; /* NULL keeps it all in `text` */
    void *data;
    bool failed;
} Sink;

Sink sink_new(SinkTake *take, void *data);
void sink_clear(Sink *sink);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Sink, sink_clear)

/* Appends to the GString that is its data, while memory_reserve allows. */
SinkTake sink_take_reserving;

/* Passes on all of `text`. These three are false once the writer may as well stop. */
bool sink_flush(Sink *sink);

#define SINK_BLOCK_BYTES ((size_t)64 << 10)

/* Passes it on if there is a block of it. */
static inline bool sink_flow(Sink *sink)
{
    return sink->text->len < SINK_BLOCK_BYTES ? !sink->failed : sink_flush(sink);
}

/* Appends any amount, a block at a time. */
bool sink_write(Sink *sink, const void *bytes, size_t length);

/* All that a sink with no `take` was given. */
GBytes *sink_steal_bytes(Sink *sink);
