/* The embedded store's size limit: whose data goes, and in which order. */
#include "collector/store/embedded/steps.h"
#include "tests/unit/support/thin_rig.h"

#define MIB ((uint64_t)1 << 20)
#define HOURS(count) (T0 + (count)*NS_PER_HOUR)
#define QUIET "{namespace='quiet'}"
#define NOISY "{namespace='noisy'}"

/* `count` names of 1,000 characters that no other seed has. */
static char *new_names(uint32_t seed, int count)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    GString *text = g_string_new(NULL);
    for (int i = 0; i < count; i++) {
        g_string_append(text, i ? ", " : "");
        for (int j = 0; j < 125; j++)
            g_string_append_printf(text, "%08x", g_rand_int(random));
        g_string_append(text, " 1");
    }
    return g_string_free(text, FALSE);
}

static int64_t total_of(Rig *rig, const char *selector, int64_t from, int64_t to)
{
    g_autoptr(GPtrArray) lines =
        store_totals(rig->store, rig_select(rig, selector, from, to), &(StoreGrouping){0}, NULL);
    return lines->len ? (int64_t)((StoreLine *)lines->pdata[0])->total : 0;
}

static void put_quiet_hours(Rig *rig, int count)
{
    rig->now = HOURS(count) + NS_PER_MINUTE;
    for (int hour = 0; hour < count; hour++) {
        rig_put(rig, HOURS(hour), "namespace=quiet", "first 1");
        rig_put(rig, HOURS(hour) + WINDOW_NS, "namespace=quiet", "second 1");
    }
}

static void check_quiet_is_whole(Rig *rig, int hours)
{
    assert_int_equal(total_of(rig, QUIET, T0, HOURS(hours)), 2 * hours);
    assert_string_equal(rig_warnings(rig), "");
    assert_string_equal(rig_merged(rig, QUIET, T0, T0 + WINDOW_NS), "first 1");
}

static bool upload_noise(Rig *rig, uint32_t seed, GError **error)
{
    g_autofree char *names = new_names(seed, 100);
    g_autoptr(GPtrArray) file = profile_array_new();
    Profile *profile = rig_profile(PROFILE_TYPE_CPU, "namespace=noisy", names);
    profile->from = profile->to = rig->now - NS_PER_SECOND;
    g_ptr_array_add(file, profile);
    g_autofree char *id = store_import(rig->store, file, error);
    return id;
}

static void test_uploads_cost_only_their_own_namespace_and_never_pass_the_limit(void **state)
{
    Rig *rig = *state;
    put_quiet_hours(rig, 12);
    rig_limit(rig, 4 * MIB);
    uint32_t seed = 0;
    for (int hour = 12; hour < 15; hour++) {
        g_autoptr(GError) refusal = NULL;
        int taken = 0;
        for (; upload_noise(rig, seed++, &refusal); taken++) {
            rig_advance(rig, NS_PER_SECOND);
            assert_in_range(rig_bytes(rig), 0, 4 * MIB);
            assert_in_range(taken, 0, 100);
        }
        assert_error_contains(refusal, "namespace \"noisy\" is over its share of the store's 4.0");
        assert_int_equal(refusal->code, KILN_ERROR_LIMIT);
        assert_in_range(taken, 30, 100);
        rig_put(rig, HOURS(hour), "namespace=quiet", "first 1");
        rig_put(rig, HOURS(hour) + WINDOW_NS, "namespace=quiet", "second 1");
        rig_advance(rig, NS_PER_HOUR);
    }
    rig_reopen(rig);
    check_quiet_is_whole(rig, 15);
    total_of(rig, NOISY, T0, HOURS(15));
    assert_contains(rig_warnings(rig), "in namespace \"noisy\", which was over its share");
}

static void test_the_present_hour_gives_way_to_a_namespace_within_its_share(void **state)
{
    Rig *rig = *state;
    rig->now = T0 + NS_PER_MINUTE;
    rig_limit(rig, 4 * MIB);
    for (uint32_t seed = 0; upload_noise(rig, seed, NULL); seed++)
        assert_in_range(seed, 0, 100);
    for (uint32_t i = 0; i < 100; i++) {
        g_autofree char *names = new_names(1000 + i, 20);
        rig_put(rig, T0, "namespace=quiet", names);
        rig_advance(rig, NS_PER_SECOND);
        assert_in_range(rig_bytes(rig), 0, 4 * MIB);
    }
    assert_int_equal(total_of(rig, QUIET, T0, HOURS(1)), 2000);
    assert_string_equal(rig_warnings(rig), "");
    assert_int_equal(total_of(rig, NOISY, T0, HOURS(1)), 0);
    assert_contains(rig_warnings(rig), "over its share");
}

static void test_a_pod_with_two_sources_is_told_nothing_of_another_namespace(void **state)
{
    Rig *rig = *state;
    rig->now = HOURS(2);
    rig_put(rig, T0, "namespace=quiet,pod=a,source=ebpf", "agent 1");
    rig_push(rig, T0, T0 + WINDOW_NS, "namespace=quiet,pod=a,source=push", "sdk 1");
    rig_limit(rig, 4 * MIB);
    for (uint32_t seed = 0; upload_noise(rig, seed, NULL); seed++)
        assert_in_range(seed, 0, 100);
    rig_advance(rig, NS_PER_HOUR);
    total_of(rig, NOISY, T0, HOURS(3));
    assert_contains(rig_warnings(rig), "in namespace \"noisy\"");

    rig_select(rig, QUIET, T0, HOURS(3))->one_source = true;
    assert_string_equal(rig_merged_query(rig), "agent 1");
    assert_null(strstr(rig_warnings(rig), "noisy"));
}

static void test_an_agents_window_loses_only_the_namespace_that_is_over_its_share(void **state)
{
    Rig *rig = *state;
    rig->now = T0 + 59 * NS_PER_MINUTE;
    rig_limit(rig, 4 * MIB);
    int omitted = 0;
    for (uint32_t i = 0; i < 100; i++) {
        g_autofree char *names = new_names(i, 100);
        g_autoptr(Profile) profile =
            rig_profile(PROFILE_TYPE_CPU, "node=n1,namespace=noisy", names);
        g_autoptr(Series) noisy = series_new(profile->labels, profile->type);
        labels_set(profile->labels, "namespace", "quiet");
        g_autoptr(Series) quiet = series_new(profile->labels, profile->type);
        g_autoptr(GArray) one = g_array_set_size(g_array_copy(profile->samples), 1);
        g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(StoreEntry));
        g_array_append_vals(
            entries,
            ((StoreEntry[]){{noisy, WINDOW_NS, profile->samples}, {quiet, WINDOW_NS, one}}), 2);
        StoreWindow window = {"run", "n1", T0 + i * WINDOW_NS, profile->table, .entries = entries};
        g_autoptr(GPtrArray) windows = g_ptr_array_new();
        g_ptr_array_add(windows, &window);
        store_commit(rig->store, windows);
        assert_no_error(window.error);
        omitted += window.omission != NULL;
        g_clear_error(&window.omission);
    }
    assert_in_range(omitted, 10, 60);
    assert_in_range(rig_bytes(rig), 0, 4 * MIB);
    assert_int_equal(total_of(rig, QUIET, T0, HOURS(1)), 100);
    assert_string_equal(rig_warnings(rig), "");
    assert_int_equal(total_of(rig, NOISY, T0, HOURS(1)), 100 * (100 - omitted));
    assert_contains(rig_warnings(rig), "refused some of its samples");
}

#define BUSY_HOURS 72
#define BUSY_STACKS 2000
#define WINDOWS_IN_BUSY_HOUR 8

/* Every third hour, the same stacks in each of a few windows. */
static void put_busy_days(Rig *rig)
{
    rig->now = HOURS(BUSY_HOURS) + NS_PER_MINUTE;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GString) samples = g_string_new(NULL);
    for (int i = 0; i < BUSY_STACKS; i++)
        g_string_append_printf(samples, "%s%08x%08x%08x%08x %d", i ? ", " : "", g_rand_int(random),
                               g_rand_int(random), g_rand_int(random), g_rand_int(random), i + 1);
    for (int hour = 0; hour < BUSY_HOURS; hour += 3)
        for (int i = 0; i < WINDOWS_IN_BUSY_HOUR; i++)
            rig_put(rig, HOURS(hour) + i / 2 * 5 * NS_PER_MINUTE + i % 2 * WINDOW_NS,
                    "namespace=noisy", samples->str);
    rig_advance(rig, NS_PER_HOUR);
}

/* In seconds; 10 where nothing is thinned. */
static int64_t resolution_at(Rig *rig, int hour)
{
    total_of(rig, NOISY, HOURS(hour), HOURS(hour + 1));
    const char *text = strstr(rig_warnings(rig), "resolution is ");
    if (!text)
        return WINDOW_SECONDS;
    char *unit;
    int64_t count = g_ascii_strtoll(text + strlen("resolution is "), &unit, 10);
    return count * (*unit == 'm' ? 60 : *unit == 'h' ? 3600 : 86400);
}

static void
test_the_oldest_is_thinned_first_and_nothing_is_deleted_before_all_is_thinned(void **state)
{
    Rig *rig = *state;
    put_busy_days(rig);
    rig_put(rig, T0, "namespace=quiet", "first 1");
    rig_put(rig, T0 + WINDOW_NS, "namespace=quiet", "second 1");
    rig_advance(rig, NS_PER_HOUR);
    rig_reopen(rig);
    const int64_t day = (int64_t)BUSY_STACKS * (BUSY_STACKS + 1) / 2 * WINDOWS_IN_BUSY_HOUR * 8;
    const uint64_t whole = rig_bytes(rig);
    rig_limit(rig, whole * 10 / 8);
    assert_int_equal(rig_metric(rig, "kiln_store_thinnings_total"), 0);

    uint64_t limit = whole;
    for (; total_of(rig, NOISY, T0, HOURS(BUSY_HOURS)) == 3 * day; limit -= limit / 12) {
        for (int hour = 3; hour < BUSY_HOURS; hour += 3)
            assert_true(resolution_at(rig, hour) <= resolution_at(rig, hour - 3));
        rig_limit(rig, limit);
        assert_in_range(rig_bytes(rig), 0, limit);
        check_quiet_is_whole(rig, 1);
        if (limit == whole) {
            assert_true(resolution_at(rig, 0) > WINDOW_SECONDS);
            assert_int_equal(resolution_at(rig, BUSY_HOURS - 3), WINDOW_SECONDS);
        }
    }
    assert_contains(rig_warnings(rig), "before 2025-03-02T00:00:00Z is past the retention of");
    assert_int_equal(total_of(rig, NOISY, HOURS(24), HOURS(BUSY_HOURS)), 2 * day);
    assert_int_equal(resolution_at(rig, BUSY_HOURS - 3), 86400);
}

/* Each of the other namespace's hours takes about 1.5 MiB. */
static void check_thinning_beside_others(Rig *rig, Level level, uint64_t allowed)
{
    rig->now = HOURS(25);
    for (int hour = 0; hour < 5; hour++) {
        g_autofree char *names = new_names(hour, 3000);
        rig_put(rig, HOURS(hour), "namespace=quiet", names);
        rig_put(rig, HOURS(hour), "namespace=noisy", "f 1, g 2");
    }
    Embedded *store = (Embedded *)rig->store;
    g_autoptr(GHashTable) namespaces = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_add(namespaces, (char *)"noisy");
    Allowance allowance = {catalog_folder(store->catalog), .bytes = allowed};
    g_autoptr(GError) error = NULL;
    step_thin(store, level, T0, namespaces, &allowance, &error);
    assert_no_error(error);

    rig_reopen(rig);
    g_autoptr(GPtrArray) thinned = rig_files(rig, "*+thin*.db");
    assert_int_equal(thinned->len, 1);
    assert_string_equal(rig_merged(rig, NOISY, T0, HOURS(24)), "f 5, g 10");
    assert_string_equal(rig_merged(rig, NOISY, T0, HOURS(4) + WINDOW_NS), "f 5, g 10");
    assert_int_equal(resolution_at(rig, 0), level_span(level) / NS_PER_SECOND);
    assert_int_equal(total_of(rig, QUIET, T0, HOURS(24)), 5 * 3000);
    assert_string_equal(rig_warnings(rig), "");
}

static void test_others_rows_in_the_same_hours_do_not_keep_a_day_from_being_thinned(void **state)
{
    check_thinning_beside_others(*state, LEVEL_DAY, 4 * MIB);
}

static void test_nor_does_one_hour_of_theirs_that_is_more_than_a_step_may_take(void **state)
{
    check_thinning_beside_others(*state, LEVEL_SIX_HOURS, MIB / 2);
}

static void test_a_file_that_is_set_aside_gives_up_its_space_and_keeps_its_warning(void **state)
{
    Rig *rig = *state;
    put_quiet_hours(rig, 2);
    rig_close(rig);
    g_autofree char *path = g_build_filename(rig->folder, "2025-03-01T05-00000001-1.db", NULL);
    g_autofree char *junk = g_malloc0(2 * MIB);
    assert_true(g_file_set_contents(path, junk, 2 * MIB, NULL));
    rig_limit(rig, MIB);
    assert_in_range(rig_bytes(rig), 0, MIB);
    check_quiet_is_whole(rig, 2);
    total_of(rig, "{}", T0, HOURS(6));
    assert_contains(rig_warnings(rig), "the hour from 2025-03-01T05:00:00Z is missing");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(test_uploads_cost_only_their_own_namespace_and_never_pass_the_limit),
        rig_test(test_the_present_hour_gives_way_to_a_namespace_within_its_share),
        rig_test(test_a_pod_with_two_sources_is_told_nothing_of_another_namespace),
        rig_test(test_an_agents_window_loses_only_the_namespace_that_is_over_its_share),
        rig_test(test_the_oldest_is_thinned_first_and_nothing_is_deleted_before_all_is_thinned),
        rig_test(test_others_rows_in_the_same_hours_do_not_keep_a_day_from_being_thinned),
        rig_test(test_nor_does_one_hour_of_theirs_that_is_more_than_a_step_may_take),
        rig_test(test_a_file_that_is_set_aside_gives_up_its_space_and_keeps_its_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
