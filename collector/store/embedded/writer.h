/* Adds rows to one partition, in transactions. One thread at a time may use it. */
#pragma once

#include "collector/store/embedded/codec.h"
#include "collector/store/embedded/open_services.h"
#include "collector/store/embedded/partition.h"
#include "collector/store/engine.h"

typedef struct Writer Writer;

#define USUAL_LOG_BYTES ((uint64_t)16 << 20)

/* `state` says which name the file has. The log is emptied when it grows past `log_bytes`. */
Writer *writer_open(Partition *partition, PartitionState state, uint64_t log_bytes);
void writer_close(Writer *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Writer, writer_close)

Partition *writer_partition(const Writer *writer);
OpenServices *writer_services(const Writer *writer);

/* The connection is the writer's; statements that the caller runs on it join the transaction. */
Database *writer_begin(Writer *writer, int64_t now);

/* After a failure, all that is left to do is to close the writer. */
bool writer_commit(Writer *writer, GError **error);

/* Moves the log into the file, unless a reader is in the way. */
void writer_empty_log(Writer *writer);

/* Notes bytes that the caller has deleted from a service's rows. */
void writer_note_deleted(Writer *writer, int64_t service, int64_t bytes);

typedef struct {
    Level level;
    int64_t time;
    int64_t count;  /* how many profiles it adds up */
    int64_t active; /* in milliseconds */
    int64_t end;    /* of the last of them, or 0 where that is not kept */
    Span cover;     /* from its first profile to its last, in a thinned row alone */
} RowHead;

/* Adds the count and the times of a finer row. */
static inline void row_head_add(RowHead *head, int64_t count, int64_t active, int64_t end)
{
    head->end = end && (head->end || !head->count) ? MAX(head->end, end) : 0;
    head->count += count;
    head->active += active;
}

/* Adds a row, and returns its service's id. A window marks the roll-ups over it stale, and a row
 * with a cover is a thinned one. */
int64_t writer_add(Writer *writer, const Series *series, RowHead head, ForeignSamples samples);

/* The same, for samples that are translated and compact. */
void writer_add_translated(Writer *writer, const Translated *row, RowHead head);

/* Adds a row of samples that are on the service's own table, and compacts them. */
void writer_add_own(Writer *writer, int64_t service, int64_t series, RowHead head, GArray *samples);

/* Adds one type of a file, and returns the file's number: pass 0 for its first type. */
int64_t writer_add_import(Writer *writer, const Translated *row, const Profile *profile,
                          int64_t file);

int64_t writer_used_at(const Writer *writer);

/* Frees what it holds for the services, and from the other tables, that were last used before these
 * times. A translation keeps the table that it is from in memory. */
void writer_forget_idle(Writer *writer, int64_t services_before, int64_t maps_before);

/* Reserves the memory to write so many samples on a table. */
bool writer_reserve(const StackTable *table, const GArray *samples, GError **error);
