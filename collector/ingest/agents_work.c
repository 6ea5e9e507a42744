#include "collector/ingest/agents_work.h"

#include "collector/memory/work.h"
#include "lib/profile/table_tail.h"

#define PATIENCE_US G_USEC_PER_SEC

/* Less than this part of the limit fits again once the rest has shrunk. More may never fit, and
 * would hold up its agent's later windows. But other agents may have filled the memory only for a
 * moment, so it gets so many tries, between which an agent waits ever longer. */
#define DOUBTFUL_IN_LIMIT 4
#define DOUBTFUL_TRIES 8
#define DOUBTFUL_RUNS 64

/* A sample is read into its second and into its window. */
#define READ_BYTES_PER_SAMPLE (2 * sizeof(Sample))
#define READ_BYTES_PER_ENTRY 256
#define READ_BYTES_PER_SERIES 1024 /* with its key, and the namespace's count of it */

/* ClickHouse's, which are the higher: a sample is hashed, sorted and put in a row. */
#define STORE_BYTES_PER_SAMPLE 96
#define STORE_BYTES_PER_ENTRY 512

size_t agents_work_to_read(const Kiln__Batch *batch)
{
    size_t bytes = table_tail_memory(batch->table_tail.data, batch->table_tail.len);
    for (size_t i = 0; i < batch->n_new_series; i++)
        bytes += READ_BYTES_PER_SERIES +
                 2 * protobuf_c_message_get_packed_size(&batch->new_series[i]->base);
    for (size_t i = 0; i < batch->n_samples; i++)
        bytes += READ_BYTES_PER_ENTRY + batch->samples[i]->n_stacks * READ_BYTES_PER_SAMPLE;
    return bytes;
}

size_t agents_work_to_store(const StoreWindow *window)
{
    size_t bytes = 0;
    for (unsigned i = 0; i < window->entries->len; i++)
        bytes += STORE_BYTES_PER_ENTRY +
                 (size_t)g_array_index(window->entries, StoreEntry, i).samples->len *
                     STORE_BYTES_PER_SAMPLE;
    return bytes;
}

typedef struct {
    bool (*attempt)(void *data, GError **error);
    void *data;
    gint64 deadline;
    bool lacked_memory;
} Step;

static bool is_overdue(void *step)
{
    return g_get_monotonic_time() > ((const Step *)step)->deadline;
}

static bool try_step(void *data, GError **error)
{
    Step *step = data;
    bool done = step->attempt(step->data, error);
    step->lacked_memory = !done && !work_settle(NULL);
    return done;
}

static bool refuse_for_now(GError **error)
{
    return fail_with(error, KILN_ERROR_UNAVAILABLE,
                     "the collector is too near its memory limit of %zu MiB to take this now",
                     memory_limit() >> 20);
}

/* Of the latest runs that this thread has had doubts about. A session lasts for only one try. */
static unsigned *tries_of(const char *run_id)
{
    static _Thread_local unsigned runs[DOUBTFUL_RUNS], tries[DOUBTFUL_RUNS], next;
    unsigned run = g_str_hash(run_id ?: ""), place = 0;
    while (place < DOUBTFUL_RUNS && runs[place] != run)
        place++;
    if (place == DOUBTFUL_RUNS) {
        place = next++ % DOUBTFUL_RUNS;
        runs[place] = run;
        tries[place] = 0;
    }
    return &tries[place];
}

bool agents_work_run(const char *name, const char *run_id,
                     bool (*attempt)(void *data, GError **error), void *data, const size_t *bytes,
                     GError **error)
{
    if (memory_is_exhausted())
        return refuse_for_now(error);
    Step step = {attempt, data, g_get_monotonic_time() + PATIENCE_US};
    Work work = {name, true, .abandoned = is_overdue, .abandoned_data = &step};
    g_autoptr(GError) cause = NULL;
    bool done = work_run(&work, try_step, &step, &cause);
    bool is_doubtful = *bytes >= memory_limit() / DOUBTFUL_IN_LIMIT;
    if (done) {
        if (is_doubtful)
            *tries_of(run_id) = 0;
        return true;
    }
    if (!step.lacked_memory) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return false;
    }
    if (cause->code != KILN_ERROR_LIMIT || !is_doubtful ||
        (*bytes <= memory_ceiling(true) && ++*tries_of(run_id) < DOUBTFUL_TRIES))
        return refuse_for_now(error);
    *tries_of(run_id) = 0;
    return fail_with(error, KILN_ERROR_LIMIT,
                     "%s it would take %zu MiB, which the collector's memory limit of %zu MiB has "
                     "no room for: give it more memory and raise --memory-limit",
                     name, *bytes >> 20, memory_limit() >> 20);
}
