/* Reads of more series than one array may hold. */
#include "collector/store/store.h"
#include "tests/unit/support/store_rig.h"

#define END (T0 + NS_PER_HOUR)
#define PODS 24
#define FEW 6

/* Half of the pods are of one service. Each runs for two windows, in turn. */
static char *labels_of(int pod, const char *source, const char *suffix)
{
    return g_strdup_printf("namespace=n%d,service=s%d%s,pod=p%d,source=%s", pod % 2,
                           pod % 2 ? pod % 8 : 0, suffix, pod, source);
}

static int64_t start_of(int pod)
{
    return T0 + pod * WINDOW_NS;
}

/* Every third pod also pushes its first window, under another service's name. */
static void put_pods(Rig *rig)
{
    for (int pod = 0; pod < PODS; pod++) {
        g_autofree char *agents = labels_of(pod, "ebpf", "");
        g_autofree char *pushed = labels_of(pod, "push", "-sdk");
        g_autofree char *scraped = labels_of(pod, "scrape", "");
        rig->type = PROFILE_TYPE_CPU;
        rig_put(rig, start_of(pod), agents, "main;f 3, main;g{thread=io} 1");
        if (pod % 3 == 0)
            rig_push(rig, start_of(pod), start_of(pod + 2), pushed, "sdk 10");
        rig->type = HEAP;
        rig_push(rig, start_of(pod), start_of(pod + 2), scraped, "alloc 250");
    }
}

/* The series of one type, or examples and parts. Free both arrays. */
static StoreQuery select_all(Rig *rig, ProfileType type, uint32_t most)
{
    store_limits(rig->store)->series = most;
    StoreQuery query = {.from = T0, .to = END, .one_source = true};
    GPtrArray *series = store_select(rig->store, &query, NULL);
    assert_non_null(series);
    assert_true((query.parts != NULL) == (most < STORE_MAX_SERIES));
    for (unsigned i = series->len; i-- > 0;)
        if (!g_str_equal(((Series *)series->pdata[i])->type.name, type.name))
            g_ptr_array_remove_index(series, i);
    query.series = series;
    return query;
}

static void clear_query(StoreQuery *query)
{
    g_ptr_array_unref((GPtrArray *)query->series);
    g_clear_pointer(&query->parts, g_ptr_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(StoreQuery, clear_query)

static const uint32_t LIMITS[] = {FEW, 5 * FEW, STORE_MAX_SERIES};

static void check_merge(Rig *rig, ProfileType type, const char *samples, int64_t pod_windows)
{
    for (size_t i = 0; i < G_N_ELEMENTS(LIMITS); i++) {
        g_auto(StoreQuery) query = select_all(rig, type, LIMITS[i]);
        g_autoptr(Profile) profile = store_merge(rig->store, &query, NULL);
        profile_compact(profile);
        g_autofree char *text = samples_to_text(profile->table, profile->samples);
        assert_string_equal(text, samples);
        assert_int_equal(profile->pod_time, pod_windows * WINDOW_NS);
        assert_int_equal(profile->covered, type.kind == TYPE_SUM ? 0 : (PODS + 1) * WINDOW_NS);
    }
}

static void test_a_pod_counts_once_whatever_its_sources_call_its_service(void **state)
{
    put_pods(*state);
    check_merge(*state, PROFILE_TYPE_CPU, "main;f 72, main;g 24, sdk 40", PODS + PODS / 3);
}

static void test_snapshots_are_averaged_over_the_time_that_any_part_covers(void **state)
{
    put_pods(*state);
    check_merge(*state, HEAP, "alloc 480", 2 * PODS);
}

static char *describe_lines(Rig *rig, ProfileType type, const char *group_by, uint32_t most)
{
    g_auto(StoreQuery) query = select_all(rig, type, most);
    g_autoptr(GPtrArray) lines =
        store_totals(rig->store, &query, &(StoreGrouping){NS_PER_MINUTE, group_by}, NULL);
    GString *text = g_string_new(NULL);
    for (unsigned i = 0; i < lines->len; i++) {
        const StoreLine *line = lines->pdata[i];
        g_string_append_printf(text, "%s: %.9g alone %.9g pods %.0f covered %.0f;", line->value,
                               line->total, line->alone, (double)line->pod_time / WINDOW_NS,
                               (double)line->covered / WINDOW_NS);
        for (unsigned step = 0; step < line->steps; step++)
            if (line->present[step])
                g_string_append_printf(text, " %u=%.9g", step, line->totals[step]);
    }
    return g_string_free(text, FALSE);
}

static void test_totals_in_parts_are_those_of_one_read(void **state)
{
    Rig *rig = *state;
    put_pods(rig);
    g_autofree char *heap = describe_lines(rig, HEAP, "namespace", FEW);
    assert_contains(heap, "n0: 240 alone 250 pods 24 covered 24; 0=250");
    const char *const labels[] = {NULL, "service", "thread"};
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(labels); i++) {
        ProfileType type = i % 2 ? HEAP : PROFILE_TYPE_CPU;
        g_autofree char *whole = describe_lines(rig, type, labels[i / 2], STORE_MAX_SERIES);
        g_autofree char *in_parts = describe_lines(rig, type, labels[i / 2], FEW);
        assert_string_equal(in_parts, whole);
    }
}

static void test_labels_and_types_have_no_limit_of_series(void **state)
{
    Rig *rig = *state;
    put_pods(rig);
    store_limits(rig->store)->series = FEW;
    const StoreQuery query = {.from = T0, .to = END};
    g_autoptr(GPtrArray) names = store_labels(rig->store, &query, NULL, NULL);
    assert_string_equal(rig_join(rig, names), "namespace, pod, service, source, thread");
    g_autoptr(GPtrArray) pods = store_labels(rig->store, &query, "pod", NULL);
    assert_int_equal(pods->len, PODS);
    g_autoptr(GPtrArray) examples = store_examples(rig->store, &query, NULL);
    assert_int_equal(examples->len, 2);
}

static void test_what_needs_all_series_at_once_is_refused(void **state)
{
    Rig *rig = *state;
    put_pods(rig);
    g_auto(StoreQuery) query = select_all(rig, PROFILE_TYPE_CPU, FEW);
    g_autoptr(GError) listing = NULL;
    assert_null(store_list(rig->store, &query, 0, &listing));
    assert_error_contains(listing, "limit of 6 series");
    g_autoptr(GError) finding = NULL;
    assert_null(store_series(rig->store, &(StoreQuery){.from = T0, .to = END}, &finding));
    assert_error_contains(finding, "limit of 6 series");
}

/* Small, as each page and each part takes ClickHouse many queries. */
static void test_every_engine_gives_each_series_once_in_its_part(void **state)
{
    Rig *rig = *state;
    for (int pod = 0; pod < 5; pod++) {
        g_autofree char *labels = g_strdup_printf("service=s%d,pod=p%d", pod / 3, pod);
        rig_put(rig, T0, labels, "f 1");
    }
    g_auto(StoreQuery) query = select_all(rig, PROFILE_TYPE_CPU, 4);
    assert_int_equal(query.parts->len, 2);
    g_autoptr(Profile) profile = store_merge(rig->store, &query, NULL);
    assert_int_equal(profile_total(profile), 5);
    assert_int_equal(profile->pod_time, 5 * WINDOW_NS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(test_a_pod_counts_once_whatever_its_sources_call_its_service),
        rig_test(test_snapshots_are_averaged_over_the_time_that_any_part_covers),
        rig_test(test_totals_in_parts_are_those_of_one_read),
        rig_test(test_labels_and_types_have_no_limit_of_series),
        any_engine_test(test_every_engine_gives_each_series_once_in_its_part),
        rig_test(test_what_needs_all_series_at_once_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
