/* thin FOLDER SECONDS: thins all of an embedded store to rows of that many seconds, as a lack of
 * space would in the end. */
#include <stdio.h>

#include "collector/store/embedded/embedded.h"
#include "collector/store/embedded/steps.h"

static bool thin(Embedded *store, Level level, GError **error)
{
    g_autoptr(GArray) all = catalog_list(store->catalog);
    g_autoptr(GArray) tenants = fairness_tenants(catalog_fairness(store->catalog));
    g_autoptr(GHashTable) namespaces = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < tenants->len; i++)
        g_hash_table_add(namespaces, g_array_index(tenants, Tenant, i).namespace);
    int64_t done_until = 0;
    for (unsigned i = 0; i < all->len; i++) {
        int64_t start = g_array_index(all, Listed, i).partition->start;
        start -= start % step_span(level);
        if (start < done_until)
            continue;
        done_until = start + step_span(level);
        Allowance allowance = {catalog_folder(store->catalog), .bytes = UINT64_MAX};
        if (!step_thin(store, level, start, namespaces, &allowance, error))
            return false;
    }
    return true;
}

int main(int argc, char **argv)
{
    Level level = LEVEL_SIX_HOURS;
    while (argc == 3 && level &&
           level_span(level) != g_ascii_strtoll(argv[2], NULL, 10) * NS_PER_SECOND)
        level--;
    if (argc != 3 || !level) {
        fputs("usage: thin FOLDER 60|600|3600|21600|86400\n", stderr);
        return 2;
    }
    const int64_t now = time_now();
    g_autoptr(GError) error = NULL;
    g_autoptr(Store) store =
        embedded_store_open(&(EmbeddedOptions){argv[1], .clock = &now}, &error);
    if (store)
        store_limits(store)->outlined_stacks = 0; /* so that small tests have outlines too */
    if (store && thin((Embedded *)store, level, &error))
        return 0;
    fprintf(stderr, "error: %s\n", error->message);
    return 1;
}
