#include "agent/sampler/waiting_threads.h"

#include "agent/process/quota.h"
#include "lib/base/time.h"

#define SILENCE (60 * NS_PER_SECOND)

typedef struct {
    WaitingThreads *owner;
    size_t charge;
    AddressSpace *space;
    RuntimeSet *runtimes;
    uint64_t wait, counted;
    struct sample_record record; /* its time is that of the last report */
    __u64 words[];
} Thread;

struct WaitingThreads {
    SampleQueue *queue;
    GHashTable *by_id;
    Quota bytes;
};

static size_t thread_size(const struct sample_record *record)
{
    return sizeof(Thread) + record->word_count * sizeof(__u64);
}

static void thread_free(void *data)
{
    Thread *thread = data;
    quota_give_back(&thread->owner->bytes, thread->record.header.target, thread->charge);
    runtime_set_unref(thread->runtimes);
    address_space_unref(thread->space);
    g_free(thread);
}

WaitingThreads *waiting_threads_new(SampleQueue *queue)
{
    WaitingThreads *threads = g_new0(WaitingThreads, 1);
    threads->queue = queue;
    threads->by_id = g_hash_table_new_full(NULL, NULL, NULL, thread_free);
    threads->bytes = quota_of(MAX_WAITING_BYTES);
    return threads;
}

void waiting_threads_free(WaitingThreads *threads)
{
    g_hash_table_unref(threads->by_id);
    quota_clear(&threads->bytes);
    g_free(threads);
}

void waiting_threads_set_stack(WaitingThreads *threads, const struct sample_record *record,
                               AddressSpace *space, RuntimeSet *runtimes)
{
    struct sample_record kept = *record;
    size_t charge = thread_size(record);
    if (!quota_take(&threads->bytes, record->header.target, charge)) { /* the time still counts */
        charge = 0;
        kept.word_count = 0;
        kept.truncation = TRUNCATED_TOO_MANY_WAITING;
    }
    size_t size = thread_size(&kept);
    Thread *thread = g_malloc(size);
    *thread = (Thread){threads,
                       charge,
                       address_space_ref(space),
                       runtime_set_ref(runtimes),
                       .wait = record->weight,
                       .record = kept};
    memcpy(thread->words, record + 1, size - sizeof *thread);
    g_hash_table_insert(threads->by_id, GUINT_TO_POINTER(record->header.subject), thread);
}

void waiting_threads_add_time(WaitingThreads *threads, const struct wait_time_record *record,
                              int64_t time)
{
    void *id = GUINT_TO_POINTER(record->header.subject);
    Thread *thread = g_hash_table_lookup(threads->by_id, id);
    if (!thread || thread->wait != record->wait)
        return;
    uint64_t before = MAX(thread->counted, record->before);
    thread->counted = MAX(before, record->total);
    thread->record.header.time = record->header.time;
    thread->record.weight = thread->counted - before;
    /* A scan runs just after the second that it reports on, so date the time by its middle. */
    int64_t middle = time - (int64_t)MIN(thread->record.weight, NS_PER_SECOND) / 2;
    if (thread->record.weight)
        sample_queue_add(threads->queue, &thread->record, thread->space, thread->runtimes, middle);
    if (record->ended)
        g_hash_table_remove(threads->by_id, id);
}

static gboolean is_silent(void *id, void *thread, void *now)
{
    return *(int64_t *)now - (int64_t)((Thread *)thread)->record.header.time > SILENCE;
}

void waiting_threads_sweep(WaitingThreads *threads, int64_t now)
{
    g_hash_table_foreach_remove(threads->by_id, is_silent, &now);
}
