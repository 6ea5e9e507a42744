/* One write to an hour's file. Most of a large write is its new stacks and series, which change no
 * sum until a row refers to them. So it commits those in short slices, lets other writes pass in
 * between, and then adds its rows in one piece.
 *
 * The first failure sticks: later calls return false, and transaction_run reports it. */
#pragma once

#include "collector/store/embedded/admission.h"

typedef struct {
    Embedded *store;
    int64_t time;    /* in the hour */
    bool is_awaited; /* by a request; an agent does not wait for its windows */

    /* Whether it fails once the store is full and its namespace over its share. Other writes are
     * admitted while it has let go, so one check at its start would not hold the limit. */
    bool can_be_refused;

    /* Each slice has its own. */
    Writer *writer;
    Database *db;

    /* The module's. */
    Partition *partition;
    gint64 began;
    unsigned steps;
    unsigned slices; /* that have ended */
    PassingMap passing;
    GError *error, *refusal;
} Transaction;

/* Calls `write`, which may set the `refusal`, and commits. It calls it anew if the file was
 * replaced meanwhile. */
bool transaction_run(Transaction *transaction, void (*write)(Transaction *, void *data), void *data,
                     GError **error);

/* Ends the slice if that is due. What has been added so far is then committed. */
bool transaction_pause(Transaction *transaction);

/* Fills `row` with compact samples, and may pause. `lock` is that of an agent's table, or NULL. */
bool transaction_translate(Transaction *transaction, const Series *series, StackTable *table,
                           GRWLock *lock, const GArray *samples, Translated *row);

/* An array of Translated, all zeros, that frees them. */
GArray *translated_array_new(unsigned count);
