/* What thinned data answers. */
#include "tests/unit/support/thin_rig.h"

#define DAY_END (T0 + NS_PER_DAY)
#define MINUTES(count) (T0 + (count)*NS_PER_MINUTE)

static const Level LEVELS[] = {LEVEL_MINUTE, LEVEL_TEN_MINUTES, LEVEL_HOUR, LEVEL_SIX_HOURS,
                               LEVEL_DAY};

static void thin_two_hours(Rig *rig, const char *namespace, Level level)
{
    rig_thin(rig, namespace, level, T0);
    if (level <= LEVEL_HOUR)
        rig_thin(rig, namespace, level, T0 + NS_PER_HOUR);
}

/* The one line's totals. */
static const char *timeline(Rig *rig, const char *selector, int64_t from, int64_t to, int64_t step)
{
    g_autoptr(GPtrArray) lines =
        store_totals(rig->store, rig_select(rig, selector, from, to), &(StoreGrouping){step}, NULL);
    assert_int_equal(lines->len, 1);
    const StoreLine *line = lines->pdata[0];
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    for (unsigned i = 0; i < line->steps; i++)
        g_ptr_array_add(texts, g_strdup_printf("%.6g", line->totals[i]));
    return rig_join(rig, texts);
}

/* Pod a runs from minute 55 to 61, and pod b from then to 65. */
static void put_rollout(Rig *rig)
{
    rig->now = DAY_END + NS_PER_HOUR;
    for (int64_t time = MINUTES(55); time < MINUTES(65); time += WINDOW_NS) {
        rig_put(rig, time, time < MINUTES(61) ? "namespace=shop,pod=a" : "namespace=shop,pod=b",
                "main;f 3, main;g{thread=io} 1");
        rig_put(rig, time, "namespace=bank,pod=c", time % NS_PER_MINUTE ? "idle 1" : "tick 1");
    }
    rig_advance(rig, NS_PER_MINUTE);
}

static void test_each_pod_and_stack_keeps_its_total_and_its_time(void **state)
{
    Rig *rig = *state;
    put_rollout(rig);
    static const char *const warnings[] = {"is 1m", "is 10m", "is 1h", "is 6h", "is 1d"};
    for (size_t i = 0; i < G_N_ELEMENTS(LEVELS); i++) {
        thin_two_hours(rig, "shop", LEVELS[i]);
        assert_string_equal(rig_merged(rig, "{pod='a'}", T0, DAY_END), "main;f 108, main;g 36");
        assert_true(g_str_has_suffix(rig_warnings(rig), warnings[i]));
        assert_string_equal(rig_merged(rig, "{pod='b',thread='io'}", T0, DAY_END), "main;g 24");
        assert_string_equal(rig_merged(rig, "{pod='b'}", T0, MINUTES(61)), "");
        assert_string_equal(
            timeline(rig, "{namespace='shop'}", MINUTES(54), MINUTES(66), 2 * NS_PER_MINUTE),
            "24, 48, 48, 48, 48, 24");

        assert_string_equal(
            rig_merged(rig, "{namespace='shop'}", MINUTES(60) - WINDOW_NS, MINUTES(62)),
            "main;f 39, main;g 13");
        assert_contains(rig_warnings(rig), "The range cuts through");
        g_autoptr(Profile) part = store_merge(rig->store, &rig->query, NULL);
        assert_int_equal(part->pod_time, 13 * WINDOW_NS);

        assert_string_equal(
            rig_merged(rig, "{namespace='bank'}", MINUTES(56), MINUTES(56) + WINDOW_NS), "tick 1");
        assert_string_equal(rig_warnings(rig), "");
        rig_reopen(rig);
    }
}

static void test_the_parts_of_a_thinned_row_add_up_to_it(void **state)
{
    Rig *rig = *state;
    rig_put(rig, T0, "pod=a", "a 1, b 2, c -7, d 1000000000000000000");
    rig_put(rig, MINUTES(7), "pod=a", "a 1");
    rig_advance(rig, NS_PER_HOUR);
    rig_thin(rig, "", LEVEL_HOUR, T0);
    g_autoptr(GPtrArray) windows =
        store_windows(rig->store, rig_select(rig, "{}", T0, DAY_END), NULL);
    assert_int_equal(windows->len, 43);
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(Sample));
    for (unsigned i = 0; i < windows->len; i++) {
        const GArray *samples = ((Profile *)windows->pdata[i])->samples;
        g_array_append_vals(all, samples->data, samples->len);
    }
    g_autofree char *text = samples_to_text(((Profile *)windows->pdata[0])->table, all);
    assert_string_equal(text, "a 2, b 2, c -7, d 1000000000000000000");
}

static void test_late_and_resent_windows_count_once(void **state)
{
    Rig *rig = *state;
    rig->now = DAY_END + NS_PER_HOUR;
    for (int64_t i = 0; i < (int64_t)G_N_ELEMENTS(LEVELS); i++) {
        StoreWindow window = {"run", "n1", T0 + i * WINDOW_NS};
        assert_true(rig_commit(rig, window, "pod=a", "f 1", NULL));
        g_autofree char *expected = g_strdup_printf("f %d", (int)i + 1);
        for (int stage = 0; stage < 3; stage++) {
            if (stage == 1)
                rig_advance(rig, NS_PER_MINUTE);
            if (stage == 2)
                rig_thin(rig, "", LEVELS[i], T0);
            assert_false(rig_commit(rig, window, "pod=a", "f 1", NULL));
            for (Level level = LEVEL_MINUTE; level <= LEVEL_SIX_HOURS; level++)
                assert_string_equal(rig_merged(rig, "{}", T0, T0 + level_span(level)), expected);
        }
    }
}

static void test_pushes_keep_their_rate_and_snapshots_their_level(void **state)
{
    Rig *rig = *state;
    rig->now = DAY_END + NS_PER_HOUR;
    const int64_t interval = 15 * NS_PER_SECOND, first = MINUTES(57) + 7 * NS_PER_SECOND;
    for (int64_t time = first; time < first + 24 * interval; time += interval) {
        bool is_old = time < first + 10 * interval;
        rig->type = PROFILE_TYPE_CPU;
        rig_push(rig, time, time + interval, "service=cpu,source=push,pod=a", "work 30");
        rig->type = HEAP;
        rig_push(rig, time, time + interval,
                 is_old ? "service=heap,source=push,pod=a" : "service=heap,source=push,pod=b",
                 "kept 200");
        rig_push(rig, time, time, "service=dumps,source=push,pod=a", "kept 50");
    }
    for (size_t i = 0; i < G_N_ELEMENTS(LEVELS); i++) {
        thin_two_hours(rig, "", LEVELS[i]);
        assert_string_equal(rig_merged(rig, "{service='cpu'}", T0, DAY_END), "work 720");
        assert_string_equal(rig_merged(rig, "{service='cpu'}", MINUTES(60), MINUTES(61)),
                            "work 120");
        assert_string_equal(
            timeline(rig, "{service='cpu'}", MINUTES(58), MINUTES(62), NS_PER_MINUTE),
            "120, 120, 120, 120");
        assert_string_equal(rig_merged(rig, "{service='heap'}", T0, DAY_END), "kept 200");
        assert_string_equal(
            timeline(rig, "{service='heap'}", MINUTES(58), MINUTES(62), NS_PER_MINUTE),
            "200, 200, 200, 200");
        assert_string_equal(
            timeline(rig, "{service='dumps'}", MINUTES(58), MINUTES(62), NS_PER_MINUTE),
            "50, 50, 50, 50");
    }
}

static void test_a_repeated_push_never_counts_twice(void **state)
{
    Rig *rig = *state;
    rig->now = DAY_END;
    rig_push(rig, T0, T0 + WINDOW_NS, "source=push", "f 1");
    rig_thin(rig, "", LEVEL_HOUR, T0);
    rig_push(rig, T0, T0 + WINDOW_NS, "source=push", "f 1");
    assert_string_equal(rig_merged(rig, "{}", T0, DAY_END), "f 1");

    rig_thin(rig, "", LEVEL_SIX_HOURS, T0);
    g_autoptr(Profile) profile = rig_profile(PROFILE_TYPE_CPU, "source=push", "f 1");
    g_autoptr(Series) series = series_new(profile->labels, profile->type);
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(StoreEntry));
    g_array_append_vals(entries, &(StoreEntry){series, WINDOW_NS, profile->samples, T0 + WINDOW_NS},
                        1);
    StoreWindow window = {.start = T0, .table = profile->table, .entries = entries};
    g_autoptr(GPtrArray) windows = g_ptr_array_new();
    g_ptr_array_add(windows, &window);
    store_commit(rig->store, windows);
    g_autoptr(GError) error = window.error;
    assert_error_contains(error, "too late for a push");
    assert_string_equal(rig_merged(rig, "{}", T0, DAY_END), "f 1");
}

static void test_uploads_and_losses_outlast_their_hours_rows(void **state)
{
    Rig *rig = *state;
    rig->now = MINUTES(5);
    const char *id = rig_import(rig, T0 - NS_PER_DAY, "service=web", "uploaded 5");
    rig_commit(rig, (StoreWindow){"run", "n1", T0, .samples_dropped = 7}, "service=web,node=n1",
               "f 1", NULL);
    rig->now = DAY_END + NS_PER_HOUR;
    rig_thin(rig, "", LEVEL_DAY, T0);
    assert_string_equal(rig_merged(rig, "{}", T0 - NS_PER_DAY, DAY_END), "f 1, uploaded 5");
    assert_contains(rig_warnings(rig), "dropped 7 samples");
    assert_string_equal(rig_import(rig, T0 - NS_PER_DAY, "service=web", "uploaded 5"), id);
}

static void test_thinned_rows_are_listed_once_and_found_by_id(void **state)
{
    Rig *rig = *state;
    put_rollout(rig);
    for (Level level = LEVEL_HOUR; level <= LEVEL_DAY; level++) {
        thin_two_hours(rig, "shop", level);
        StoreQuery *query = rig_select(rig, "{namespace='shop'}", T0, MINUTES(66));
        g_autoptr(GArray) list = store_list(rig->store, query, 100, NULL);
        assert_int_equal(list->len, level == LEVEL_HOUR ? 3 : 2);
        StoredProfile *newest = &g_array_index(list, StoredProfile, 0);
        assert_int_equal(newest->from, MINUTES(61));
        assert_int_equal(newest->to, MINUTES(65));
        assert_int_equal(newest->total, 96);

        g_autoptr(GPtrArray) ids = g_ptr_array_new();
        g_ptr_array_add(ids, newest->id);
        query->ids = ids;
        assert_string_equal(rig_merged_query(rig), "main;f 72, main;g 24");
    }
}

static void test_a_thinned_day_lasts_until_all_of_it_is_past_the_retention(void **state)
{
    Rig *rig = *state;
    rig->options.retention = 2 * NS_PER_DAY;
    rig->now = DAY_END;
    rig_reopen(rig);
    rig_put(rig, T0, "pod=a", "f 1");
    rig_put(rig, DAY_END - WINDOW_NS, "pod=b", "g 1");
    rig_thin(rig, "", LEVEL_DAY, T0);
    rig_advance(rig, 2 * NS_PER_DAY - 1);
    assert_string_equal(rig_merged(rig, "{pod='b'}", T0, DAY_END), "g 1");
    rig_advance(rig, 1);
    g_autoptr(GPtrArray) files = rig_files(rig, "*.db");
    assert_int_equal(files->len, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(test_each_pod_and_stack_keeps_its_total_and_its_time),
        rig_test(test_the_parts_of_a_thinned_row_add_up_to_it),
        rig_test(test_late_and_resent_windows_count_once),
        rig_test(test_pushes_keep_their_rate_and_snapshots_their_level),
        rig_test(test_a_repeated_push_never_counts_twice),
        rig_test(test_uploads_and_losses_outlast_their_hours_rows),
        rig_test(test_thinned_rows_are_listed_once_and_found_by_id),
        rig_test(test_a_thinned_day_lasts_until_all_of_it_is_past_the_retention),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
