/* Reads rows one by one: first without their samples, and then those of the ones that count. */
#include "collector/store/embedded/rows.h"

#include "collector/store/embedded/walk.h"
#include "lib/base/reserve.h"

struct RowFinder {
    GHashTable *left; /* a key, to the row's index + 1 */
};

RowFinder *row_finder_new(const RowSet *set)
{
    RowFinder finder = {g_hash_table_new(NULL, NULL)};
    for (unsigned i = 0; i < set->rows->len; i++)
        g_hash_table_insert(finder.left, GSIZE_TO_POINTER(((StoredRow *)set->rows->pdata[i])->key),
                            GUINT_TO_POINTER(i + 1));
    return g_memdup2(&finder, sizeof finder);
}

uint32_t row_finder_take(RowFinder *finder, const Row *row)
{
    void *index = NULL;
    g_hash_table_steal_extended(finder->left, GSIZE_TO_POINTER(row_key(row)), NULL, &index);
    return GPOINTER_TO_UINT(index) - 1;
}

void row_finder_end(RowFinder *finder, Scan *scan)
{
    if (g_hash_table_size(finder->left) && !scan->error)
        fail_with(&scan->error, KILN_ERROR_CONFLICT, "rows changed during the read");
    g_hash_table_unref(finder->left);
    g_free(finder);
}

GArray *embedded_rows(Store *store, const StoreQuery *query, Detail detail, GError **error)
{
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(StoredRow));
    Scan scan = scan_begin(store, query, detail);
    Walk *walk = walk_new(&scan, query->series, false);
    while (walk_next_service(walk)) {
        for (const Row *row; (row = walk_next_row(walk)) && scan_charge(&scan, 0);) {
            StoredRow stored = {
                .key = row_key(row),
                .id = {(uint64_t)row->id.tag << 32 | row->id.window, row->id.row},
                .place = row->series,
                .start = row->from,
                .span = row->is_import ? 0 : row->to - row->from,
                .end = row->end,
                .count = row->count,
                .active = row->active,
                .total = row->total,
                .exact_total = row->exact_total,
                .thinned = row->thinned,
            };
            g_array_append_val(rows, stored);
        }
    }
    walk_free(walk);
    return scan_end(&scan, error) ? g_steal_pointer(&rows) : NULL;
}

void embedded_format_id(const StoredRow *row, char *text)
{
    profile_id_format((ProfileId){row->id[0] >> 32, (uint32_t)row->id[0], row->id[1]}, text);
}

static void send_service(Walk *walk, RowFinder *finder, RowSet set, bool labelled, SampleSink sink)
{
    g_autoptr(StackMap) map = NULL;
    for (const Row *row; (row = walk_next_row(walk));) {
        uint32_t index = row_finder_take(finder, row);
        if (index == NOT_IN_SET)
            continue;
        long double weight = ((const StoredRow *)set.rows->pdata[index])->weight;
        const GArray *samples = walk_samples(walk, row);
        if (samples->len && !map)
            map = stack_map_new(walk_table(walk), sink.table);
        for (unsigned i = 0; i < samples->len && memory_check(i, NULL); i++) {
            Sample sample = g_array_index(samples, Sample, i);
            StackId stack = stack_map_stack(map, sample.stack);
            sink.add(sink.data, index, stack,
                     labelled ? stack_map_labels(map, sample.labels) : NO_LABELS,
                     weight * sample.value);
        }
    }
}

bool embedded_samples(Store *store, const StoreQuery *query, RowSet set, SampleSink sink,
                      GError **error)
{
    Scan scan = scan_begin(store, query, set.detail);
    RowFinder *finder = row_finder_new(&set);
    Walk *walk = walk_new(&scan, query->series, false);
    while (walk_next_service(walk)) {
        send_service(walk, finder, set, query->keep_sample_labels, sink);
        scan_check_table(&scan, stack_table_bytes(sink.table));
    }
    walk_free(walk);
    row_finder_end(finder, &scan);
    return scan_end(&scan, error);
}
