#include "collector/store/embedded/holdings.h"

#include "collector/store/series.h"

struct Holdings {
    GMutex lock;
    GHashTable *by_namespace;
    Holding total;
};

void holding_add(Holding *holding, Holding more)
{
    holding->bytes += more.bytes;
    holding->thinned = MAX(holding->thinned, more.thinned);
    if (more.finest && (!holding->finest || more.finest < holding->finest))
        holding->finest = more.finest;
}

static GHashTable *table_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

Holdings *holdings_new(void)
{
    Holdings *holdings = g_new0(Holdings, 1);
    holdings->by_namespace = table_new();
    return holdings;
}

void holdings_free(Holdings *holdings)
{
    g_hash_table_unref(holdings->by_namespace);
    g_free(holdings);
}

void holdings_add(Holdings *holdings, const char *namespace, Holding more)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&holdings->lock);
    Holding *holding = g_hash_table_lookup(holdings->by_namespace, namespace);
    if (!holding)
        g_hash_table_insert(holdings->by_namespace, g_strdup(namespace),
                            holding = g_new0(Holding, 1));
    holding_add(holding, more);
    holding_add(&holdings->total, more);
}

bool holdings_find(Holdings *holdings, const char *namespace, Holding *holding)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&holdings->lock);
    const Holding *found = g_hash_table_lookup(holdings->by_namespace, namespace);
    if (holding)
        *holding = found ? *found : (Holding){0};
    return found;
}

Holding holdings_total(Holdings *holdings)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&holdings->lock);
    return holdings->total;
}

GHashTable *holdings_list(Holdings *holdings)
{
    GHashTable *copy = table_new();
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&holdings->lock);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, holdings->by_namespace);
    for (void *namespace, *holding; g_hash_table_iter_next(&iterator, &namespace, &holding);)
        g_hash_table_insert(copy, g_strdup(namespace), g_memdup2(holding, sizeof(Holding)));
    return copy;
}

uint64_t holdings_of_others(Holdings *holdings, GHashTable *namespaces, uint64_t bytes)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&holdings->lock);
    double all = 0, others = 0;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, holdings->by_namespace);
    for (void *namespace, *holding; g_hash_table_iter_next(&iterator, &namespace, &holding);) {
        double own = (double)MAX(((Holding *)holding)->bytes, 0);
        all += own;
        others += g_hash_table_contains(namespaces, namespace) ? 0 : own;
    }
    return others > 0 ? (uint64_t)(others / all * (double)bytes) : 0;
}

/* A caller's pattern may be slow, so it runs on a copy, and holds up no write. */
bool holdings_may_match(Holdings *holdings, const Selector *selector)
{
    g_autoptr(GHashTable) all = holdings_list(holdings);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, all);
    for (void *namespace; g_hash_table_iter_next(&iterator, &namespace, NULL);)
        if (service_may_match(selector, namespace, ""))
            return true;
    return false;
}
