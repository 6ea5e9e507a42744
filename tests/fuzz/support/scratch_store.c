#include <glib/gstdio.h>

#include "collector/store/embedded/embedded.h"
#include "tests/fuzz/support/fuzz.h"

void scratch_store_open(ScratchStore *scratch)
{
    g_autoptr(GError) error = NULL;
    scratch->folder = g_dir_make_tmp("kiln-fuzz-XXXXXX", &error);
    g_assert_no_error(error);
    scratch->now = NOW;
    EmbeddedOptions options = {.folder = scratch->folder, .clock = &scratch->now};
    scratch->store = embedded_store_open(&options, &error);
    g_assert_no_error(error);
}

void scratch_store_close(ScratchStore *scratch)
{
    store_free(scratch->store);
    g_autoptr(GDir) files = g_dir_open(scratch->folder, 0, NULL);
    for (const char *name; (name = g_dir_read_name(files));) {
        g_autofree char *path = g_build_filename(scratch->folder, name, NULL);
        g_unlink(path);
    }
    g_rmdir(scratch->folder);
    g_free(scratch->folder);
}

/* Adds the total to `totals` if it is a sum that is exact. */
static void read_series(Store *store, StoreQuery query, Series *series, GString *totals)
{
    g_autoptr(GPtrArray) one = g_ptr_array_new();
    g_ptr_array_add(one, series);
    query.series = one;
    g_autoptr(GError) error = NULL;
    g_autoptr(Profile) merge = store_merge(store, &query, &error);
    g_assert_no_error(error);
    g_autoptr(GPtrArray) lines = store_totals(store, &query, &(StoreGrouping){0}, &error);
    g_assert_no_error(error);
    g_autoptr(GArray) listed = store_list(store, &query, 0, &error);
    g_assert_no_error(error);

    int64_t total = profile_total(merge);
    g_assert_cmpint(total, >=, 0);
    if (series->type.kind == TYPE_SUM && g_str_equal(merge->type.unit, series->type.unit))
        g_string_append_printf(totals, "%" G_GINT64_FORMAT " ", total);
}

static char *read_all(Store *store)
{
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    int64_t midnight = NOW - NOW % NS_PER_DAY;
    StoreQuery query = {.from = midnight - NS_PER_HOUR,
                        .to = midnight + 2 * NS_PER_HOUR,
                        .keep_sample_labels = true,
                        .warnings = warnings};
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) series = store_series(store, &query, &error);
    g_assert_no_error(error);
    GString *totals = g_string_new(NULL);
    for (unsigned i = 0; i < series->len; i++)
        read_series(store, query, series->pdata[i], totals);
    return g_string_free(totals, FALSE);
}

void scratch_store_check(ScratchStore *scratch)
{
    g_autofree char *before = read_all(scratch->store);
    scratch->now += 3 * NS_PER_HOUR;
    embedded_store_maintain(scratch->store);
    g_autofree char *after = read_all(scratch->store);
    g_assert_cmpstr(before, ==, after);

    g_autoptr(json_t) status = store_status(scratch->store);
    g_assert_cmpuint(json_array_size(json_at(status, "set_aside")), ==, 0);
    g_assert_cmpstr(json_string_at(status, "write_error"), ==, NULL);
}
