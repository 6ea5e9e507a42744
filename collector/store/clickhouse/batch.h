/* Gathers rows, and sends them in an order that leaves nothing dangling if it is cut short: names,
 * profiles, and then the marks that make roll-ups stale. Sending the same profile again is
 * harmless. One thread at a time may use a batch. */
#pragma once

#include "collector/store/clickhouse/connection.h"
#include "collector/store/clickhouse/content.h"
#include "collector/store/loss_report.h"

typedef struct {
    const Series *series;
    int64_t from, to, active;
    int64_t uploaded_at; /* 0 for a window */
    uint64_t run;        /* with the series, the time and `part`, what makes it this profile */
    uint32_t part;
    const GArray *samples;
    uint64_t version; /* see UPLOAD_WINDOW */
} BatchProfile;

/* Sets the times and the `run` of a push or a scrape that has its end. */
void batch_profile_date(BatchProfile *profile, Hasher *hasher, int64_t end);

typedef struct Batch Batch;

/* Borrows both. */
Batch *batch_new(Connection *connection, const StoreLimits *limits);
void batch_free(Batch *batch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Batch, batch_free)

/* Adds all of the profiles, whose samples are on the hasher's table, or refuses all for good.
 * `table_lock` is NULL, or held for reading; it is let go while the network is waited for. */
bool batch_add(Batch *batch, Hasher *hasher, GRWLock *table_lock, const BatchProfile *profiles,
               unsigned count, GError **error);
void batch_add_loss(Batch *batch, StoredLoss loss, uint64_t run);

/* Has it send each name again, when it is next needed. */
void batch_forget(Batch *batch);

/* Where the profiles so far end. The second takes back those that were added since. */
size_t batch_rows_end(const Batch *batch);
void batch_cut_rows(Batch *batch, size_t end);

/* Whether it is time to send. */
bool batch_is_full(const Batch *batch);

/* Empties the batch, also on failure. */
bool batch_send(Batch *batch, GError **error);

/* The memory to add these samples. The second reserves it, for the request that brings them. */
size_t batch_work_bytes(const StackTable *table, const GArray *samples);
bool batch_reserve(const StackTable *table, const GArray *samples, GError **error);
