#include "collector/store/embedded/transaction.h"

/* Of one service's new entries. A commit encodes and writes these while others wait. The second
 * takes about as long as a small push, and holds for a while after one has come. */
#define SLICE_BYTES ((size_t)512 << 10)
#define SHORT_SLICE_BYTES ((size_t)48 << 10)

/* How long a slice goes on while another write waits. Each of its services adds to its commit. */
#define PATIENCE_US 500
#define PATIENCE_PER_SERVICE_US 150
#define MAX_PATIENCE_US 25000

#define SAMPLES_AT_ONCE 32
#define MANY_SAMPLES 16384
#define MAX_ATTEMPTS 3

/* A small write is slow only if it had to wait for a CPU, and nobody gains by its giving way. */
#define LEAST_STEPS 16

/* The store's upkeep stands in no line, and takes the lock only if it finds it free. */
#define PAUSE_US 20

/* Done before the commit, so that no copy of the file is taken for whole. */
static void note_write(Embedded *store, Partition *partition)
{
    PartitionFacts *facts = catalog_lock_facts(store->catalog, partition);
    facts->writes++;
    facts->written_at = embedded_now(store);
    catalog_unlock(store->catalog);
}

static bool begin_slice(Transaction *transaction)
{
    Embedded *store = transaction->store;
    GError **error = &transaction->error;
    writers_enter(store->writers, transaction->slices > 0);
    Writer *writer = writers_for_time(store->writers, transaction->time, error);
    if (writer && !transaction->partition)
        transaction->partition = partition_ref(writer_partition(writer));
    if (writer && writer_partition(writer) != transaction->partition)
        fail_with(error, KILN_ERROR_CONFLICT, "the file was replaced during the write");
    if (*error || !catalog_drop_rollups(store->catalog, transaction->partition->start, error)) {
        writers_leave(store->writers, transaction->slices > 0);
        return false;
    }
    note_write(store, transaction->partition);
    transaction->writer = writer;
    transaction->db = writer_begin(writer, embedded_now(store));
    transaction->began = g_get_monotonic_time();
    transaction->steps = 0;
    return true;
}

static bool end_slice(Transaction *transaction)
{
    Writers *writers = transaction->store->writers;
    transaction->db = NULL;
    writers_commit(writers, g_steal_pointer(&transaction->writer), &transaction->error);
    writers_leave(writers, transaction->slices > 0);
    transaction->slices++;
    return !transaction->error;
}

bool transaction_run(Transaction *transaction, void (*write)(Transaction *, void *data), void *data,
                     GError **error)
{
    for (unsigned attempt = 1;; attempt++) {
        if (begin_slice(transaction))
            write(transaction, data);
        if (transaction->writer)
            end_slice(transaction);
        passing_map_clear(&transaction->passing);
        g_clear_pointer(&transaction->partition, partition_unref);
        if (attempt == MAX_ATTEMPTS || !transaction->error ||
            transaction->error->code != KILN_ERROR_CONFLICT)
            break;
        g_clear_error(&transaction->error);
        g_clear_error(&transaction->refusal);
    }
    if (transaction->is_awaited && transaction->slices == 1)
        writers_note_small_write(transaction->store->writers);
    embedded_note_write(transaction->store, transaction->error);
    GError *cause = g_steal_pointer(&transaction->error) ?: g_steal_pointer(&transaction->refusal);
    g_clear_error(&transaction->refusal);
    if (cause)
        g_propagate_error(error, cause);
    return !cause;
}

/* Compacts `samples`, if any, while it is out of the way. */
static bool step_aside(Transaction *transaction, GArray *samples)
{
    if (!end_slice(transaction))
        return false;
    if (samples)
        samples_compact(samples);
    g_usleep(PAUSE_US);
    return begin_slice(transaction);
}

static gint64 patience_of(const Transaction *transaction)
{
    unsigned services = open_services_touched(writer_services(transaction->writer));
    return MIN(PATIENCE_US + (gint64)services * PATIENCE_PER_SERVICE_US, MAX_PATIENCE_US);
}

static size_t slice_bytes_of(const Transaction *transaction)
{
    bool is_large = transaction->slices > 0;
    return is_large && writers_expect_small_writes(transaction->store->writers) ? SHORT_SLICE_BYTES
                                                                                : SLICE_BYTES;
}

static bool is_due(Transaction *transaction)
{
    Writers *writers = transaction->store->writers;
    return writers_are_full(writers) ||
           (++transaction->steps > LEAST_STEPS &&
            g_get_monotonic_time() - transaction->began > patience_of(transaction) &&
            writers_in_line(writers) > 1);
}

bool transaction_pause(Transaction *transaction)
{
    return !transaction->error && !transaction->refusal &&
           (!is_due(transaction) || step_aside(transaction, NULL));
}

static bool is_still_admitted(Transaction *transaction, const Series *series)
{
    if (!transaction->can_be_refused)
        return true;
    g_auto(Admission) admission = admission_begin(transaction->store);
    return admission_check(&admission, labels_get(series->labels, "namespace"), 0,
                           &transaction->refusal);
}

bool transaction_translate(Transaction *transaction, const Series *series, StackTable *table,
                           GRWLock *lock, const GArray *samples, Translated *row)
{
    ForeignSamples foreign = {table, samples, lock, lock != NULL, &transaction->passing};
    unsigned left = samples->len;
    do {
        if (!transaction_pause(transaction))
            return false;
        unsigned count = MIN(left, SAMPLES_AT_ONCE);
        left -= count;
        size_t new_bytes = open_services_translate(writer_services(transaction->writer), series,
                                                   foreign, count, row);
        if (new_bytes > slice_bytes_of(transaction) &&
            !(step_aside(transaction, NULL) && is_still_admitted(transaction, series)))
            return false;
    } while (left);

    if (samples->len > MANY_SAMPLES)
        return step_aside(transaction, row->samples);
    samples_compact(row->samples);
    return true;
}

GArray *translated_array_new(unsigned count)
{
    GArray *rows = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(Translated)), count);
    g_array_set_clear_func(rows, (GDestroyNotify)translated_clear);
    return rows;
}
