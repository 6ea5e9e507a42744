#include "collector/store/embedded/resolution.h"

typedef struct {
    int64_t finest, coarsest, until;
    bool is_cut; /* an end of the range lies inside a thinned row's time */
} Resolution;

static bool cuts(const Partition *partition, int64_t time, int64_t span)
{
    return partition->start < time && time < partition_end(partition) && time % span;
}

static void add_file(Resolution *resolution, const Partition *partition, const StoreQuery *query,
                     GHashTable *namespaces)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, namespaces);
    Holding holding;
    for (void *namespace; g_hash_table_iter_next(&iterator, &namespace, NULL);) {
        if (!holdings_find(partition->holdings, namespace, &holding) || !holding.thinned)
            continue;
        resolution->finest = MIN(resolution->finest, holding.thinned);
        resolution->coarsest = MAX(resolution->coarsest, holding.thinned);
        resolution->until = MAX(resolution->until, partition_end(partition));
        resolution->is_cut |= cuts(partition, query->from, holding.thinned) ||
                              cuts(partition, query->to, holding.thinned);
    }
}

void resolution_warn(Catalog *catalog, const StoreQuery *query, GHashTable *namespaces)
{
    Resolution resolution = {INT64_MAX};
    g_autoptr(GArray) all = catalog_list(catalog);
    for (unsigned i = 0; i < all->len; i++) {
        const Partition *partition = g_array_index(all, Listed, i).partition;
        if (partition->start < query->to && query->from < partition_end(partition))
            add_file(&resolution, partition, query, namespaces);
    }
    if (!resolution.until)
        return;
    g_autofree char *until = time_format(resolution.until);
    g_autofree char *finest = duration_format(resolution.finest);
    g_autofree char *coarsest = duration_format(resolution.coarsest);
    bool several = resolution.finest != resolution.coarsest;
    store_warn(query, "data from before %s is thinned to save space: its resolution is %s%s%s%s",
               until, finest, several ? " to " : "", several ? coarsest : "",
               resolution.is_cut ? ". The range cuts through such a step, and gets an even share"
                                 : "");
}
