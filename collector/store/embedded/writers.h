/* The one place where hourly partitions are written: it lets one thread in at a time, and keeps a
 * bounded number of writers open, whose tables stay within their share of memory. */
#pragma once

#include "collector/store/embedded/catalog.h"
#include "collector/store/embedded/writer.h"

#define MAX_OPEN_WRITERS 4

typedef struct Writers Writers;

/* `size_limit` is the store's, or 0. */
Writers *writers_new(Catalog *catalog, uint64_t size_limit);
void writers_free(Writers *writers);

/* Held round every call below, and round any other change to which partitions there are. */
GMutex *writers_lock(Writers *writers);

/* Takes that lock for a write, in the order of arrival. Of the writes that come `again`, having let
 * others go first, only one at a time is ahead of a new one. */
void writers_enter(Writers *writers, bool again);
void writers_leave(Writers *writers, bool again);

/* How many writes have entered or are waiting to. */
unsigned writers_in_line(Writers *writers);

/* Whether a request's write that took one slice has been noted in the last seconds. These need no
 * lock. */
bool writers_expect_small_writes(const Writers *writers);
void writers_note_small_write(Writers *writers);

/* Whether the tables are past their share. The next commit brings them back. */
bool writers_are_full(const Writers *writers);

Writer *writers_get(Writers *writers, Partition *partition, GError **error);

/* Moves each writer's log into its file, unless a reader is in the way. */
void writers_empty_logs(Writers *writers);

/* The writer for new profiles in the hour that holds `time`, made if need be. */
Writer *writers_for_time(Writers *writers, int64_t time, GError **error);

/* After a failure the writer is gone, and the error is as catalog_handle_error leaves it. */
bool writers_commit(Writers *writers, Writer *writer, GError **error);

/* Closes the writers that are idle or whose partition is gone, and frees idle tables. */
void writers_trim(Writers *writers, int64_t now);
