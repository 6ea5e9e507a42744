/* Compresses the messages of one connection, each with what the last few held as its dictionary.
 * Both ends keep a History, and give it the same messages in the same order. It costs far less
 * memory than a zstd stream does, which counts for a server of thousands of connections. */
#pragma once

#include <glib.h>

#define HISTORY_BYTES ((size_t)64 << 10)

typedef struct History History;

History *history_new(void);
void history_free(History *history);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(History, history_free)

/* One zstd frame. `breaks` are the rising offsets (of size_t) at which the kind of data changes. */
GBytes *history_compress(History *history, GBytes *message, const GArray *breaks);

/* Refuses a message of more than `limit` bytes. After an error the history is of no more use. */
GBytes *history_expand(History *history, const void *frame, size_t length, size_t limit,
                       GError **error);
