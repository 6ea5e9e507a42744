#include "collector/store/embedded/spare.h"

#include <fcntl.h>
#include <glib/gstdio.h>

#include "collector/store/series.h"

/* A disk is nearly full if it has less than this, beside room for some of the largest file. */
#define AMPLE_BYTES ((uint64_t)256 << 20)
#define AMPLE_FILES 4

/* An empty copy, its marks, and the small files of a step. */
#define OVERHEAD_BYTES ((uint64_t)512 << 10)

static char *path_in(Catalog *catalog)
{
    return g_build_filename(folder_path(catalog_folder(catalog)), "spare", NULL);
}

static uint64_t bytes_of_largest(const GArray *all)
{
    uint64_t most = 0;
    for (unsigned i = 0; i < all->len; i++)
        most = MAX(most, g_array_index(all, Listed, i).facts.bytes);
    return most;
}

/* Enough to take the largest namespace, which is the first to lose, out of any one file. */
static uint64_t bytes_needed(Catalog *catalog, const GArray *all)
{
    g_autoptr(GArray) tenants = fairness_tenants(catalog_fairness(catalog));
    if (!tenants->len)
        return 0;
    char *largest = g_array_index(tenants, Tenant, 0).namespace;
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_add(taken, largest);
    uint64_t most = 0;
    for (const Listed *file = (Listed *)all->data; file < (Listed *)all->data + all->len; file++)
        if (!partition_is_rollup(file->partition) &&
            holdings_find(file->partition->holdings, largest, NULL))
            most =
                MAX(most, holdings_of_others(file->partition->holdings, taken, file->facts.bytes));
    return most + most / 4 + OVERHEAD_BYTES;
}

void spare_keep(Catalog *catalog)
{
    g_autofree char *path = path_in(catalog);
    GStatBuf status;
    uint64_t held = g_stat(path, &status) == 0 ? status.st_size : 0;
    uint64_t room =
        add_saturating(MIN(folder_free_bytes(catalog_folder(catalog)), INT64_MAX), held);
    g_autoptr(GArray) all = catalog_list(catalog);
    bool is_ample = room > AMPLE_BYTES + AMPLE_FILES * bytes_of_largest(all);
    uint64_t needed = is_ample ? 0 : bytes_needed(catalog, all);
    if (held > 2 * needed)
        spare_release(catalog);
    else if (held >= needed)
        return;
    if (!needed || needed > room)
        return;
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    if (file < 0)
        return;
    posix_fallocate(file, 0, (off_t)needed);
    close(file);
}

void spare_release(Catalog *catalog)
{
    g_autofree char *path = path_in(catalog);
    if (g_unlink(path) == 0)
        folder_sync(catalog_folder(catalog), NULL);
}
