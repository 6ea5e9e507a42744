/* What store.h promises, whatever the engine. */
#include "tests/unit/support/store_rig.h"

#define HOUR_END (T0 + NS_PER_HOUR)
#define WEB "namespace=shop,service=web,"

static void test_a_merge_adds_the_chosen_series_across_services(void **state)
{
    Rig *rig = *state;
    rig_put(rig, T0, WEB "pod=a", "main;f 3, main;g 4");
    rig_put(rig, T0 + WINDOW_NS, WEB "pod=b", "main;g 5, main;g 1");
    rig_put(rig, T0, "namespace=shop,service=db,pod=c", "main;h 7, main;f 10");

    assert_string_equal(rig_merged(rig, "{}", T0, HOUR_END), "main;f 13, main;g 10, main;h 7");
    assert_string_equal(rig_merged(rig, "{service='web'}", T0, HOUR_END), "main;f 3, main;g 10");
    assert_string_equal(rig_merged(rig, "{pod=~'b|c'}", T0, HOUR_END),
                        "main;f 10, main;g 6, main;h 7");
    assert_string_equal(rig_merged(rig, "{namespace='other'}", T0, HOUR_END), "");
    assert_string_equal(rig_warnings(rig), "");
}

static void test_a_range_widens_to_whole_windows(void **state)
{
    Rig *rig = *state;
    for (int i = 0; i < 4; i++)
        rig_put(rig, T0 + i * WINDOW_NS, i == 3 ? WEB "pod=late" : WEB "pod=a", "f 1");

    StoreQuery *query = rig_select(rig, "{}", T0 + WINDOW_NS + 1, T0 + 2 * WINDOW_NS + 1);
    assert_int_equal(query->series->len, 1);
    g_autoptr(Profile) profile = store_merge(rig->store, query, NULL);
    assert_int_equal(profile_total(profile), 2);
    assert_int_equal(profile->from, T0 + WINDOW_NS);
    assert_int_equal(profile->to, T0 + 3 * WINDOW_NS);
    assert_string_equal(rig_merged(rig, "{}", INT64_MIN, INT64_MAX), "f 4");
}

static void test_a_window_counts_once_for_its_run_even_after_a_restart(void **state)
{
    Rig *rig = *state;
    StoreWindow first = {"run", "node", T0}, second = {"run", "node", T0 + WINDOW_NS};
    assert_true(rig_commit(rig, first, WEB "pod=a", "f 1", NULL));
    assert_true(rig_commit(rig, second, WEB "pod=a", "f 10", NULL));
    rig_reopen(rig);
    g_autoptr(GError) error = NULL;
    rig_commit(rig, first, WEB "pod=a", "f 1", &error);
    rig_commit(rig, second, WEB "pod=a", "f 10", &error);
    assert_no_error(error);
    assert_true(rig_commit(rig, (StoreWindow){"next run", "node", T0}, WEB "pod=a", "g 100", NULL));
    assert_string_equal(rig_merged(rig, "{}", T0, HOUR_END), "f 11, g 100");
}

static void test_pod_time_counts_a_pod_once_and_idle_pods_too(void **state)
{
    Rig *rig = *state;
    rig_put(rig, T0, WEB "pod=a,container=app", "f 1");
    rig_put(rig, T0 + WINDOW_NS, WEB "pod=a,container=app", "f 1");
    rig_put(rig, T0, WEB "pod=a,container=proxy", "g 1");
    rig_put(rig, T0, WEB "pod=idle,container=app", "");

    StoreQuery *query = rig_select(rig, "{}", T0, HOUR_END);
    assert_int_equal(query->series->len, 3);
    g_autoptr(Profile) profile = store_merge(rig->store, query, NULL);
    assert_int_equal(profile->pod_time, 3 * WINDOW_NS);
}

static void test_snapshots_are_averaged_over_time_and_added_across_pods(void **state)
{
    Rig *rig = *state;
    rig->type = HEAP;
    rig_put(rig, T0, WEB "pod=a", "cache 100, buffer 30");
    rig_put(rig, T0 + WINDOW_NS, WEB "pod=a", "cache 200");
    rig_put(rig, T0 + NS_PER_MINUTE, WEB "pod=a", "cache 600");
    rig_put(rig, T0, WEB "pod=b", "cache 900");
    rig_put(rig, T0 + WINDOW_NS, WEB "pod=b", "cache 1100");

    for (int rolled_up = 0; rolled_up < 2; rolled_up++) {
        assert_string_equal(rig_merged(rig, "{}", T0, HOUR_END), "buffer 10, cache 967");
        StoreGrouping minutes = {.step = NS_PER_MINUTE};
        g_autoptr(GPtrArray) lines = store_totals(rig->store, &rig->query, &minutes, NULL);
        const StoreLine *line = lines->pdata[0];
        assert_float_equal(line->totals[0], 1165, 0);
        assert_float_equal(line->totals[1], 600, 0);
        rig_advance(rig, NS_PER_MINUTE);
    }
}

static void test_snapshots_of_pods_that_follow_each_other_share_the_time(void **state)
{
    Rig *rig = *state;
    rig->type = HEAP;
    for (int64_t time = T0; time < T0 + 4 * NS_PER_MINUTE; time += WINDOW_NS) {
        bool old = time < T0 + NS_PER_MINUTE;
        rig_put(rig, time, old ? WEB "pod=a,revision=1" : WEB "pod=a,revision=2",
                old ? "old 400" : "new 800");
        if (time >= T0 + 3 * NS_PER_MINUTE)
            rig_put(rig, time, WEB "pod=b,revision=2", "extra 40");
    }

    for (int rolled_up = 0; rolled_up < 2; rolled_up++) {
        assert_string_equal(rig_merged(rig, "{}", T0, HOUR_END), "extra 10, new 600, old 100");
        for (unsigned minutes = 1; minutes <= 4; minutes *= 2) {
            StoreGrouping grouping = {.step = minutes * NS_PER_MINUTE};
            g_autoptr(GPtrArray) lines = store_totals(rig->store, &rig->query, &grouping, NULL);
            double sum = 0;
            for (unsigned step = 0; step < 4 / minutes; step++)
                sum += ((StoreLine *)lines->pdata[0])->totals[step];
            assert_float_equal(sum * minutes / 4, 710, 1e-3);
        }
        StoreGrouping by_revision = {.group_by = "revision"};
        g_autoptr(GPtrArray) lines = store_totals(rig->store, &rig->query, &by_revision, NULL);
        assert_float_equal(((StoreLine *)lines->pdata[0])->alone, 400, 1e-9);
        assert_float_equal(((StoreLine *)lines->pdata[0])->total, 100, 1e-9);
        rig_advance(rig, NS_PER_MINUTE);
    }
}

static void test_a_sum_that_overflows_is_answered_in_a_coarser_unit(void **state)
{
    Rig *rig = *state;
    for (int i = 0; i < 3; i++)
        rig_put(rig, T0 + i * WINDOW_NS, WEB "pod=a", "f 9000000000000000000");

    for (int rolled_up = 0; rolled_up < 2; rolled_up++) {
        g_autoptr(Profile) profile =
            store_merge(rig->store, rig_select(rig, "{}", T0, HOUR_END), NULL);
        assert_string_equal(profile->type.unit, "microseconds");
        assert_in_range(profile_total(profile), 27000000000000000 - 1, 27000000000000000 + 1);
        rig_advance(rig, NS_PER_MINUTE);
    }
}

static void put_threads(Rig *rig)
{
    rig_put(rig, T0, WEB "pod=a", "f{thread=io} 1, f{thread=main} 2, g 4");
    rig_put(rig, T0, WEB "pod=b,thread=io", "h 8");
    rig_put(rig, T0, "namespace=shop,service=db,pod=c", "k 16, k{namespace=secret} 32");
}

static void test_a_selector_reaches_sample_labels_that_the_series_lacks(void **state)
{
    Rig *rig = *state;
    put_threads(rig);
    assert_string_equal(rig_merged(rig, "{thread='io'}", T0, HOUR_END), "f 1, h 8");
    assert_int_equal(rig->query.series->len, 2);
    assert_string_equal(rig_merged(rig, "{thread!='io'}", T0, HOUR_END), "f 2, g 4, k 48");
    assert_string_equal(rig_merged(rig, "{namespace='secret'}", T0, HOUR_END), "");

    rig_select(rig, "{pod='a'}", T0, HOUR_END)->keep_sample_labels = true;
    assert_string_equal(rig_merged_query(rig), "f{thread=io} 1, f{thread=main} 2, g 4");
}

static void test_labels_lists_names_and_values_of_series_and_samples(void **state)
{
    Rig *rig = *state;
    put_threads(rig);
    StoreQuery *query = rig_select(rig, "{pod='a'}", T0, HOUR_END);
    g_autoptr(GPtrArray) names = store_labels(rig->store, query, NULL, NULL);
    assert_string_equal(rig_join(rig, names), "namespace, pod, service, thread");
    g_autoptr(GPtrArray) threads = store_labels(rig->store, query, "thread", NULL);
    assert_string_equal(rig_join(rig, threads), "io, main");
    g_autoptr(GPtrArray) pods =
        store_labels(rig->store, rig_select(rig, "{}", T0, HOUR_END), "pod", NULL);
    assert_string_equal(rig_join(rig, pods), "a, b, c");
}

/* "value: total total ...", with "-" for a step in which nothing was profiled. */
static char *describe_totals(Rig *rig, StoreGrouping grouping)
{
    g_autoptr(GPtrArray) lines = store_totals(rig->store, &rig->query, &grouping, NULL);
    GString *out = g_string_new(NULL);
    for (unsigned i = 0; i < lines->len; i++) {
        const StoreLine *line = lines->pdata[i];
        g_string_append_printf(out, "%s%s:", i ? ", " : "", line->value);
        for (unsigned step = 0; step < line->steps; step++)
            if (line->present[step])
                g_string_append_printf(out, " %g", line->totals[step]);
            else
                g_string_append(out, " -");
    }
    g_ptr_array_add(rig->held, out->str);
    return g_string_free(out, FALSE);
}

static bool is_deep(const StackTable *table, StackId stack, void *data)
{
    return stack_table_stacks(table)[stack].caller != STACK_ROOT;
}

static void test_totals_go_by_step_label_and_stack(void **state)
{
    Rig *rig = *state;
    rig_put(rig, T0, WEB "pod=a", "f{thread=io} 1, f;g 2");
    rig_put(rig, T0 + WINDOW_NS, WEB "pod=b", "f;g{thread=io} 4");
    rig_put(rig, T0 + 2 * NS_PER_MINUTE, WEB "pod=a", "");
    rig_select(rig, "{}", T0, T0 + 3 * NS_PER_MINUTE);

    for (int rolled_up = 0; rolled_up < 2; rolled_up++) {
        assert_string_equal(describe_totals(rig, (StoreGrouping){NS_PER_MINUTE}), ": 7 - 0");
        assert_string_equal(describe_totals(rig, (StoreGrouping){0, "pod"}), "a: 3, b: 4");
        assert_string_equal(describe_totals(rig, (StoreGrouping){0, "thread"}), ": 2, io: 5");
        assert_string_equal(
            describe_totals(rig, (StoreGrouping){NS_PER_MINUTE, "pod", .keep = is_deep}),
            "a: 2 - 0, b: 4 - -");
        rig_advance(rig, NS_PER_MINUTE);
    }
    g_autoptr(GPtrArray) lines =
        store_totals(rig->store, &rig->query, &(StoreGrouping){0, "pod"}, NULL);
    assert_int_equal(((StoreLine *)lines->pdata[0])->pod_time, 2 * WINDOW_NS);
}

static void test_windows_come_one_by_one_on_one_table(void **state)
{
    Rig *rig = *state;
    rig_put(rig, T0, WEB "pod=a", "f 1");
    rig_put(rig, T0, "service=db", "f 2");
    rig_put(rig, T0 + 2 * WINDOW_NS, WEB "pod=a", "g 4");
    rig_advance(rig, NS_PER_MINUTE);

    g_autoptr(GPtrArray) windows =
        store_windows(rig->store, rig_select(rig, "{}", T0, HOUR_END), NULL);
    assert_int_equal(windows->len, 2);
    const Profile *first = windows->pdata[0], *second = windows->pdata[1];
    assert_int_equal(profile_total(first), 3);
    assert_int_equal(profile_total(second), 4);
    assert_int_equal(second->from, T0 + 2 * WINDOW_NS);
    assert_ptr_equal(first->table, second->table);
}

static void test_listed_profiles_can_be_merged_by_id(void **state)
{
    Rig *rig = *state;
    rig_put(rig, T0, WEB "pod=a", "old 1");
    rig_put(rig, T0 + 20 * NS_PER_MINUTE, WEB "pod=a", "middle 2");
    rig_put(rig, T0 + 20 * NS_PER_MINUTE, WEB "pod=idle", "");
    rig_put(rig, T0 + 40 * NS_PER_MINUTE, WEB "pod=b", "new 4");
    rig_advance(rig, NS_PER_MINUTE);

    StoreQuery *query = rig_select(rig, "{}", 0, INT64_MAX);
    g_autoptr(GArray) newest = store_list(rig->store, query, 2, NULL);
    g_autoptr(GArray) all = store_list(rig->store, query, 0, NULL);
    assert_int_equal(newest->len, 2);
    assert_int_equal(all->len, 3);
    assert_int_equal(g_array_index(newest, StoredProfile, 1).total, 2);

    g_autoptr(GPtrArray) ids = g_ptr_array_new();
    g_ptr_array_add(ids, g_array_index(all, StoredProfile, 0).id);
    g_ptr_array_add(ids, g_array_index(all, StoredProfile, 2).id);
    g_ptr_array_add(ids, "no such id");
    query->ids = ids;
    assert_string_equal(rig_merged_query(rig), "new 4, old 1");
    rig_select(rig, "{pod='a'}", 0, INT64_MAX)->ids = ids;
    assert_string_equal(rig_merged_query(rig), "old 1");
}

static void test_an_import_is_found_at_its_own_time_and_lasts_a_full_retention(void **state)
{
    Rig *rig = *state;
    const int64_t past = T0 - 900 * NS_PER_DAY, future = T0 + 900 * NS_PER_DAY;
    const char *id = rig_import(rig, past, WEB "source=upload", "old 1");
    rig_import(rig, future, WEB "source=upload", "new 2");
    rig_reopen(rig);
    rig_advance(rig, DEFAULT_RETENTION);

    assert_string_equal(rig_merged(rig, "{}", past, past + NS_PER_MINUTE), "old 1");
    assert_string_equal(rig_merged(rig, "{}", future, future + NS_PER_MINUTE), "new 2");
    assert_string_equal(rig_merged(rig, "{}", T0, T0 + NS_PER_DAY), "");
    g_autoptr(GPtrArray) ids = g_ptr_array_new();
    g_ptr_array_add(ids, (char *)id);
    rig_select(rig, "{}", 0, INT64_MAX)->ids = ids;
    g_autoptr(Profile) profile = store_merge(rig->store, &rig->query, NULL);
    assert_int_equal(profile_total(profile), 1);
    assert_int_equal(profile->to, past + 30 * NS_PER_SECOND);

    rig_advance(rig, NS_PER_HOUR);
    assert_string_equal(rig_merged(rig, "{}", 0, INT64_MAX), "");
}

static void test_windows_past_retention_or_far_ahead_are_refused_for_good(void **state)
{
    Rig *rig = *state;
    g_autoptr(GError) old = NULL;
    rig_commit(rig, (StoreWindow){.start = T0 - 15 * NS_PER_DAY}, WEB "pod=a", "f 1", &old);
    assert_error_contains(old, "past the retention of 14d");
    assert_int_equal(old->code, KILN_ERROR_LIMIT);
    g_autoptr(GError) ahead = NULL;
    rig_commit(rig, (StoreWindow){.start = T0 + 3 * NS_PER_HOUR}, WEB "pod=a", "f 1", &ahead);
    assert_error_contains(ahead, "more than 1h ahead");
}

static void test_dropped_windows_warn_the_queries_that_miss_them(void **state)
{
    Rig *rig = *state;
    rig_put(rig, T0, WEB "pod=a,node=n1", "f 1");
    rig_put(rig, T0, WEB "pod=b,node=n2", "f 1");
    StoreWindow after_gap = {"run", "n1", HOUR_END + WINDOW_NS, .windows_dropped_before = 3};
    rig_commit(rig, after_gap, WEB "pod=a,node=n1", "f 1", NULL);

    rig_merged(rig, "{}", T0, HOUR_END);
    assert_contains(rig_warnings(rig), "the agent on n1 dropped 2 windows");
    rig_merged(rig, "{pod='b'}", T0, HOUR_END);
    assert_string_equal(rig_warnings(rig), "");
    rig_merged(rig, "{}", T0, T0 + NS_PER_MINUTE);
    assert_string_equal(rig_warnings(rig), "");

    rig_put(rig, T0, WEB "pod=a,node=n1,source=scrape", "f 1");
    rig_merged(rig, "{source='scrape'}", T0, HOUR_END);
    assert_string_equal(rig_warnings(rig), "");
}

static bool always(void *data)
{
    return true;
}

static void test_a_query_stops_when_abandoned_or_past_a_limit(void **state)
{
    Rig *rig = *state;
    rig_put(rig, T0, WEB "pod=a", "f 1");
    StoreQuery *query = rig_select(rig, "{}", 0, HOUR_END);

    g_autoptr(GError) points = NULL;
    assert_null(store_totals(rig->store, query, &(StoreGrouping){WINDOW_NS}, &points));
    assert_error_contains(points, "limit of 10000000 points");

    g_autoptr(GError) costly = NULL;
    query->max_cost = 150;
    assert_null(store_merge(rig->store, query, &costly));
    assert_error_contains(costly, "cost limit of 150");

    g_autoptr(GError) abandoned = NULL;
    query->max_cost = 0;
    query->abandoned = always;
    assert_null(store_merge(rig->store, query, &abandoned));
    assert_int_equal(abandoned->code, KILN_ERROR_CANCELLED);
}

static void test_the_limits_start_as_documented(void **state)
{
    const StoreLimits *limits = store_limits(((Rig *)*state)->store);
    assert_int_equal(limits->service_bytes, 512 << 20);
    assert_int_equal(limits->query_bytes, 768 << 20);
    assert_int_equal(limits->merged_samples, 30000000);
    assert_int_equal(limits->listed, 2000000);
}

static void assert_merge_refused(Rig *rig, const char *selector, int64_t to, const char *part)
{
    g_autoptr(GError) error = NULL;
    assert_null(store_merge(rig->store, rig_select(rig, selector, T0, to), &error));
    assert_error_contains(error, part);
    assert_int_equal(error->code, KILN_ERROR_LIMIT);
}

static void test_a_merge_past_the_limit_of_stacks_is_refused(void **state)
{
    Rig *rig = *state;
    store_limits(rig->store)->query_bytes = 1 << 20;
    const struct {
        int64_t time;
        const char *labels;
    } puts[] = {{T0, "service=web"}, {T0, "service=db"}, {HOUR_END, "service=web"}};
    for (size_t i = 0; i < G_N_ELEMENTS(puts); i++) {
        g_autofree char *samples = g_strdup_printf("f%0*zu 1", 600 << 10, i);
        rig_put(rig, puts[i].time, puts[i].labels, samples);
    }

    assert_true(g_str_has_suffix(rig_merged(rig, "{service='db'}", T0, HOUR_END), "01 1"));
    assert_merge_refused(rig, "{}", HOUR_END, "limit of 1 MiB of distinct stacks");
    assert_merge_refused(rig, "{service='web'}", HOUR_END + WINDOW_NS,
                         "limit of 1 MiB of distinct stacks");
}

static void test_a_merge_past_the_limit_of_samples_is_refused(void **state)
{
    Rig *rig = *state;
    store_limits(rig->store)->merged_samples = 3;
    rig_put(rig, T0, WEB "pod=a", "f 1, g 1, h 1");
    rig_put(rig, T0, WEB "pod=b", "f 1, g 1");
    rig_put(rig, T0, "service=db", "i 1");
    assert_string_equal(rig_merged(rig, "{service='web'}", T0, HOUR_END), "f 2, g 2, h 1");
    assert_merge_refused(rig, "{}", HOUR_END, "limit of 3 distinct samples");
}

static void test_a_list_past_the_limit_is_refused(void **state)
{
    Rig *rig = *state;
    store_limits(rig->store)->listed = 3;
    for (int i = 0; i < 4; i++)
        rig_put(rig, T0 + i * WINDOW_NS, WEB "pod=a", "f{thread=io} 1");

    for (const char *const *selector = (const char *[]){"{}", "{thread='io'}", NULL}; *selector;
         selector++) {
        g_autoptr(GArray) three =
            store_list(rig->store, rig_select(rig, *selector, T0, T0 + 3 * WINDOW_NS), 0, NULL);
        assert_int_equal(three->len, 3);
        g_autoptr(GError) error = NULL;
        assert_null(store_list(rig->store, rig_select(rig, *selector, T0, HOUR_END), 0, &error));
        assert_error_contains(error, "limit of 3 profiles");
        assert_int_equal(error->code, KILN_ERROR_LIMIT);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        any_engine_test(test_a_merge_adds_the_chosen_series_across_services),
        any_engine_test(test_a_range_widens_to_whole_windows),
        any_engine_test(test_a_window_counts_once_for_its_run_even_after_a_restart),
        any_engine_test(test_pod_time_counts_a_pod_once_and_idle_pods_too),
        any_engine_test(test_snapshots_are_averaged_over_time_and_added_across_pods),
        any_engine_test(test_snapshots_of_pods_that_follow_each_other_share_the_time),
        any_engine_test(test_a_sum_that_overflows_is_answered_in_a_coarser_unit),
        any_engine_test(test_a_selector_reaches_sample_labels_that_the_series_lacks),
        any_engine_test(test_labels_lists_names_and_values_of_series_and_samples),
        any_engine_test(test_totals_go_by_step_label_and_stack),
        any_engine_test(test_windows_come_one_by_one_on_one_table),
        any_engine_test(test_listed_profiles_can_be_merged_by_id),
        any_engine_test(test_an_import_is_found_at_its_own_time_and_lasts_a_full_retention),
        any_engine_test(test_windows_past_retention_or_far_ahead_are_refused_for_good),
        any_engine_test(test_dropped_windows_warn_the_queries_that_miss_them),
        any_engine_test(test_a_query_stops_when_abandoned_or_past_a_limit),
        any_engine_test(test_the_limits_start_as_documented),
        any_engine_test(test_a_merge_past_the_limit_of_stacks_is_refused),
        any_engine_test(test_a_merge_past_the_limit_of_samples_is_refused),
        any_engine_test(test_a_list_past_the_limit_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
