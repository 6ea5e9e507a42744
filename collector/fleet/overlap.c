/* Nearly every window has one source, and then its seconds are only kept. They are counted sample
 * by sample once a second source appears. */
#include "collector/fleet/overlap.h"

#include "collector/ingest/batch_reader.h"
#include "collector/query/context.h"
#include "lib/profile/stack_map.h"

#define ANY_SOURCE G_MAXUINT
/* From a window's start until a while after it is late. */
#define REMEMBERED_FOR (WINDOW_NS + LATE_AFTER + 2 * NS_PER_SECOND)

/* How much of one sample a source has brought; for ANY_SOURCE, the most that any has. */
typedef struct {
    Series *series;
    unsigned source;
    Sample sample;
} Count;

/* One window of one run. */
typedef struct {
    int64_t expires;
    unsigned first_source;
    GArray *seconds;    /* of IngestSecond: the first source's, until there is another */
    StackTable *table;  /* from then on, what `counts` refer to */
    GHashTable *counts; /* of Count */
} Account;

struct Overlap {
    IngestTap *tap;
    void *tap_data;

    GMutex lock;
    GHashTable *accounts;
    unsigned sources;
    int64_t cut;
};

static guint hash_count(const void *data)
{
    const Count *count = data;
    return series_key_hash(count->series->key) + count->source * 131071 + count->sample.stack * 31 +
           count->sample.labels * 8191;
}

static gboolean counts_equal(const void *a, const void *b)
{
    const Count *left = a, *right = b;
    return left->source == right->source && left->sample.stack == right->sample.stack &&
           left->sample.labels == right->sample.labels &&
           g_str_equal(left->series->key, right->series->key);
}

static void count_free(void *count)
{
    series_unref(((Count *)count)->series);
    g_free(count);
}

static void account_free(void *data)
{
    Account *account = data;
    g_array_unref(account->seconds);
    g_clear_pointer(&account->counts, g_hash_table_unref);
    g_clear_pointer(&account->table, stack_table_unref);
    g_free(account);
}

Overlap *overlap_new(IngestTap *tap, void *tap_data)
{
    Overlap *overlap = g_new(Overlap, 1);
    *overlap = (Overlap){
        .tap = tap,
        .tap_data = tap_data,
        .accounts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, account_free),
    };
    return overlap;
}

void overlap_free(Overlap *overlap)
{
    g_hash_table_unref(overlap->accounts);
    g_free(overlap);
}

bool second_is_late(const IngestSecond *second, int64_t now)
{
    return now - LATE_AFTER - WINDOW_NS >= window_floor(second->second);
}

unsigned overlap_new_source(Overlap *overlap)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&overlap->lock);
    return ++overlap->sources;
}

static int64_t *count_for(Account *account, Series *series, unsigned source, Sample sample)
{
    Count key = {series, source, {sample.stack, sample.labels, 0}};
    Count *count = g_hash_table_lookup(account->counts, &key);
    if (!count) {
        series_ref(series);
        g_hash_table_add(account->counts, count = g_memdup2(&key, sizeof key));
    }
    return &count->sample.value;
}

/* Returns how much of the sample no source had brought. */
static int64_t count_sample(Account *account, unsigned source, Series *series, Sample sample)
{
    int64_t *own = count_for(account, series, source, sample);
    int64_t *most = count_for(account, series, ANY_SOURCE, sample);
    *own += MIN(sample.value, INT64_MAX - *own);
    int64_t more = MAX(*own - *most, 0);
    *most += more;
    return more;
}

/* Returns the entries of what is new, on the second's table. */
static GArray *count_second(Account *account, unsigned source, const IngestSecond *second)
{
    GArray *fresh = entry_array_new();
    g_autoptr(GRWLockReaderLocker) locker = g_rw_lock_reader_locker_new(second->table_lock);
    g_autoptr(StackMap) map = stack_map_new_sparse(second->table, account->table);
    for (unsigned i = 0; i < second->entries->len; i++) {
        const StoreEntry *entry = &g_array_index(second->entries, StoreEntry, i);
        StoreEntry kept = {series_ref(entry->series), 0, g_array_new(FALSE, FALSE, sizeof(Sample))};
        for (unsigned j = 0; j < entry->samples->len; j++) {
            Sample sample = g_array_index(entry->samples, Sample, j);
            Sample mapped = {stack_map_stack(map, sample.stack),
                             stack_map_labels(map, sample.labels), sample.value};
            sample.value = count_sample(account, source, entry->series, mapped);
            if (sample.value)
                g_array_append_val(kept.samples, sample);
        }
        g_array_append_val(fresh, kept);
    }
    return fresh;
}

static void start_counting(Account *account)
{
    account->table = stack_table_new();
    account->counts = g_hash_table_new_full(hash_count, counts_equal, count_free, NULL);
    for (unsigned i = 0; i < account->seconds->len; i++)
        g_array_unref(count_second(account, account->first_source,
                                   &g_array_index(account->seconds, IngestSecond, i)));
    g_array_set_size(account->seconds, 0);
}

static Account *account_new(unsigned source, int64_t window, int64_t now)
{
    Account *account = g_new(Account, 1);
    /* An agent whose clock is ahead does not get to keep its windows here for longer. */
    *account = (Account){MIN(window, now + WINDOW_NS) + REMEMBERED_FOR, source,
                         g_array_new(FALSE, FALSE, sizeof(IngestSecond))};
    g_array_set_clear_func(account->seconds, ingest_second_clear);
    return account;
}

bool overlap_add(Overlap *overlap, unsigned source, const IngestSecond *second, int64_t now)
{
    int64_t window = window_floor(second->second);
    g_autofree char *key = g_strdup_printf("%" G_GINT64_FORMAT " %s", window, second->run_id);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&overlap->lock);
    Account *account = g_hash_table_lookup(overlap->accounts, key);
    if (second_is_late(second, now) || (!account && window < overlap->cut))
        return false;
    if (!account)
        g_hash_table_insert(overlap->accounts, g_steal_pointer(&key),
                            account = account_new(source, window, now));
    if (!account->counts && source != account->first_source)
        start_counting(account);

    IngestSecond fresh = *second;
    g_autoptr(GArray) counted = NULL;
    if (account->counts) {
        fresh.entries = counted = count_second(account, source, second);
    } else {
        IngestSecond kept = ingest_second_keep(second);
        g_array_append_val(account->seconds, kept);
    }
    overlap->tap(&fresh, overlap->tap_data);
    return true;
}

void overlap_cut(Overlap *overlap, int64_t now)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&overlap->lock);
    overlap->cut = window_floor(now);
}

int64_t overlap_last_cut(Overlap *overlap)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&overlap->lock);
    return overlap->cut;
}

static gboolean has_expired(void *key, void *account, void *now)
{
    return ((Account *)account)->expires <= *(int64_t *)now;
}

void overlap_expire(Overlap *overlap, int64_t now)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&overlap->lock);
    g_hash_table_foreach_remove(overlap->accounts, has_expired, &now);
}
