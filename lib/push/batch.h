/* What both kinds of push share: the limits, the labels, and the profiles read so far. */
#pragma once

#include "lib/formats/profile_file.h"
#include "lib/push/coverage.h"

typedef struct {
    GPtrArray *profiles;
    size_t bytes_left;
    int64_t now;
} PushBatch;

PushBatch push_batch_start(int64_t now);
void push_batch_clear(PushBatch *batch);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PushBatch, push_batch_clear)

/* The bytes, decompressed if they are gzip, and counted against MAX_PUSH_BYTES. */
GBytes *push_batch_unzip(PushBatch *batch, GBytes *bytes, GError **error);

/* Reads uncompressed pprof. */
ProfileFile *push_read_pprof(GBytes *bytes, GError **error);

/* The nanoseconds that one sample of uncompressed pprof stands for; 0 if its period is no time.
 * `unit` is assumed for a period that has none. */
int64_t push_pprof_period(GBytes *bytes, const char *unit);

/* Moves the file's profiles into the batch. `tags` are the SDK's, with its own names. */
bool push_batch_add(PushBatch *batch, ProfileFile *file, const Labels *tags, StatedTimes times,
                    GError **error);

/* Sets one of the SDK's tags, within MAX_LABELS. */
bool push_tag(Labels *tags, const char *name, const char *value, GError **error);
