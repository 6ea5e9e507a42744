/* Profiles with times of their own, whatever the engine. tests/model tries these at random; here is
 * what it cannot reach: the present, roll-ups that stand in, and rows with no stored end. */
#include "tests/unit/support/store_rig.h"

#define S NS_PER_SECOND
#define PUSH "namespace=shop,service=web,source=push,"
#define AGENT "namespace=shop,service=web,source=ebpf,"
#define DAY_START (T0 - NS_PER_DAY)

/* `rate` each second. Returns the end of the last push. */
static int64_t push_steadily(Rig *rig, const char *labels, int64_t from, int seconds, int count,
                             int rate)
{
    g_autofree char *samples =
        g_strdup_printf("f %d", rig->type.kind == TYPE_SUM ? rate * seconds : rate);
    for (int i = 0; i < count; i++, from += seconds * S)
        rig_push(rig, from, from + seconds * S, labels, samples);
    return from;
}

static StoreQuery *select_one_source(Rig *rig, int64_t from, int64_t to)
{
    StoreQuery *query = rig_select(rig, "{}", from, to);
    query->one_source = true;
    return query;
}

static bool keep_all(const StackTable *table, StackId stack, void *data)
{
    return true;
}

/* In every step, in the merge, and with and without reading samples. */
static void assert_steady(Rig *rig, int64_t from, int64_t to, int64_t step, double rate)
{
    const StoreQuery *query = select_one_source(rig, from, to);
    bool sums = rig->type.kind == TYPE_SUM;
    for (int filtered = 0; filtered < 2; filtered++) {
        StoreGrouping grouping = {step, .keep = filtered ? keep_all : NULL};
        g_autoptr(GError) error = NULL;
        g_autoptr(GPtrArray) lines = store_totals(rig->store, query, &grouping, &error);
        assert_no_error(error);
        assert_int_equal(lines->len, 1);
        const StoreLine *line = lines->pdata[0];
        for (unsigned i = 0; i < line->steps; i++)
            assert_float_equal(line->totals[i] / (sums ? step / S : 1), rate, 1e-3);
    }
    g_autoptr(Profile) merged = store_merge(rig->store, query, NULL);
    assert_int_equal(profile_total(merged), rate * (sums ? (to - from) / S : 1));
}

static void test_a_push_is_spread_over_the_time_that_it_covers(void **state)
{
    Rig *rig = *state;
    rig_push(rig, T0 - 5 * S, T0 + 55 * S, PUSH "pod=a", "f 600, g 60");
    assert_string_equal(rig_merged(rig, "{}", T0 - WINDOW_NS, T0), "f 50, g 5");
    assert_string_equal(rig_merged(rig, "{}", T0 + 40 * S, T0 + 90 * S), "f 150, g 15");
    assert_int_equal(rig_select(rig, "{}", T0 + 60 * S, T0 + 90 * S)->series->len, 0);
}

static void test_parts_are_rounded_so_that_the_total_stays_right(void **state)
{
    Rig *rig = *state;
    rig_push(rig, T0, T0 + 30 * S, PUSH "pod=a", "a 1, b 1, c 1, d 1, e 1, f 1");
    g_autoptr(Profile) third = store_merge(rig->store, rig_select(rig, "{}", T0, T0 + 1), NULL);
    assert_int_equal(profile_total(third), 2);
}

static void test_a_push_that_comes_again_counts_once_even_after_a_restart(void **state)
{
    Rig *rig = *state;
    rig_push(rig, T0, T0 + S, PUSH "pod=a", "f 1, g 2");
    rig_reopen(rig);
    rig_push(rig, T0, T0 + S, PUSH "pod=a", "g 1, f 1, g 1");
    rig_push(rig, T0, T0 + S, PUSH "pod=a", "f 2, g 1");
    rig_push(rig, T0 + S, T0 + 2 * S, PUSH "pod=a", "f 1, g 2");
    assert_string_equal(rig_merged(rig, "{}", T0, T0 + NS_PER_HOUR), "f 4, g 5");
}

static void test_a_file_that_comes_again_keeps_its_id(void **state)
{
    Rig *rig = *state;
    const char *id = rig_import(rig, T0, "service=ci", "f 1");
    rig_advance(rig, 2 * NS_PER_DAY);
    assert_string_equal(rig_import(rig, T0, "service=ci", "f 1"), id);
    assert_string_not_equal(rig_import(rig, T0, "service=other", "f 1"), id);
    assert_string_equal(rig_merged(rig, "{service='ci'}", 0, INT64_MAX), "f 1");
}

static void test_pushes_with_no_stored_end_are_laid_end_to_end(void **state)
{
    Rig *rig = *state;
    rig->keeps_no_ends = true;
    static const int intervals[] = {1, 7, 15, 60, 299};
    for (size_t i = 0; i < G_N_ELEMENTS(intervals); i++) {
        int64_t start = DAY_START + (int64_t)i * NS_PER_HOUR;
        int64_t end = push_steadily(rig, PUSH "pod=a", start + 8 * S, intervals[i],
                                    MAX(60 / intervals[i], 6), 100);
        assert_steady(rig, start + WINDOW_NS, end - end % WINDOW_NS - WINDOW_NS, WINDOW_NS, 100);
    }
}

/* One pod replaces another within an hour, and each is there for over a roll-up's time. */
static void check_roll_ups_standing_in(Rig *rig)
{
    int64_t handover = push_steadily(rig, PUSH "pod=a", DAY_START + 3 * S, 290, 31, 100);
    push_steadily(rig, PUSH "pod=b", handover, 170, 50, 100);
    rig_advance(rig, NS_PER_HOUR);
    store_limits(rig->store)->weighed = 0;
    assert_steady(rig, DAY_START + NS_PER_HOUR, DAY_START + 4 * NS_PER_HOUR, NS_PER_HOUR, 100);

    double before = rig_metric(rig, "kiln_store_rows_read_total");
    rig_select(rig, "{}", DAY_START, T0);
    g_autoptr(GPtrArray) lines = store_totals(rig->store, &rig->query, &(StoreGrouping){0}, NULL);
    assert_in_range(rig_metric(rig, "kiln_store_rows_read_total") - before, 2, 20);
    assert_int_equal(((StoreLine *)lines->pdata[0])->pod_time, (290 * 31 + 170 * 50) * S);
}

static void test_a_steady_sum_is_steady_where_roll_ups_stand_in(void **state)
{
    check_roll_ups_standing_in(*state);
}

static void test_a_steady_snapshot_is_steady_where_roll_ups_stand_in(void **state)
{
    Rig *rig = *state;
    rig->type = HEAP;
    check_roll_ups_standing_in(rig);
}

static void test_snapshots_of_pods_without_names_add_up_where_roll_ups_stand_in(void **state)
{
    Rig *rig = *state;
    rig->type = HEAP;
    push_steadily(rig, PUSH "pod=[dropped]", DAY_START, 60, 180, 30);
    push_steadily(rig, PUSH "pod=[dropped]", DAY_START, 30, 360, 70);
    rig_advance(rig, NS_PER_HOUR);
    assert_steady(rig, DAY_START, DAY_START + 3 * NS_PER_HOUR, NS_PER_HOUR, 100);

    push_steadily(rig, PUSH "pod=[dropped]", DAY_START + 4 * NS_PER_HOUR, 60, 180, 30);
    push_steadily(rig, PUSH "pod=[dropped]", DAY_START + 4 * NS_PER_HOUR + 7 * S, 60, 180, 70);
    rig_advance(rig, NS_PER_HOUR);
    store_limits(rig->store)->weighed = 0;
    assert_steady(rig, DAY_START + 5 * NS_PER_HOUR, DAY_START + 6 * NS_PER_HOUR, NS_PER_HOUR, 100);
}

static void test_a_source_displaces_another_where_roll_ups_stand_in(void **state)
{
    Rig *rig = *state;
    push_steadily(rig, PUSH "pod=a", DAY_START + 3 * S, 120, 90, 100);
    for (int64_t time = 55 * NS_PER_MINUTE; time < 75 * NS_PER_MINUTE; time += WINDOW_NS)
        rig_put(rig, DAY_START + time, AGENT "pod=a", "g 1000");
    rig_advance(rig, NS_PER_HOUR);
    store_limits(rig->store)->weighed = 0;
    assert_steady(rig, DAY_START + WINDOW_NS, DAY_START + 3 * NS_PER_HOUR,
                  179 * NS_PER_MINUTE + 50 * S, 100);
    assert_string_equal(rig_merged_query(rig), "f 959000, g 120000");
}

static void test_an_sdk_stands_in_only_for_the_container_that_has_no_names(void **state)
{
    Rig *rig = *state;
    rig_put(rig, T0, AGENT "pod=a,container=app", "start;[anon];memcpy 8, gc 2");
    rig_put(rig, T0, AGENT "pod=a,container=proxy", "forward 3");
    rig_push(rig, T0, T0 + WINDOW_NS, PUSH "pod=a", "render 10");
    select_one_source(rig, T0, T0 + WINDOW_NS);
    assert_string_equal(rig_merged_query(rig), "forward 3, render 10");
    assert_contains(rig_warnings(rig), "only push is shown, as the agent cannot name its code");
}

static void test_a_source_with_none_of_the_samples_asked_for_displaces_nothing(void **state)
{
    Rig *rig = *state;
    rig_put(rig, T0, AGENT "pod=a,container=app", "serve{thread=io} 10");
    rig_push(rig, T0, T0 + WINDOW_NS, PUSH "pod=a", "login{span=1} 4, idle{thread=io} 6");
    rig_select(rig, "{span='1'}", T0, T0 + WINDOW_NS)->one_source = true;
    assert_string_equal(rig_merged_query(rig), "login 4");
    assert_string_equal(rig_warnings(rig), "");
    rig_select(rig, "{thread='io'}", T0, T0 + WINDOW_NS)->one_source = true;
    assert_string_equal(rig_merged_query(rig), "serve 10");
}

static void test_a_snapshot_with_no_duration_is_held_until_the_next_in_any_range(void **state)
{
    Rig *rig = *state;
    rig->type = HEAP;
    rig_push(rig, T0 + S, T0 + S, PUSH "pod=a", "f 100");
    rig_push(rig, T0 + 201 * S, T0 + 201 * S, PUSH "pod=a", "f 300");
    assert_string_equal(rig_merged(rig, "{}", T0 + 100 * S, T0 + 110 * S), "f 100");
    assert_string_equal(rig_merged(rig, "{}", T0 + 200 * S, T0 + 210 * S), "f 280");
    assert_string_equal(rig_merged(rig, "{}", T0 + 390 * S, T0 + 500 * S), "f 300");
    assert_string_equal(rig_merged(rig, "{}", T0 + 410 * S, T0 + 500 * S), "");
}

static const char *merged_at(Rig *rig, int64_t from, int64_t now)
{
    StoreQuery query = {.from = from, .to = now, .now = now, .ends_now = true};
    g_autoptr(GPtrArray) series = store_series(rig->store, &query, NULL);
    query.series = series;
    StoreQuery selected = rig->query;
    rig->query = query;
    const char *merged = rig_merged_query(rig);
    rig->query = selected;
    return merged;
}

static void test_snapshots_that_are_not_yet_due_are_held(void **state)
{
    Rig *rig = *state;
    rig->type = HEAP;
    push_steadily(rig, PUSH "pod=a", T0, 60, 3, 100);
    push_steadily(rig, PUSH "pod=b", T0 + 20 * S, 60, 2, 100);
    push_steadily(rig, PUSH "pod=c", T0 + 40 * S, 60, 2, 100);
    assert_string_equal(merged_at(rig, T0 + 120 * S, T0 + 190 * S), "f 300");
    assert_string_equal(merged_at(rig, T0 + 180 * S, T0 + 190 * S), "f 300");
    assert_string_equal(merged_at(rig, T0 + 180 * S, T0 + 220 * S), "f 200");
}

static void test_a_replaced_pod_is_not_held_beside_its_successor(void **state)
{
    Rig *rig = *state;
    rig->type = HEAP;
    int64_t handover = push_steadily(rig, PUSH "pod=a", T0, 60, 2, 200);
    push_steadily(rig, PUSH "pod=b", handover, 10, 1, 200);
    assert_string_equal(merged_at(rig, T0, handover + 11 * S), "f 200");
}

static void test_a_successor_may_start_before_its_predecessor_ends(void **state)
{
    Rig *rig = *state;
    rig->type = HEAP;
    push_steadily(rig, PUSH "pod=a,revision=1", T0, 60, 2, 200);
    push_steadily(rig, PUSH "pod=b,revision=2", T0 + 90 * S, 60, 1, 200);
    push_steadily(rig, PUSH "namespace=other,pod=a", T0, 60, 2, 20);
    push_steadily(rig, PUSH "namespace=other,pod=b", T0 + 117 * S, 60, 1, 20);
    assert_string_equal(merged_at(rig, T0 + 120 * S, T0 + 180 * S), "f 220");
}

static void test_a_new_pod_replaces_at_most_one(void **state)
{
    Rig *rig = *state;
    rig->type = HEAP;
    push_steadily(rig, PUSH "pod=a", T0, 60, 2, 100);
    push_steadily(rig, PUSH "pod=b", T0 + 3 * S, 60, 2, 100);
    push_steadily(rig, PUSH "pod=c", T0 + 6 * S, 60, 2, 100);
    push_steadily(rig, PUSH "pod=d", T0 + 128 * S, 40, 1, 100);
    assert_string_equal(merged_at(rig, T0 + 140 * S, T0 + 170 * S), "f 300");
}

static void push_instants(Rig *rig, const char *labels, int64_t from, int count)
{
    for (int i = 0; i < count; i++)
        rig_push(rig, from + i * NS_PER_MINUTE, from + i * NS_PER_MINUTE, labels, "f 200");
}

static void test_a_last_snapshot_with_no_duration_ends_at_its_own_successor(void **state)
{
    Rig *rig = *state;
    rig->type = HEAP;
    push_instants(rig, PUSH "pod=a", T0, 3);
    push_instants(rig, PUSH "pod=b", T0 + 130 * S, 3);
    push_instants(rig, PUSH "pod=c", T0 + 260 * S, 1);
    assert_steady(rig, T0, T0 + 320 * S, WINDOW_NS, 200);
}

static void test_lone_snapshots_of_one_revision_show_one_moment(void **state)
{
    Rig *rig = *state;
    rig->type = HEAP;
    push_instants(rig, PUSH "pod=a,revision=1", T0, 1);
    push_instants(rig, PUSH "pod=b,revision=1", T0 + 20 * S, 1);
    push_instants(rig, PUSH "pod=c,revision=1", T0 + 40 * S, 1);
    assert_string_equal(rig_merged(rig, "{}", T0, T0 + NS_PER_HOUR), "f 600");
    push_instants(rig, PUSH "pod=d,revision=2", T0 + 50 * S, 1);
    assert_string_equal(rig_merged(rig, "{}", T0, T0 + NS_PER_HOUR), "f 533");
}

static void test_a_sum_from_a_clock_that_is_ahead_counts_whole(void **state)
{
    Rig *rig = *state;
    rig_push(rig, T0 + 5 * S, T0 + 35 * S, PUSH "pod=a", "f 30");
    assert_string_equal(merged_at(rig, T0, T0 + 6 * S), "f 30");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        any_engine_test(test_a_push_is_spread_over_the_time_that_it_covers),
        any_engine_test(test_parts_are_rounded_so_that_the_total_stays_right),
        any_engine_test(test_a_push_that_comes_again_counts_once_even_after_a_restart),
        any_engine_test(test_a_file_that_comes_again_keeps_its_id),
        any_engine_test(test_pushes_with_no_stored_end_are_laid_end_to_end),
        any_engine_test(test_a_steady_sum_is_steady_where_roll_ups_stand_in),
        any_engine_test(test_a_steady_snapshot_is_steady_where_roll_ups_stand_in),
        any_engine_test(test_snapshots_of_pods_without_names_add_up_where_roll_ups_stand_in),
        any_engine_test(test_a_source_displaces_another_where_roll_ups_stand_in),
        any_engine_test(test_an_sdk_stands_in_only_for_the_container_that_has_no_names),
        any_engine_test(test_a_source_with_none_of_the_samples_asked_for_displaces_nothing),
        any_engine_test(test_a_snapshot_with_no_duration_is_held_until_the_next_in_any_range),
        any_engine_test(test_snapshots_that_are_not_yet_due_are_held),
        any_engine_test(test_a_replaced_pod_is_not_held_beside_its_successor),
        any_engine_test(test_a_successor_may_start_before_its_predecessor_ends),
        any_engine_test(test_a_new_pod_replaces_at_most_one),
        any_engine_test(test_a_last_snapshot_with_no_duration_ends_at_its_own_successor),
        any_engine_test(test_lone_snapshots_of_one_revision_show_one_moment),
        any_engine_test(test_a_sum_from_a_clock_that_is_ahead_counts_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
