#include "collector/access/memo.h"

#include "lib/base/time.h"

#define ENTRY_OVERHEAD_BYTES 256

typedef struct {
    char *digest;
    char *answer;
    GError *error;
    int64_t expires;
    size_t bytes; /* 0 while it is being asked for */
    GList age;
} Entry;

struct Memo {
    MemoLimits limits;
    GMutex lock;
    GCond answered;
    GHashTable *entries; /* by digest */
    GQueue by_age;       /* the answered ones, oldest first */
    size_t bytes;
};

static void entry_clear(void *data)
{
    Entry *entry = data;
    g_free(entry->digest);
    g_free(entry->answer);
    g_clear_error(&entry->error);
}

static void entry_unref(Entry *entry)
{
    g_atomic_rc_box_release_full(entry, entry_clear);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Entry, entry_unref)

Memo *memo_new(MemoLimits limits)
{
    Memo *memo = g_new0(Memo, 1);
    memo->limits = limits;
    memo->entries =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)entry_unref);
    return memo;
}

void memo_free(Memo *memo)
{
    g_hash_table_unref(memo->entries);
    g_free(memo);
}

static void forget(Memo *memo, Entry *entry)
{
    memo->bytes -= entry->bytes;
    g_queue_unlink(&memo->by_age, &entry->age);
    g_hash_table_remove(memo->entries, entry->digest);
}

static void trim(Memo *memo)
{
    for (Entry *oldest; (oldest = g_queue_peek_head(&memo->by_age)); forget(memo, oldest))
        if (memo->bytes <= memo->limits.max_bytes && oldest->expires > time_monotonic())
            return;
}

/* A new reference: to an entry with its answer, or else to one that the caller must fill. */
static Entry *await_entry(Memo *memo, const char *digest)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&memo->lock);
    Entry *entry = g_hash_table_lookup(memo->entries, digest);
    if (entry && (!entry->bytes || entry->expires > time_monotonic())) {
        entry = g_atomic_rc_box_acquire(entry);
        while (!entry->bytes)
            g_cond_wait(&memo->answered, &memo->lock);
        return entry;
    }
    if (entry)
        forget(memo, entry);
    entry = g_atomic_rc_box_new0(Entry);
    entry->digest = g_strdup(digest);
    entry->age.data = entry;
    g_hash_table_insert(memo->entries, entry->digest, entry);
    return g_atomic_rc_box_acquire(entry);
}

static void fill(Memo *memo, Entry *entry, MemoAsk *ask, const void *question)
{
    entry->answer = ask(question, &entry->error);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&memo->lock);
    entry->expires = time_monotonic() +
                     (entry->answer ? memo->limits.answer_lifetime : memo->limits.error_lifetime);
    entry->bytes =
        ENTRY_OVERHEAD_BYTES + strlen(entry->answer ? entry->answer : entry->error->message);
    memo->bytes += entry->bytes;
    g_queue_push_tail_link(&memo->by_age, &entry->age);
    trim(memo);
    g_cond_broadcast(&memo->answered);
}

char *memo_get(Memo *memo, const char *key, MemoAsk *ask, const void *question, GError **error)
{
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, key, -1);
    g_autoptr(Entry) entry = await_entry(memo, digest);
    if (!entry->bytes)
        fill(memo, entry, ask, question);
    if (entry->error)
        g_propagate_error(error, g_error_copy(entry->error));
    return g_strdup(entry->answer);
}
