/* Roll-ups must never change an answer. Random windows go in, in random order and between rounds of
 * maintenance, and random queries are checked against plain sums. */
#include "collector/store/embedded/plan.h"
#include "tests/unit/support/store_rig.h"

#define PODS 6 /* all but the last are one service, enough for a family's row */
#define STACKS 5
#define THREADS 2
#define FIRST_WINDOWS 300
#define QUERIES 25

typedef struct {
    int64_t start;
    unsigned pod;
    int64_t values[STACKS][THREADS];
} Window;

typedef struct {
    int64_t from, to;
    unsigned pods; /* a bit for each */
    bool first_thread_only;
} Question;

/* Hours before, in and after T0's day, with three stretches of six hours that get a roll-up. Most
 * windows are in a few minutes. */
static int64_t random_time(GRand *random)
{
    static const int hours[] = {-5, -3, -2, -1, 0, 1, 2, 5, 11, 18, 20, 22, 23, 24, 26};
    int windows = g_rand_boolean(random) ? 18 : WINDOWS_PER_HOUR;
    return T0 + hours[g_rand_int_range(random, 0, G_N_ELEMENTS(hours))] * NS_PER_HOUR +
           g_rand_int_range(random, 0, windows) * WINDOW_NS;
}

static void put_random(Rig *rig, GRand *random, GArray *stored)
{
    Window window = {random_time(random), g_rand_int_range(random, 0, PODS)};
    g_autoptr(GString) samples = g_string_new(NULL);
    for (int i = g_rand_int_range(random, 0, 6); i > 0; i--) {
        int stack = g_rand_int_range(random, 0, STACKS),
            thread = g_rand_int_range(random, 0, THREADS);
        int value = g_rand_int_range(random, -2, 9) * 1000;
        window.values[stack][thread] += value;
        g_string_append_printf(samples, "%smain;f%d{thread=t%d} %d", samples->len ? ", " : "",
                               stack, thread, value);
    }
    g_autofree char *labels =
        g_strdup_printf("service=%s,pod=p%u", window.pod < PODS - 1 ? "web" : "db", window.pod);
    rig_put(rig, window.start, labels, samples->str);
    g_array_append_val(stored, window);
}

static int64_t expected_sum(const GArray *stored, Question question, int stack, int64_t *count)
{
    int64_t sum = 0;
    *count = 0;
    for (unsigned i = 0; i < stored->len; i++) {
        const Window *window = &g_array_index(stored, Window, i);
        if (window->start < question.from || window->start >= question.to ||
            !(question.pods >> window->pod & 1))
            continue;
        sum +=
            window->values[stack][0] + (question.first_thread_only ? 0 : window->values[stack][1]);
        ++*count;
    }
    return sum;
}

/* A pod's snapshots of one window are averaged, and so are the windows that have any. */
static double expected_value(const Rig *rig, const GArray *stored, Question question, int stack)
{
    int64_t count;
    if (rig->type.kind == TYPE_SUM)
        return (double)expected_sum(stored, question, stack, &count);

    g_autoptr(GHashTable) windows = g_hash_table_new(g_int64_hash, g_int64_equal);
    double held = 0;
    for (unsigned i = 0; i < stored->len; i++) {
        Window *window = &g_array_index(stored, Window, i);
        if (window->start < question.from || window->start >= question.to ||
            !(question.pods >> window->pod & 1))
            continue;
        Question own = {window->start, window->start + 1, 1U << window->pod,
                        question.first_thread_only};
        double sum = (double)expected_sum(stored, own, stack, &count);
        held += sum / (double)(count * count);
        g_hash_table_add(windows, &window->start);
    }
    return held / MAX(g_hash_table_size(windows), 1);
}

static void select_for(Rig *rig, Question question)
{
    g_autoptr(GString) selector = g_string_new("{pod='none");
    for (unsigned pod = 0; pod < PODS; pod++)
        if (question.pods >> pod & 1)
            g_string_append_printf(selector, "|p%u", pod);
    g_string_append(selector, question.first_thread_only ? "', thread='t0'}" : "'}");
    rig_select(rig, selector->str, question.from, question.to);
}

static void check_merge(Rig *rig, const GArray *stored, Question question)
{
    const char *merged = rig_merged_query(rig);
    for (int stack = 0; stack < STACKS; stack++) {
        g_autofree char *name = g_strdup_printf("main;f%d ", stack);
        const char *line = strstr(merged, name);
        double value = line ? g_ascii_strtod(line + strlen(name), NULL) : 0;
        double slack = rig->type.kind == TYPE_SNAPSHOT ? 1 : 0;
        assert_true(ABS(value - expected_value(rig, stored, question, stack)) <= slack);
    }
}

static void check_totals(Rig *rig, const GArray *stored, Question question, int64_t step)
{
    g_autoptr(GPtrArray) lines =
        store_totals(rig->store, &rig->query, &(StoreGrouping){step}, NULL);
    const StoreLine *line = lines->len ? lines->pdata[0] : NULL;
    for (unsigned i = 0; line && i < line->steps; i++) {
        Question part = question;
        part.from += i * step;
        part.to = MIN(part.from + step, question.to);
        double expected = 0;
        for (int stack = 0; stack < STACKS; stack++)
            expected += expected_value(rig, stored, part, stack);
        assert_true(ABS(line->totals[i] - expected) < 1e-6);
    }
}

static void ask_random(Rig *rig, GRand *random, const GArray *stored)
{
    static const int64_t steps[] = {NS_PER_HOUR, 7 * NS_PER_HOUR + WINDOW_NS, 3 * NS_PER_DAY};
    for (int i = 0; i < QUERIES; i++) {
        int64_t a = random_time(random), b = random_time(random);
        Question question = {MIN(a, b), MAX(a, b) + WINDOW_NS,
                             g_rand_boolean(random) ? ~0U : g_rand_int(random), i % 4 == 0};
        select_for(rig, question);
        check_merge(rig, stored, question);
        check_totals(rig, stored, question, steps[i % G_N_ELEMENTS(steps)]);
    }
}

static void check_any_order(Rig *rig, uint32_t seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(GArray) stored = g_array_new(FALSE, FALSE, sizeof(Window));
    rig->now = T0 + 2 * NS_PER_DAY;
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < (round ? 10 : FIRST_WINDOWS); i++)
            put_random(rig, random, stored);
        ask_random(rig, random, stored); /* late data has made some roll-ups stale */
        rig_advance(rig, 2 * NS_PER_MINUTE);
        g_autoptr(GPtrArray) days = rig_files(rig, "2025-03-01Tday-*.db");
        assert_int_equal(days->len, 1);
        g_autoptr(GPtrArray) quarters = rig_files(rig, "*+6h-*.db");
        assert_int_equal(quarters->len, 3);
        if (round == 1)
            rig_reopen(rig);
        ask_random(rig, random, stored);
    }
}

static void test_sums_do_not_depend_on_order_or_roll_up(void **state)
{
    check_any_order(*state, 1);
}

static void test_snapshots_do_not_depend_on_order_or_roll_up(void **state)
{
    Rig *rig = *state;
    rig->type = HEAP;
    check_any_order(rig, 2);
}

static void test_a_whole_service_is_read_from_one_row_an_hour(void **state)
{
    Rig *rig = *state;
    for (int i = 0; i < 20; i++) {
        g_autofree char *labels = g_strdup_printf("service=web,pod=p%d", i % 5);
        rig_put(rig, T0 + i * NS_PER_MINUTE, labels, "f 1, g 2");
    }
    rig_advance(rig, NS_PER_MINUTE);
    assert_string_equal(rig_merged(rig, "{}", T0, T0 + NS_PER_HOUR), "f 20, g 40");
    assert_int_equal(rig_metric(rig, "kiln_store_samples_read_total"), 2);
    assert_string_equal(rig_merged(rig, "{pod!='p0'}", T0, T0 + NS_PER_HOUR), "f 16, g 32");
    assert_int_equal(rig_metric(rig, "kiln_store_samples_read_total"), 2 + 4 * 2);
}

static void assert_merge_reads(Rig *rig, int64_t from, int64_t to, const char *merged, int samples)
{
    double before = rig_metric(rig, "kiln_store_samples_read_total");
    assert_string_equal(rig_merged(rig, "{}", from, to), merged);
    assert_int_equal(rig_metric(rig, "kiln_store_samples_read_total") - before, samples);
}

static void test_any_24_hours_are_read_from_ten_files_and_late_data_counts(void **state)
{
    Rig *rig = *state;
    rig->now = T0 + 2 * NS_PER_DAY;
    for (int hour = 0; hour < 48; hour++)
        rig_put(rig, T0 + hour * NS_PER_HOUR + 30 * NS_PER_MINUTE, "service=web", "f 1");
    rig_advance(rig, 2 * NS_PER_MINUTE);
    /* The tenth has nothing in the range. */
    for (int hour = 0; hour < 24; hour++) {
        int64_t from = T0 + hour * NS_PER_HOUR + NS_PER_MINUTE;
        assert_merge_reads(rig, from, from + NS_PER_DAY, "f 24", 9);
    }
    assert_merge_reads(rig, T0, T0 + 30 * NS_PER_HOUR, "f 30", 2);

    rig_put(rig, T0 + 7 * NS_PER_HOUR + 30 * NS_PER_MINUTE, "service=web", "late 1");
    assert_merge_reads(rig, T0, T0 + NS_PER_DAY, "f 24, late 1", 3 + 6 + 1);
    rig_advance(rig, 2 * NS_PER_MINUTE);
    assert_merge_reads(rig, T0 + 6 * NS_PER_HOUR, T0 + 12 * NS_PER_HOUR, "f 6, late 1", 2);
    assert_merge_reads(rig, T0, T0 + NS_PER_DAY, "f 24, late 1", 2);
}

static void test_a_plan_takes_the_coarsest_fresh_rows(void **state)
{
    StaleSet stale = {0};
    stale_set_add(&stale, LEVEL_TEN_MINUTES, T0 + 50 * NS_PER_MINUTE);
    Piece pieces[WINDOWS_PER_HOUR];
    Steps steps = {T0 + 8 * NS_PER_MINUTE + 5 * WINDOW_NS, T0 + NS_PER_DAY};
    const struct {
        Level level;
        int64_t end_minute;
    } expected[] = {
        {LEVEL_WINDOW, 9}, {LEVEL_MINUTE, 10}, {LEVEL_TEN_MINUTES, 50}, {LEVEL_MINUTE, 60}};
    assert_int_equal(plan_hour(T0, (Span){steps.from, steps.to}, steps, &stale, pieces),
                     G_N_ELEMENTS(expected));
    for (size_t i = 0; i < G_N_ELEMENTS(expected); i++) {
        assert_int_equal(pieces[i].level, expected[i].level);
        assert_int_equal(pieces[i].to, T0 + expected[i].end_minute * NS_PER_MINUTE);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(test_sums_do_not_depend_on_order_or_roll_up),
        rig_test(test_snapshots_do_not_depend_on_order_or_roll_up),
        rig_test(test_a_whole_service_is_read_from_one_row_an_hour),
        rig_test(test_any_24_hours_are_read_from_ten_files_and_late_data_counts),
        cmocka_unit_test(test_a_plan_takes_the_coarsest_fresh_rows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
