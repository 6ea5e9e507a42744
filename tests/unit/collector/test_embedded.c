/* The embedded store's files: retention, damage and format versions. */
#include <glib/gstdio.h>

#include "collector/ingest/batch_reader.h"
#include "collector/store/embedded/writer.h"
#include "lib/base/file.h"
#include "lib/base/gzip.h"
#include "tests/unit/support/store_rig.h"
#include "tests/unit/support/thin_rig.h"

#define DAY_END (T0 + NS_PER_DAY)

static void put_hours(Rig *rig, int count)
{
    rig->now = T0 + count * NS_PER_HOUR;
    for (int hour = 0; hour < count; hour++) {
        g_autofree char *samples = g_strdup_printf("h%d 1", hour);
        rig_put(rig, T0 + hour * NS_PER_HOUR, "service=web", samples);
    }
}

static unsigned count_files(Rig *rig, const char *pattern)
{
    g_autoptr(GPtrArray) files = rig_files(rig, pattern);
    return files->len;
}

static void test_hours_past_the_retention_are_deleted_and_queries_say_so(void **state)
{
    Rig *rig = *state;
    rig->options.retention = 3 * NS_PER_HOUR;
    rig_reopen(rig);
    put_hours(rig, 3);
    rig_advance(rig, NS_PER_HOUR - 1);
    assert_string_equal(rig_merged(rig, "{}", T0, DAY_END), "h0 1, h1 1, h2 1");
    assert_string_equal(rig_warnings(rig), "");

    rig_advance(rig, 1);
    assert_string_equal(rig_merged(rig, "{}", T0, DAY_END), "h1 1, h2 1");
    assert_contains(rig_warnings(rig), "before 2025-03-01T01:00:00Z is past the retention of 3h");
    assert_int_equal(count_files(rig, "*T00-*"), 0);
}

static void run_sql(Rig *rig, const char *pattern, const char *sql)
{
    rig_close(rig);
    g_autoptr(GPtrArray) files = rig_files(rig, pattern);
    g_autoptr(Database) db = database_open(files->pdata[0], DATABASE_WRITE, true);
    database_script(db, sql);
    assert_true(database_end(db, NULL));
}

static void check_second_hour_is_set_aside(Rig *rig)
{
    for (int restarts = 0; restarts < 2; restarts++) {
        rig_reopen(rig);
        assert_string_equal(rig_merged(rig, "{}", T0, DAY_END), "h0 1, h2 1");
        assert_contains(rig_warnings(rig), "the hour from 2025-03-01T01:00:00Z is missing");
        assert_int_equal(count_files(rig, "*T01-*.corrupt"), 1);
    }
    g_autoptr(json_t) status = store_status(rig->store);
    assert_int_equal(json_array_size(json_at(status, "set_aside")), 1);
    rig_merged(rig, "{}", T0, T0 + NS_PER_HOUR);
    assert_string_equal(rig_warnings(rig), "");

    rig_put(rig, T0 + NS_PER_HOUR, "service=web", "late 1");
    assert_string_equal(rig_merged(rig, "{}", T0, DAY_END), "h0 1, h2 1, late 1");
}

static void test_an_emptied_file_is_set_aside(void **state)
{
    Rig *rig = *state;
    put_hours(rig, 3);
    rig_close(rig);
    g_autoptr(GPtrArray) files = rig_files(rig, "*T01-*.db");
    assert_true(g_file_set_contents(files->pdata[0], "", 0, NULL));
    check_second_hour_is_set_aside(rig);
}

static void test_damage_that_sqlite_cannot_see_is_set_aside(void **state)
{
    Rig *rig = *state;
    put_hours(rig, 3);
    run_sql(rig, "*T01-*.db", "UPDATE samples SET data = CAST(x'02' || substr(data, 2) AS BLOB)");
    check_second_hour_is_set_aside(rig);
}

static void test_a_write_to_a_damaged_hour_goes_to_a_new_file(void **state)
{
    Rig *rig = *state;
    put_hours(rig, 1);
    run_sql(rig, "*.db", "UPDATE tails SET data = x'00'");
    rig_reopen(rig);
    rig_put(rig, T0, "service=web", "next 1");
    assert_string_equal(rig_merged(rig, "{}", T0, DAY_END), "next 1");
    assert_contains(rig_warnings(rig), "set aside");
}

static void test_a_damaged_day_is_answered_by_its_hours_and_made_again(void **state)
{
    Rig *rig = *state;
    put_hours(rig, 4);
    rig_advance(rig, NS_PER_DAY);
    run_sql(rig, "*Tday-*.db", "DELETE FROM samples");
    rig_reopen(rig);
    assert_string_equal(rig_merged(rig, "{}", T0, DAY_END), "h0 1, h1 1, h2 1, h3 1");
    assert_string_equal(rig_warnings(rig), "");
    assert_int_equal(count_files(rig, "*Tday-*"), 0);
    rig_advance(rig, NS_PER_MINUTE);
    assert_int_equal(count_files(rig, "*Tday-*.db"), 1);
}

static void test_damaged_six_hours_are_answered_by_their_hours_and_made_again(void **state)
{
    Rig *rig = *state;
    put_hours(rig, 6);
    rig_advance(rig, NS_PER_HOUR);
    run_sql(rig, "*+6h-*.db", "DELETE FROM samples");
    rig_reopen(rig);
    assert_string_equal(rig_merged(rig, "{}", T0, DAY_END), "h0 1, h1 1, h2 1, h3 1, h4 1, h5 1");
    assert_string_equal(rig_warnings(rig), "");
    assert_int_equal(count_files(rig, "*+6h-*"), 0);
    rig_advance(rig, NS_PER_MINUTE);
    assert_int_equal(count_files(rig, "*+6h-*.db"), 1);
}

static void test_a_statement_that_fails_sets_nothing_aside(void **state)
{
    Rig *rig = *state;
    put_hours(rig, 1);
    run_sql(rig, "*.db",
            "CREATE TRIGGER t BEFORE INSERT ON samples BEGIN SELECT RAISE(ABORT, 'no'); END;"
            "CREATE TRIGGER u BEFORE INSERT ON series BEGIN SELECT abs(-9223372036854775808); END");
    rig_reopen(rig);
    for (const char *const *pod = (const char *[]){"service=web", "service=web,pod=new", NULL};
         *pod; pod++) {
        g_autoptr(GError) error = NULL;
        assert_false(rig_commit(rig, (StoreWindow){.start = T0}, *pod, "next 1", &error));
        assert_int_equal(error->code, KILN_ERROR_UNAVAILABLE);
    }
    assert_string_equal(rig_merged(rig, "{}", T0, DAY_END), "h0 1");
    assert_string_equal(rig_warnings(rig), "");
    assert_int_equal(count_files(rig, "*.corrupt"), 0);
}

static char *fingerprint(Rig *rig)
{
    g_autoptr(GPtrArray) files = rig_files(rig, "*");
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    for (unsigned i = 0; i < files->len; i++) {
        g_autofree char *bytes = NULL;
        size_t size;
        assert_true(g_file_get_contents(files->pdata[i], &bytes, &size, NULL));
        g_checksum_update(sum, files->pdata[i], -1);
        g_checksum_update(sum, (const guchar *)bytes, size);
    }
    return g_strdup(g_checksum_get_string(sum));
}

static void check_refused_untouched(Rig *rig, const char *message)
{
    g_autofree char *before = fingerprint(rig);
    g_autoptr(GError) error = NULL;
    assert_null(embedded_store_open(&rig->options, &error));
    assert_error_contains(error, message);
    g_autofree char *after = fingerprint(rig);
    assert_string_equal(before, after);
}

static void test_a_newer_format_is_refused_untouched(void **state)
{
    Rig *rig = *state;
    put_hours(rig, 1);
    run_sql(rig, "*.db", "PRAGMA user_version = 4");
    check_refused_untouched(rig, "has a newer format");

    g_autoptr(GPtrArray) marker = rig_files(rig, "format-version");
    assert_true(g_file_set_contents(marker->pdata[0], "4\r\n", -1, NULL));
    check_refused_untouched(rig, "holds format version 4, and this collector reads up to 3");
}

static void test_format_1_is_refused_untouched(void **state)
{
    Rig *rig = *state;
    put_hours(rig, 1);
    run_sql(rig, "*.db", "PRAGMA user_version = 1");
    g_autoptr(GPtrArray) marker = rig_files(rig, "format-version");
    assert_true(g_file_set_contents(marker->pdata[0], "1\n", -1, NULL));
    check_refused_untouched(rig, "holds format version 1, and this collector reads from 2 on");
}

static void test_a_second_collector_is_refused(void **state)
{
    check_refused_untouched(*state, "another collector is using");
}

/* What each tests/fixtures/store-vN holds: every table, every level of roll-up, one that is
 * stale and, from version 3, thinned rows.
 */
static void put_fixture(Rig *rig)
{
    put_hours(rig, 4);
    for (int pod = 0; pod < 4; pod++) {
        g_autofree char *labels =
            g_strdup_printf("namespace=shop,service=db,node=n1,pod=db-%d", pod);
        rig_put(rig, T0 + WINDOW_NS, labels, "main;scan{thread=io} 30, main;sort 10");
    }
    rig_import(rig, T0 - NS_PER_DAY, "service=ci,source=upload", "test 5");
    rig_advance(rig, NS_PER_DAY);
    rig_thin(rig, "", LEVEL_MINUTE, T0 + NS_PER_HOUR);
    rig_thin(rig, "shop", LEVEL_SIX_HOURS, T0);
    rig_advance(rig, 0);
    rig_commit(rig, (StoreWindow){"run", "n1", DAY_END + WINDOW_NS, .windows_dropped_before = 1},
               "service=web,node=n1", "next 2", NULL);
}

static void check_fixture(Rig *rig)
{
    assert_string_equal(rig_merged(rig, "{}", 0, INT64_MAX),
                        "h0 1, h1 1, h2 1, h3 1, main;scan 120, main;sort 40, next 2, test 5");
    assert_contains(rig_warnings(rig), "dropped 1 window");
    for (Level level = LEVEL_WINDOW; level <= LEVEL_HOUR; level++)
        assert_string_equal(
            rig_merged(rig, "{thread='io'}", T0, T0 + WINDOW_NS + level_span(level)),
            "main;scan 120");
    assert_string_equal(rig_merged(rig, "{thread='io'}", T0, T0 + 6 * NS_PER_HOUR),
                        "main;scan 120");
    assert_false(rig_commit(rig, (StoreWindow){"run", "n1", DAY_END + WINDOW_NS}, "service=web",
                            "next 2", NULL));
    rig_put(rig, T0, "service=web", "h0 1");
    assert_string_equal(rig_merged(rig, "{service='web'}", T0, T0 + NS_PER_HOUR), "h0 2");
}

/* With KILN_SAVE_FIXTURE=FOLDER, this also saves the store, for when the format has changed. */
static void test_a_store_of_this_version_answers_as_the_fixture_must(void **state)
{
    Rig *rig = *state;
    put_fixture(rig);
    rig_close(rig);
    g_autoptr(GPtrArray) files = rig_files(rig, "*");
    for (unsigned i = 0; g_getenv("KILN_SAVE_FIXTURE") && i < files->len; i++) {
        g_autoptr(GBytes) bytes = file_read_limited(files->pdata[i], 1 << 20, NULL);
        g_autoptr(GBytes) packed =
            gzip_compress(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), 9);
        g_autofree char *path =
            g_strconcat(g_getenv("KILN_SAVE_FIXTURE"), strrchr(files->pdata[i], '/'), ".gz", NULL);
        assert_true(g_file_set_contents(path, g_bytes_get_data(packed, NULL),
                                        g_bytes_get_size(packed), NULL));
    }
    rig_reopen(rig);
    check_fixture(rig);
}

static void open_fixture(Rig *rig, const char *fixture)
{
    rig_close(rig);
    g_autoptr(GDir) folder = g_dir_open(fixture, 0, NULL);
    assert_non_null(folder);
    for (const char *name; (name = g_dir_read_name(folder));) {
        g_autofree char *from = g_build_filename(fixture, name, NULL);
        g_autofree char *to =
            g_strdup_printf("%s/%.*s", rig->folder, (int)(strlen(name) - strlen(".gz")), name);
        g_autoptr(GBytes) packed = file_read_limited(from, 1 << 20, NULL);
        g_autoptr(GBytes) bytes = gzip_decompress(packed, 1 << 20, NULL);
        assert_true(
            g_file_set_contents(to, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), NULL));
    }
    rig->now = DAY_END + 4 * NS_PER_HOUR;
    rig_reopen(rig);
}

static void assert_marked_as(Rig *rig, const char *version)
{
    g_autoptr(GPtrArray) marker = rig_files(rig, "format-version");
    g_autofree char *text = NULL;
    assert_true(g_file_get_contents(marker->pdata[0], &text, NULL, NULL));
    assert_string_equal(g_strstrip(text), version);
}

static void test_a_store_of_version_2_becomes_version_3_when_it_is_written(void **state)
{
    Rig *rig = *state;
    open_fixture(rig, "tests/fixtures/store-v2");
    assert_int_equal(count_files(rig, "*T00+6h-*.db"), 1);
    assert_string_equal(rig_merged(rig, "{service='db'}", 0, INT64_MAX),
                        "main;scan 120, main;sort 40");
    assert_marked_as(rig, "2");
    check_fixture(rig);
    assert_marked_as(rig, "3");

    rig_advance(rig, NS_PER_MINUTE);
    g_autoptr(json_t) status = store_status(rig->store);
    assert_int_equal(json_integer_value(json_at(status, "files_to_upgrade")), 0);
    assert_int_equal(count_files(rig, "*-????????.db"), 0);
    assert_string_equal(rig_merged(rig, "{}", 0, INT64_MAX),
                        "h0 2, h1 1, h2 1, h3 1, main;scan 120, main;sort 40, next 2, test 5");
    assert_contains(rig_warnings(rig), "dropped 1 window");
}

static void test_a_write_to_a_file_of_version_2_copies_nothing(void **state)
{
    Rig *rig = *state;
    const char *const old_hour = "2025-03-02T00-????????.db";
    open_fixture(rig, "tests/fixtures/store-v2");
    rig->now = DAY_END + NS_PER_MINUTE;
    for (int i = 0; i < 4; i++) {
        int64_t start = rig->now - WINDOW_NS;
        rig_push(rig, start, rig->now, "service=new,pod=p,source=push", "pushed 3");
        rig_put(rig, start, "service=web,node=n1", "next 1");
        rig_advance(rig, 2 * WINDOW_NS);
        assert_int_equal(count_files(rig, old_hour), 1);
        if (i == 1)
            rig_reopen(rig);
    }
    for (int copies = 0; copies < 2; copies++) {
        assert_int_equal(count_files(rig, old_hour), 1 - copies);
        assert_string_equal(rig_merged(rig, "{}", DAY_END, DAY_END + NS_PER_HOUR),
                            "next 6, pushed 12");
        rig_advance(rig, NS_PER_MINUTE);
    }
}

static void test_a_store_of_version_2_is_thinned_like_any_other(void **state)
{
    Rig *rig = *state;
    open_fixture(rig, "tests/fixtures/store-v2");
    rig_thin(rig, "shop", LEVEL_SIX_HOURS, T0);
    rig_thin(rig, "", LEVEL_TEN_MINUTES, T0);
    for (int round = 0; round < 2; round++) {
        assert_string_equal(rig_merged(rig, "{}", 0, INT64_MAX),
                            "h0 1, h1 1, h2 1, h3 1, main;scan 120, main;sort 40, next 2, test 5");
        assert_contains(rig_warnings(rig), "its resolution is 10m to 6h");
        assert_string_equal(rig_merged(rig, "{pod='db-2',thread='io'}", T0, T0 + NS_PER_MINUTE),
                            "main;scan 30");
        rig_advance(rig, NS_PER_HOUR);
        rig_reopen(rig);
    }
}

static void test_a_store_of_version_3_is_read_and_written(void **state)
{
    Rig *rig = *state;
    open_fixture(rig, "tests/fixtures/store-v3");
    check_fixture(rig);
}

static void test_a_roll_up_keeps_more_sample_labels_than_one_hour_may(void **state)
{
    Rig *rig = *state;
    put_hours(rig, 4);
    for (int hour = 0; hour < 2; hour++) {
        g_autoptr(Profile) profile = rig_profile(PROFILE_TYPE_CPU, "service=db", "f 1");
        StackTable *table = profile->table;
        for (int i = 0; i < MAX_LABEL_SETS * 6 / 10; i++) {
            g_autofree char *value = g_strdup_printf("%d-%d", hour, i);
            LabelSetId set =
                stack_table_add_label(table, NO_LABELS, stack_table_add_string(table, "request"),
                                      stack_table_add_string(table, value));
            profile_add(profile, profile_samples(profile)[0].stack, set, 1);
        }
        g_autoptr(Series) series = series_new(profile->labels, profile->type);
        g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(StoreEntry));
        g_array_append_vals(entries, &(StoreEntry){series, WINDOW_NS, profile->samples}, 1);
        StoreWindow window = {.start = T0 + hour * NS_PER_HOUR, .table = table, .entries = entries};
        g_autoptr(GPtrArray) windows = g_ptr_array_new();
        g_ptr_array_add(windows, &window);
        store_commit(rig->store, windows);
    }
    rig_advance(rig, NS_PER_DAY);
    assert_int_equal(count_files(rig, "*Tday-*.db"), 1);
    assert_string_equal(rig_merged(rig, "{request!=''}", T0, DAY_END), "f 120000");
    assert_contains(rig_warnings(rig), "if it did so within one hour");
}

static void test_too_many_sample_labels_lose_the_labels_but_no_samples(void **state)
{
    Rig *rig = *state;
    g_autoptr(GString) samples = g_string_new("f 1");
    for (int i = 0; i < MAX_LABEL_SETS + 99; i++)
        g_string_append_printf(samples, ", f{request=%d} 1", i);
    rig_put(rig, T0, "service=web", samples->str);
    assert_string_equal(rig_merged(rig, "{}", T0, DAY_END), "f 100100");
    assert_contains(rig_warnings(rig), "more than 100000 sets of sample labels");
    assert_string_equal(rig_merged(rig, "{request='7'}", T0, DAY_END), "f 1");
}

static void test_a_selector_may_match_only_so_many_series(void **state)
{
    Rig *rig = *state;
    g_autoptr(Profile) idle = rig_profile(PROFILE_TYPE_CPU, "service=web", "");
    g_autoptr(GPtrArray) all = series_array_new();
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(StoreEntry));
    for (int i = 0; i < STORE_MAX_SERIES + 2; i++) {
        g_autofree char *pod = g_strdup_printf("%d", i);
        labels_set(idle->labels, "pod", pod);
        g_ptr_array_add(all, series_new(idle->labels, idle->type));
        g_array_append_vals(entries, &(StoreEntry){all->pdata[i], WINDOW_NS, idle->samples}, 1);
    }
    g_autoptr(GPtrArray) windows = g_ptr_array_new();
    StoreWindow window = {.start = T0, .table = idle->table, .entries = entries};
    g_ptr_array_add(windows, &window);
    store_commit(rig->store, windows);

    g_autoptr(GError) error = NULL;
    assert_null(store_series(rig->store, &(StoreQuery){.from = T0, .to = T0 + WINDOW_NS}, &error));
    assert_error_contains(error, "limit of 200000 series");
}

#define WEB_IS_FULL "service \"web\" is past the limit of 1 MiB of distinct stacks in an hour"

static void fill_web(Rig *rig)
{
    rig->now = T0 + NS_PER_MINUTE;
    store_limits(rig->store)->service_bytes = 1 << 20;
    g_autofree char *large = g_strdup_printf("f%0*d 1", 1 << 20, 0);
    rig_put(rig, T0, "service=web,pod=large", large);
}

static void test_a_full_service_refuses_pushes_and_uploads_until_the_next_hour(void **state)
{
    Rig *rig = *state;
    fill_web(rig);
    g_autoptr(GError) push = NULL;
    assert_false(rig_commit(rig, (StoreWindow){.start = T0}, "service=web", "pushed 1", &push));
    assert_error_contains(push, WEB_IS_FULL);
    assert_int_equal(push->code, KILN_ERROR_LIMIT);

    g_autoptr(GPtrArray) file = profile_array_new();
    Profile *profile = rig_profile(PROFILE_TYPE_CPU, "service=web", "uploaded 1");
    profile->from = T0;
    g_ptr_array_add(file, profile);
    g_autoptr(GError) upload = NULL;
    assert_null(store_import(rig->store, file, &upload));
    assert_error_contains(upload, WEB_IS_FULL);
    assert_int_equal(upload->code, KILN_ERROR_LIMIT);
    assert_int_equal(rig_metric(rig, "kiln_store_writable"), 1);

    rig_put(rig, T0 + NS_PER_HOUR, "service=web", "later 1");
    assert_string_equal(rig_merged(rig, "{pod!='large'}", T0, DAY_END), "later 1");
}

static void test_a_full_service_costs_the_nodes_other_pods_nothing(void **state)
{
    Rig *rig = *state;
    fill_web(rig);
    g_autoptr(Profile) profile = rig_profile(PROFILE_TYPE_CPU, "node=n1", "f 1, g 2");
    g_autoptr(GArray) entries = entry_array_new();
    for (const char *const *name = (const char *[]){"web", "db", NULL}; *name; name++) {
        labels_set(profile->labels, "service", *name);
        StoreEntry entry = {series_new(profile->labels, profile->type), WINDOW_NS,
                            g_array_ref(profile->samples)};
        g_array_append_val(entries, entry);
    }
    StoreWindow window = {"run", "n1", T0, profile->table, .entries = entries};
    g_autoptr(GPtrArray) windows = g_ptr_array_new();
    g_ptr_array_add(windows, &window);
    store_commit(rig->store, windows);

    g_autoptr(GError) omission = window.omission;
    assert_no_error(window.error);
    assert_error_contains(omission, WEB_IS_FULL);
    assert_string_equal(rig_merged(rig, "{node='n1'}", T0, DAY_END), "f 1, g 2");
    assert_contains(rig_warnings(rig), "was past a limit of the store, which refused some");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(test_hours_past_the_retention_are_deleted_and_queries_say_so),
        rig_test(test_an_emptied_file_is_set_aside),
        rig_test(test_damage_that_sqlite_cannot_see_is_set_aside),
        rig_test(test_a_write_to_a_damaged_hour_goes_to_a_new_file),
        rig_test(test_a_damaged_day_is_answered_by_its_hours_and_made_again),
        rig_test(test_damaged_six_hours_are_answered_by_their_hours_and_made_again),
        rig_test(test_a_statement_that_fails_sets_nothing_aside),
        rig_test(test_a_newer_format_is_refused_untouched),
        rig_test(test_format_1_is_refused_untouched),
        rig_test(test_a_second_collector_is_refused),
        rig_test(test_a_store_of_this_version_answers_as_the_fixture_must),
        rig_test(test_a_store_of_version_2_becomes_version_3_when_it_is_written),
        rig_test(test_a_write_to_a_file_of_version_2_copies_nothing),
        rig_test(test_a_store_of_version_2_is_thinned_like_any_other),
        rig_test(test_a_store_of_version_3_is_read_and_written),
        rig_test(test_a_roll_up_keeps_more_sample_labels_than_one_hour_may),
        rig_test(test_too_many_sample_labels_lose_the_labels_but_no_samples),
        rig_test(test_a_selector_may_match_only_so_many_series),
        rig_test(test_a_full_service_refuses_pushes_and_uploads_until_the_next_hour),
        rig_test(test_a_full_service_costs_the_nodes_other_pods_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
