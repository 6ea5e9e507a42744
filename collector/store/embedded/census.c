#include "collector/store/embedded/census.h"

#include <xxhash.h>

#include "collector/store/series.h"
#include "lib/profile/intern.h"

struct Census {
    Catalog *catalog;
    GMutex lock;
    int64_t hour;            /* counting starts again each hour, which forgets old series */
    InternArray seen;        /* hashes of (name, value), and of whole series */
    GHashTable *counts;      /* by label name */
    GHashTable *last_series; /* the last id read, by partition stem */
};

Census *census_new(Catalog *catalog)
{
    Census *census = g_new0(Census, 1);
    census->catalog = catalog;
    census->seen = INTERN_ARRAY_OF(uint64_t);
    census->counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    census->last_series = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return census;
}

void census_free(Census *census)
{
    intern_clear(&census->seen);
    g_hash_table_unref(census->counts);
    g_hash_table_unref(census->last_series);
    g_free(census);
}

static bool is_new(Census *census, const char *name, const char *value)
{
    uint64_t hash = XXH3_64bits_withSeed(value, strlen(value), XXH3_64bits(name, strlen(name)));
    uint32_t count = census->seen.count;
    return count < MAX_CENSUS_VALUES && intern_add(&census->seen, &hash) == count;
}

static size_t count_of(const Census *census, const char *name)
{
    return GPOINTER_TO_SIZE(g_hash_table_lookup(census->counts, name));
}

static void count_series(Census *census, const char *key)
{
    g_autoptr(Series) series = is_new(census, "", key) ? series_from_key(key) : NULL;
    for (unsigned i = 0; series && i < series->labels->count; i++) {
        const Label *label = &series->labels->items[i];
        if (is_new(census, label->name, label->value))
            g_hash_table_insert(census->counts, g_strdup(label->name),
                                GSIZE_TO_POINTER(count_of(census, label->name) + 1));
    }
}

static void count_partition(Census *census, Partition *partition)
{
    int64_t last = GPOINTER_TO_SIZE(g_hash_table_lookup(census->last_series, partition->stem));
    Database *db = catalog_read(census->catalog, partition);
    sqlite3_stmt *rows =
        database_query(db, "SELECT id, key FROM series WHERE id > ?", VALUES(NUMBER(last)));
    while (database_next(db, rows)) {
        last = sqlite3_column_int64(rows, 0);
        count_series(census, database_text(rows, 1));
    }
    catalog_end_read(census->catalog, partition, db, NULL);
    g_hash_table_insert(census->last_series, g_strdup(partition->stem), GSIZE_TO_POINTER(last));
}

static int compare_names(const void *a, const void *b, void *census)
{
    size_t left = count_of(census, a), right = count_of(census, b);
    if (left != right)
        return left > right ? -1 : 1;
    return strcmp(a, b);
}

json_t *census_report(Census *census, int64_t now, unsigned limit)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&census->lock);
    if (census->hour != now / NS_PER_HOUR) {
        census->hour = now / NS_PER_HOUR;
        intern_clear(&census->seen);
        census->seen = INTERN_ARRAY_OF(uint64_t);
        g_hash_table_remove_all(census->counts);
        g_hash_table_remove_all(census->last_series);
    }
    g_autoptr(GArray) all = catalog_list(census->catalog);
    for (unsigned i = 0; i < all->len; i++) {
        const Listed *listed = &g_array_index(all, Listed, i);
        if (listed->facts.state == PARTITION_READY && listed->partition->level == LEVEL_HOUR &&
            partition_end(listed->partition) > now - NS_PER_DAY)
            count_partition(census, listed->partition);
    }

    json_t *report = json_array();
    g_autoptr(GList) names =
        g_list_sort_with_data(g_hash_table_get_keys(census->counts), compare_names, census);
    for (GList *name = names; name && json_array_size(report) < limit; name = name->next)
        json_array_append_new(report,
                              json_pack("{s:o, s:I}", "name", json_text(name->data), "values",
                                        (json_int_t)count_of(census, name->data)));
    return report;
}
