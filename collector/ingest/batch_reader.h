/* Turns one connection's batches into checked seconds and whole windows, on a shared table. It does
 * no input or output. */
#pragma once

#include "collector/ingest/shared_table.h"
#include "collector/store/store.h"
#include "proto/agent.pb-c.h"

/* Past one of these, a window is refused for good. */
#define MAX_EPOCH_BYTES ((size_t)128 << 20) /* of tails and series, as sent */
#define MAX_EPOCH_SERIES 100000
#define MAX_WINDOW_SAMPLES 4000000

typedef struct BatchReader BatchReader;

BatchReader *batch_reader_new(SharedTables *tables);
void batch_reader_free(BatchReader *reader);

typedef struct {
    /* Of StoreEntry, on `table`; NULL in a window that is being refused. The caller's to free. */
    GArray *second;
    StackTable *table;

    /* The window that this batch sealed, or NULL. One that is refused has its error set. The
     * caller's to free. */
    StoreWindow *sealed;
    uint64_t unwanted_epoch; /* with `sealed`: the epoch, if it holds memory that should be freed */
} BatchResult;

/* Fails if the batch breaks the order of the stream, which ends the connection. */
bool batch_reader_add(BatchReader *reader, const Kiln__Batch *batch, BatchResult *result,
                      GError **error);

/* Refuses the windows of the next batch's epoch for good, from that batch on. Takes `cause`. */
void batch_reader_refuse(BatchReader *reader, GError *cause);

/* Whether the batch is of such an epoch, and so would take no memory. */
bool batch_reader_skips(const BatchReader *reader, const Kiln__Batch *batch);

/* A checked series of an agent's, or NULL. */
Series *batch_read_series(const Kiln__Series *message, GError **error);

/* An array that frees its entries. */
GArray *entry_array_new(void);

void window_free(StoreWindow *window);
size_t window_bytes(const StoreWindow *window);
