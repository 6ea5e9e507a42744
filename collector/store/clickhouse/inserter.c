#include "collector/store/clickhouse/inserter.h"

#include <xxhash.h>

#include "collector/store/clickhouse/batch.h"
#include "lib/base/reserve.h"

/* Agents move from one shared table to the next over an hour, so a few are in use at once. */
#define HASHER_IDLE_US (30 * G_TIME_SPAN_SECOND)
#define QUICK_WORK_BYTES ((size_t)2 << 20)

/* One caller's work: a window, or else the profiles of a file. */
typedef struct {
    StoreWindow *window;
    const GPtrArray *file;
    uint64_t run;
    GError **error;
    bool is_trial;      /* only its stacks are stored, so that they cannot be too many later */
    unsigned followers; /* how many of the next jobs are other windows of the same push */
    unsigned profiles;
} Job;

typedef struct {
    Hasher *hasher;
    int64_t used_at;
} KeptHasher;

struct Inserter {
    ClickHouse *store;

    GMutex lock;
    GCond finished;
    GArray *waiting; /* of Job */
    uint64_t turns_begun, turns_ended;

    /* For the caller whose turn it is. */
    Batch *batch;
    int preparations;    /* the store's, at the last turn */
    GHashTable *hashers; /* by table */
};

static void free_kept(void *kept)
{
    hasher_free(((KeptHasher *)kept)->hasher);
    g_free(kept);
}

Inserter *inserter_new(ClickHouse *store)
{
    Inserter *inserter = g_new(Inserter, 1);
    *inserter = (Inserter){store, .waiting = g_array_new(FALSE, FALSE, sizeof(Job)),
                           .batch = batch_new(store->connection, &store->base.limits),
                           .hashers = g_hash_table_new_full(NULL, NULL, NULL, free_kept)};
    return inserter;
}

void inserter_free(Inserter *inserter)
{
    g_array_unref(inserter->waiting);
    batch_free(inserter->batch);
    g_hash_table_unref(inserter->hashers);
    g_free(inserter);
}

/* Unless its table comes again, it lasts only for this turn. */
static Hasher *hasher_for(Inserter *inserter, StackTable *table, bool comes_again)
{
    KeptHasher *kept = g_hash_table_lookup(inserter->hashers, table);
    if (!kept) {
        kept = g_memdup2(&(KeptHasher){hasher_new(table)}, sizeof *kept);
        g_hash_table_insert(inserter->hashers, table, kept);
    }
    kept->used_at = comes_again ? g_get_monotonic_time() : INT64_MIN;
    return kept->hasher;
}

static gboolean is_idle(void *table, void *kept, void *unused)
{
    return ((KeptHasher *)kept)->used_at < g_get_monotonic_time() - HASHER_IDLE_US;
}

/* The same whenever the window is sent, in whatever order its entries come. */
static uint64_t run_of_entry(uint64_t run, const Series *series, GHashTable *taken)
{
    do
        run = XXH3_64bits_withSeed(series->key, strlen(series->key), run);
    while (!g_hash_table_add(taken, GSIZE_TO_POINTER(run)));
    return run;
}

static void add_window(Inserter *inserter, Job *job)
{
    const StoreWindow *window = job->window;
    if (window->duplicate)
        return;
    unsigned count = window->entries->len;
    g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);
    g_autofree BatchProfile *profiles = g_new(BatchProfile, count);
    for (unsigned i = 0; i < count; i++) {
        StoreEntry entry = g_array_index(window->entries, StoreEntry, i);
        profiles[i] = (BatchProfile){entry.series,
                                     window->start,
                                     window->start + WINDOW_NS,
                                     CLAMP(entry.active, 0, NS_PER_DAY) / NS_PER_MS * NS_PER_MS,
                                     .run = run_of_entry(job->run, entry.series, taken),
                                     .samples = entry.samples};
    }

    if (count) {
        g_autoptr(GRWLockReaderLocker) locker =
            window->table_lock ? g_rw_lock_reader_locker_new(window->table_lock) : NULL;
        Hasher *hasher = hasher_for(inserter, window->table, window->table_lock != NULL);
        for (unsigned i = 0; i < count; i++) {
            const StoreEntry *entry = &g_array_index(window->entries, StoreEntry, i);
            if (entry->end)
                batch_profile_date(&profiles[i], hasher, entry->end);
            if (entry->is_new)
                profiles[i].run = (uint64_t)g_random_int() << 32 | g_random_int();
        }
        if (!batch_add(inserter->batch, hasher, window->table_lock, profiles, count, job->error))
            return;
    }
    job->profiles = count;
    StoredLoss losses[LOSSES_PER_WINDOW];
    for (unsigned i = window_losses(window, losses); i-- > 0;)
        batch_add_loss(inserter->batch, losses[i], job->run + (losses[i].samples > 0));
    g_autoptr(GArray) refusals = window_refusals(window);
    for (unsigned i = 0; i < refusals->len; i++) {
        StoredLoss loss = g_array_index(refusals, StoredLoss, i);
        batch_add_loss(inserter->batch, loss,
                       XXH3_64bits_withSeed(loss.node, strlen(loss.node), job->run));
    }
}

static void add_file(Inserter *inserter, Job *job)
{
    const GPtrArray *file = job->file;
    int64_t now = clickhouse_now(inserter->store);
    g_autoptr(GPtrArray) series = series_array_new();
    g_autofree BatchProfile *profiles = g_new(BatchProfile, file->len);
    StackTable *table = file->len ? ((Profile *)file->pdata[0])->table : NULL;
    for (unsigned i = 0; i < file->len; i++) {
        const Profile *profile = file->pdata[i];
        g_ptr_array_add(series, series_new(profile->labels, profile->type));
        profiles[i] = (BatchProfile){
            series->pdata[i], profile->from, profile->to, profile->pod_time, now, job->run, i,
            profile->samples};
    }
    if (table && batch_add(inserter->batch, hasher_for(inserter, table, false), NULL, profiles,
                           file->len, job->error))
        job->profiles = file->len;
}

/* Marks the windows that an embedded store had, and that `migrate` has brought from there. */
static bool find_moved(ClickHouse *store, const GArray *jobs, GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (unsigned i = 0; i < jobs->len; i++) {
        const Job *job = &g_array_index(jobs, Job, i);
        if (job->window && job->window->run_id)
            g_string_append_printf(names, "%s'" FACT_MOVED_RUN "%" PRIu64 "'",
                                   names->len ? "," : "", job->run);
    }
    if (!names->len)
        return true;
    g_autofree char *sql = g_strdup_printf("SELECT toUInt64(substring(name, %zu)), max(value)"
                                           " FROM facts WHERE name IN (%s) GROUP BY name",
                                           sizeof FACT_MOVED_RUN, names->str);
    g_autoptr(Rows) rows = connection_select(store->connection, (Statement){sql, "nn"}, error);
    while (rows_remain(rows)) {
        uint64_t run = rows_unsigned(rows);
        int64_t last = rows_signed(rows);
        for (Job *job = (Job *)jobs->data, *end = job + jobs->len; job < end; job++)
            if (job->window && job->run == run)
                job->window->duplicate = job->window->start <= last;
    }
    return rows;
}

/* Adds a job and those that go with it, or none of them. Returns how many they are. */
static unsigned add_jobs(Inserter *inserter, Job *first)
{
    size_t rows_before = batch_rows_end(inserter->batch);
    unsigned count = 1 + first->followers;
    const GError *refusal = NULL;
    for (Job *job = first; job < first + count && !refusal; job++) {
        (job->window ? add_window : add_file)(inserter, job);
        refusal = *job->error;
    }
    for (Job *job = first; refusal && job < first + count; job++) {
        *job->error = *job->error ?: g_error_copy(refusal);
        job->profiles = 0;
    }
    if (refusal || first->is_trial) {
        batch_cut_rows(inserter->batch, rows_before);
        first->profiles = 0;
    }
    return count;
}

/* Once an insert has failed, nothing after it is stored, so that each run stays in order. */
static void write_jobs(Inserter *inserter, GArray *array)
{
    ClickHouse *store = inserter->store;
    Job *jobs = (Job *)array->data;
    g_autoptr(GError) error = NULL;
    unsigned stored = 0;
    if (clickhouse_prepare(store, &error))
        find_moved(store, array, &error);
    int preparations = g_atomic_int_get(&store->preparations);
    if (inserter->preparations != preparations)
        batch_forget(inserter->batch);
    inserter->preparations = preparations;

    for (unsigned added = 0; added < array->len && !error;) {
        added += add_jobs(inserter, &jobs[added]);
        if ((added == array->len || batch_is_full(inserter->batch)) &&
            batch_send(inserter->batch, &error))
            for (; stored < added; stored++)
                clickhouse_count(store, &store->counters.profiles_written, jobs[stored].profiles);
    }
    g_hash_table_foreach_remove(inserter->hashers, is_idle, NULL);

    clickhouse_note_write(store, error);
    for (unsigned i = stored; i < array->len; i++)
        if (!*jobs[i].error)
            *jobs[i].error = g_error_copy(error);
}

/* Returns once the next turn has ended. Whoever finds no turn under way takes it, for all. */
static void submit(Inserter *inserter, const Job *jobs, unsigned count)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&inserter->lock);
    g_array_append_vals(inserter->waiting, jobs, count);
    for (uint64_t turn = inserter->turns_begun + 1; inserter->turns_ended < turn;) {
        if (inserter->turns_begun > inserter->turns_ended) {
            g_cond_wait(&inserter->finished, &inserter->lock);
            continue;
        }
        g_autoptr(GArray) taken = inserter->waiting;
        inserter->waiting = g_array_new(FALSE, FALSE, sizeof(Job));
        inserter->turns_begun++;
        g_mutex_unlock(&inserter->lock);
        write_jobs(inserter, taken);
        g_mutex_lock(&inserter->lock);
        inserter->turns_ended++;
        g_cond_broadcast(&inserter->finished);
    }
}

/* A push or a scrape that has no room is refused whole. `bytes` gets the sum of its parts' work. */
static bool reserve_for(GPtrArray *windows, size_t *bytes)
{
    g_autoptr(GError) error = NULL;
    for (unsigned w = 0; w < windows->len && !error; w++) {
        const StoreWindow *window = windows->pdata[w];
        for (unsigned i = 0; !window->run_id && !error && i < window->entries->len; i++) {
            size_t part = batch_work_bytes(window->table,
                                           g_array_index(window->entries, StoreEntry, i).samples);
            memory_reserve(part, &error);
            *bytes += part;
        }
    }
    for (unsigned w = 0; error && w < windows->len; w++)
        ((StoreWindow *)windows->pdata[w])->error = g_error_copy(error);
    return !error;
}

/* ClickHouse takes inserts side by side, so small requests have an inserter of their own. */
static Inserter *inserter_for(ClickHouse *store, size_t work_bytes)
{
    return work_bytes > QUICK_WORK_BYTES ? store->inserter : store->quick_inserter;
}

void clickhouse_commit(Store *base, GPtrArray *windows)
{
    ClickHouse *store = (ClickHouse *)base;
    size_t bytes = 0;
    if (!reserve_for(windows, &bytes))
        return;
    g_autoptr(GPtrArray) wanted =
        store_admit(windows, clickhouse_now(store), store->options.retention);
    g_autofree Job *jobs = g_new(Job, wanted->len);
    for (unsigned i = 0; i < wanted->len; i++) {
        StoreWindow *window = wanted->pdata[i];
        window->duplicate = false;
        jobs[i] = (Job){window, .run = window->run_id ? run_hash(window->run_id) : random_id(),
                        .error = &window->error};
    }
    for (unsigned i = wanted->len; i-- > 1;)
        if (!jobs[i - 1].window->run_id && !jobs[i].window->run_id)
            jobs[i - 1].followers = jobs[i].followers + 1;
    if (wanted->len)
        submit(jobs[0].window->run_id ? store->inserter : inserter_for(store, bytes), jobs,
               wanted->len);
}

bool clickhouse_import(Store *base, Import *import, GError **error)
{
    ClickHouse *store = (ClickHouse *)base;
    if (!clickhouse_find_import(store, import, error))
        return false;
    if (import->earlier_from)
        return true;

    size_t bytes = 0;
    for (unsigned i = 0; i < import->profiles->len; i++) {
        const Profile *profile = import->profiles->pdata[i];
        size_t part = batch_work_bytes(profile->table, profile->samples);
        if (!memory_reserve(part, error))
            return false;
        bytes += part;
    }

    GError *cause = NULL;
    submit(inserter_for(store, bytes),
           &(Job){.file = import->profiles,
                  .run = import->fingerprint,
                  .error = &cause,
                  .is_trial = import->is_trial},
           1);
    if (cause)
        g_propagate_error(error, cause);
    clickhouse_format_id(&(StoredRow){.id = {import->fingerprint}}, import->id);
    return !cause;
}
