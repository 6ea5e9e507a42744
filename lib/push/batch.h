/* What both kinds of push share: the limits, the labels, and the profiles read so far. */
#pragma once

#include "lib/formats/profile_file.h"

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

/* Moves the file's profiles into the batch. `tags` are the SDK's, with its own names. `from` is 0
 * to keep the file's times. */
bool push_batch_add(PushBatch *batch, ProfileFile *file, const Labels *tags, int64_t from,
                    int64_t until, GError **error);

/* Sets one of the SDK's tags, within MAX_LABELS. */
bool push_tag(Labels *tags, const char *name, const char *value, GError **error);
