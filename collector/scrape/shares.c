#include "collector/scrape/shares.h"

#include <xxhash.h>

struct Shares {
    GMutex lock;
    char *self;
    GHashTable *views; /* NULL until they are first set */
    int64_t set_at, valid_since, changed;
};

Shares *shares_new(void)
{
    return g_new0(Shares, 1);
}

void shares_free(Shares *shares)
{
    g_clear_pointer(&shares->views, g_hash_table_unref);
    g_free(shares->self);
    g_free(shares);
}

static bool same_views(GHashTable *a, GHashTable *b)
{
    GHashTableIter views;
    g_hash_table_iter_init(&views, a);
    for (void *address, *view; g_hash_table_iter_next(&views, &address, &view);)
        if (!g_hash_table_contains(b, address) ||
            !g_strv_equal(view, g_hash_table_lookup(b, address)))
            return false;
    return g_hash_table_size(a) == g_hash_table_size(b);
}

static bool is_valid(const Shares *shares, int64_t now)
{
    return shares->views && now - shares->set_at < SHARES_LEASE;
}

void shares_set(Shares *shares, const char *self, GHashTable *views, int64_t now)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&shares->lock);
    if (!is_valid(shares, now))
        shares->valid_since = shares->changed = now;
    else if (!same_views(shares->views, views))
        shares->changed = now;
    g_clear_pointer(&shares->views, g_hash_table_unref);
    shares->views = views;
    shares->set_at = now;
    if (!shares->self)
        shares->self = g_strdup(self);
}

SharesState shares_state(Shares *shares, int64_t now)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&shares->lock);
    return (SharesState){is_valid(shares, now), shares->valid_since, shares->changed};
}

static const char *owner_in(char **view, const char *pod_uid)
{
    uint64_t seed = XXH3_64bits(pod_uid, strlen(pod_uid)), highest = 0;
    const char *owner = NULL;
    for (; *view; view++) {
        uint64_t hash = XXH3_64bits_withSeed(*view, strlen(*view), seed);
        if (hash >= highest) {
            highest = hash;
            owner = *view;
        }
    }
    return owner;
}

bool shares_is_mine(Shares *shares, const char *pod_uid)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&shares->lock);
    if (!shares->views)
        return false;
    GHashTableIter views;
    g_hash_table_iter_init(&views, shares->views);
    for (void *address, *view; g_hash_table_iter_next(&views, &address, &view);) {
        bool claims = g_strcmp0(owner_in(view, pod_uid), address) == 0;
        if (claims != g_str_equal(address, shares->self))
            return false;
    }
    return true;
}

char *shares_owner(Shares *shares, const char *pod_uid)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&shares->lock);
    if (!shares->views)
        return NULL;
    return g_strdup(owner_in(g_hash_table_lookup(shares->views, shares->self), pod_uid));
}
