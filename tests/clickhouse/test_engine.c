/* ClickHouse beside the embedded store: the same writes must give the same answers. Then what only
 * ClickHouse can get wrong. tests/unit/test_clickhouse_engines.py runs this on each engine. */
#include <inttypes.h>

#include "collector/ingest/deposit.h"
#include "collector/store/clickhouse/state.h"
#include "collector/store/members.h"
#include "lib/base/text.h"
#include "lib/profile/stack_map.h"
#include "tests/unit/support/store_rig.h"

#define HOUR_END (T0 + NS_PER_HOUR)
#define WEB "namespace=shop,service=web,"
#define PICK(random, ...)                                                                          \
    ((const char *[]){__VA_ARGS__}[g_rand_int_range(                                               \
        random, 0, sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *))])

/* The data spans midnight, and so two partitions. */
#define FIRST (T0 - 2 * NS_PER_HOUR)
#define WINDOWS (4 * 360)

typedef struct {
    Rig *rigs[2];
    GRand *random;
} Pair;

static void add_random_samples(GRand *random, Profile *profile)
{
    StackTable *table = profile->table;
    for (int i = g_rand_int_range(random, 0, 6); i > 0; i--) {
        StackId stack = STACK_ROOT;
        for (int depth = g_rand_int_range(random, 1, 4); depth > 0; depth--)
            stack = stack_table_push(
                table, stack,
                stack_table_add_named_frame(table, PICK(random, "f", "g", "it's \\"), FRAME_JIT));
        const char *thread = PICK(random, "", "io", "o'clock");
        LabelSetId set = *thread ? stack_table_add_label(table, NO_LABELS,
                                                         stack_table_add_string(table, "thread"),
                                                         stack_table_add_string(table, thread))
                                 : NO_LABELS;
        profile_add(profile, stack, set, g_rand_int_range(random, 1, 1000));
    }
}

/* Every window has every thread, since the embedded store knows sample labels by the hour. */
static Profile *random_profile(GRand *random, ProfileType type, const char *service,
                               const char *pod)
{
    g_autofree char *labels = g_strdup_printf("namespace=shop,service=%s,pod=%s,node=n1%s", service,
                                              pod, g_str_equal(pod, "c") ? ",thread=io" : "");
    Profile *profile = rig_profile(type, labels, "f{thread=io} 1, f{thread=o'clock} 1");
    add_random_samples(random, profile);
    return profile;
}

static void free_window(void *data)
{
    StoreWindow *window = data;
    assert_no_error(window->error);
    for (unsigned i = 0; i < window->entries->len; i++)
        series_unref(g_array_index(window->entries, StoreEntry, i).series);
    g_array_unref(window->entries);
    g_free(window);
}

/* Some of a run's windows, of which the last half are sent twice. */
static void write_run(Pair *pair, const char *run, int count)
{
    GRand *random = pair->random;
    g_autoptr(GPtrArray) profiles = profile_array_new();
    g_autoptr(GPtrArray) windows = g_ptr_array_new_with_free_func(free_window);
    for (int number = 0; (number += g_rand_int_range(random, 1, 2 * WINDOWS / count)) < WINDOWS;) {
        ProfileType type = g_rand_boolean(random) ? PROFILE_TYPE_CPU : HEAP;
        Profile *profile =
            random_profile(random, type, PICK(random, "web", "db"), PICK(random, "a", "b", "c"));
        g_ptr_array_add(profiles, profile);
        StoreEntry entry = {series_new(profile->labels, type),
                            g_rand_int_range(random, 1, 11) * NS_PER_SECOND, profile->samples};
        StoreWindow window = {run,
                              "n1",
                              FIRST + number * WINDOW_NS,
                              profile->table,
                              .entries = g_array_new(FALSE, FALSE, sizeof entry),
                              .samples_dropped = number % 50 == 0};
        g_array_append_val(window.entries, entry);
        g_ptr_array_add(windows, g_memdup2(&window, sizeof window));
    }

    g_autoptr(GPtrArray) again = g_ptr_array_new();
    for (unsigned i = windows->len / 2; i < windows->len; i++)
        g_ptr_array_add(again, windows->pdata[i]);
    for (int i = 0; i < 2; i++) {
        store_commit(pair->rigs[i]->store, windows);
        store_commit(pair->rigs[i]->store, again);
    }
}

static void describe_profile(GString *out, const Profile *profile)
{
    g_autofree char *samples = samples_to_text(profile->table, profile->samples);
    g_string_append_printf(out, "%" PRId64 " to %" PRId64 ", pod time %" PRId64 ": %s\n",
                           profile->from, profile->to, profile->pod_time, samples);
}

static void describe_lines(GString *out, const GPtrArray *lines)
{
    for (unsigned i = 0; i < lines->len; i++) {
        const StoreLine *line = lines->pdata[i];
        g_string_append_printf(out, "line \"%s\", pod time %" PRId64 ":", line->value,
                               line->pod_time);
        for (unsigned step = 0; step < line->steps; step++)
            if (line->present[step])
                g_string_append_printf(out, " %u=%.7g", step, line->totals[step] * G_PI);
        g_string_append_c(out, '\n');
    }
}

static bool is_deep(const StackTable *table, StackId stack, void *data)
{
    return stack_table_stacks(table)[stack].caller != STACK_ROOT;
}

typedef struct {
    const char *selector;
    int64_t from, to;
    TypeKind kind;
    bool keep_sample_labels;
    StoreGrouping grouping;
} Question;

static void describe_reads(Rig *rig, Question question, GString *out, GError **error)
{
    StoreQuery *query = &rig->query;
    g_autoptr(Profile) merged = store_merge(rig->store, query, error);
    assert_no_error(*error);
    describe_profile(out, merged);

    g_autoptr(GPtrArray) lines = store_totals(rig->store, query, &question.grouping, error);
    assert_no_error(*error);
    describe_lines(out, lines);

    /* Ids differ between engines, but pick the same profiles. */
    g_autoptr(GArray) list = store_list(rig->store, query, 0, error);
    assert_no_error(*error);
    g_autoptr(GPtrArray) ids = g_ptr_array_new();
    for (unsigned i = 0; i < list->len; i++) {
        StoredProfile *each = &g_array_index(list, StoredProfile, i);
        g_string_append_printf(out, "listed %s %" PRId64 " %" PRId64 " %" PRId64 "\n",
                               labels_get(each->series->labels, "pod"), each->from, each->to,
                               each->total);
        if (each->total % 2)
            g_ptr_array_add(ids, each->id);
    }
    query->ids = ids;
    g_autoptr(GPtrArray) windows = store_windows(rig->store, query, error);
    assert_no_error(*error);
    for (unsigned i = 0; i < windows->len; i++)
        describe_profile(out, windows->pdata[i]);
    query->ids = NULL;
}

/* Sorted lines: two profiles of one series and time are listed in the order of their ids. */
static char **answer(Rig *rig, Question question)
{
    g_autoptr(GString) out = g_string_new(NULL);
    g_autoptr(GError) error = NULL;
    StoreQuery *query = rig_select(rig, question.selector, question.from, question.to);
    GPtrArray *series = (GPtrArray *)query->series;
    for (unsigned i = series->len; i-- > 0;) {
        const Series *each = series->pdata[i];
        g_string_append_printf(out, "series %s\n", each->key);
        if (each->type.kind != question.kind)
            g_ptr_array_remove_index(series, i);
    }
    query->keep_sample_labels = question.keep_sample_labels;
    if (series->len)
        describe_reads(rig, question, out, &error);
    g_string_append(out, rig_warnings(rig));

    char **lines = g_strsplit(out->str, "\n", -1);
    qsort(lines, g_strv_length(lines), sizeof *lines, text_compare);
    return lines;
}

static Question random_question(GRand *random)
{
    static const int64_t grids[] = {WINDOW_NS, 10 * NS_PER_MINUTE, NS_PER_HOUR, NS_PER_DAY};
    int64_t grid = grids[g_rand_int_range(random, 0, G_N_ELEMENTS(grids))];
    int64_t from = FIRST + g_rand_int_range(random, 0, WINDOWS / 2) * WINDOW_NS;
    int64_t to = from + g_rand_int_range(random, 360, WINDOWS) * WINDOW_NS;
    return (Question){
        PICK(random, "{}", "{service='web'}", "{pod=~'a|c'}", "{thread='io'}",
             "{thread!=\"o'clock\", service='db'}", "{thread='', pod!='b'}"),
        from - from % grid,
        to + grid - to % grid,
        g_rand_boolean(random) ? TYPE_SUM : TYPE_SNAPSHOT,
        g_rand_boolean(random),
        {(int64_t[]){0, grid, 25 * NS_PER_MINUTE}[g_rand_int_range(random, 0, 3)],
         PICK(random, NULL, "pod", "service", "thread"),
         .keep = g_rand_boolean(random) ? is_deep : NULL},
    };
}

static unsigned compare_answers(Pair *pair, int count)
{
    unsigned lines = 0;
    for (int i = 0; i < count; i++) {
        Question question = random_question(pair->random);
        g_auto(GStrv) ours = answer(pair->rigs[0], question);
        g_auto(GStrv) embedded = answer(pair->rigs[1], question);
        for (unsigned j = 0; ours[j] || embedded[j]; j++, lines++)
            if (g_strcmp0(ours[j], embedded[j]))
                fail_msg("%s of kind %d by %s, step %" PRId64 ":\n%s\nbut embedded:\n%s",
                         question.selector, question.kind, question.grouping.group_by,
                         question.grouping.step, ours[j], embedded[j]);
    }
    return lines;
}

static void test_answers_equal_the_embedded_stores(void **state)
{
    const char *seed = getenv("KILN_TEST_SEED"), *questions = getenv("KILN_TEST_QUESTIONS");
    int count = questions ? (int)g_ascii_strtoll(questions, NULL, 10) : 6;
    g_autoptr(GRand) random = g_rand_new_with_seed(seed ? g_ascii_strtoull(seed, NULL, 10) : 1);
    void *embedded;
    rig_setup(&embedded);
    Pair pair = {{*state, embedded}, random};
    for (int i = 0; i < 2; i++) {
        pair.rigs[i]->now = T0 + 3 * NS_PER_HOUR;
        rig_import(pair.rigs[i], T0 + 1234567, WEB "source=upload,pod=a",
                   "f{thread=io} 7, f{thread=o'clock} 2, g 1");
    }

    write_run(&pair, "first", 400);
    write_run(&pair, "second", 400);
    unsigned lines = compare_answers(&pair, count);
    for (int i = 0; i < 2; i++)
        rig_advance(pair.rigs[i], NS_PER_DAY);
    lines += compare_answers(&pair, count);
    write_run(&pair, "late", 4);
    lines += compare_answers(&pair, count);
    assert_true(lines > 1000);
    rig_teardown(&embedded);
}

static int64_t ask(Rig *rig, const char *sql)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Rows) rows =
        connection_select(((ClickHouse *)rig->store)->connection, (Statement){sql, "n"}, &error);
    assert_no_error(error);
    return rows_remain(rows) ? rows_signed(rows) : 0;
}

static void run_sql(Rig *rig, const char *sql)
{
    g_autoptr(GError) error = NULL;
    connection_run(((ClickHouse *)rig->store)->connection, (Statement){sql}, &error);
    assert_no_error(error);
}

static void assert_day(Rig *rig, const char *samples, int rows_read)
{
    double before = rig_metric(rig, "kiln_store_rows_read_total");
    assert_string_equal(rig_merged(rig, "{}", T0, T0 + NS_PER_DAY), samples);
    assert_int_equal(rig_metric(rig, "kiln_store_rows_read_total") - before, rows_read);
}

static void test_rollups_answer_until_late_data_makes_them_stale(void **state)
{
    Rig *rig = *state;
    StoreWindow first = {"run", "node", T0};
    rig_commit(rig, first, WEB "pod=a", "f 1", NULL);
    rig_commit(rig, first, WEB "pod=a", "f 1", NULL);
    rig_put(rig, T0 + WINDOW_NS, WEB "pod=a", "f 2");
    rig_put(rig, HOUR_END, WEB "pod=a", "g 4");
    assert_day(rig, "f 3, g 4", 3);
    rig_advance(rig, NS_PER_DAY);
    assert_day(rig, "f 3, g 4", 1);

    rig_commit(rig, first, WEB "pod=a", "f 1", NULL);
    rig_put(rig, T0, WEB "pod=a", "late 8");
    assert_day(rig, "f 3, g 4, late 8", 4);
    rig_advance(rig, NS_PER_MINUTE);
    assert_day(rig, "f 3, g 4, late 8", 1);
}

static void test_a_late_window_that_looks_like_an_earlier_one_counts(void **state)
{
    Rig *rig = *state;
    /* As replicated tables are by default. */
    if (connection_is_current(((ClickHouse *)rig->store)->connection))
        run_sql(rig, "ALTER TABLE slots MODIFY SETTING non_replicated_deduplication_window = 100");
    rig_put(rig, T0, WEB "pod=a", "f 1");
    rig_advance(rig, NS_PER_DAY);
    rig_put(rig, T0 + WINDOW_NS, WEB "pod=a", "f 1");
    assert_day(rig, "f 2", 2);
}

static void test_a_rollup_that_cannot_be_built_holds_up_no_other(void **state)
{
    Rig *rig = *state;
    rig_put(rig, HOUR_END, WEB "pod=a", "g 4");
    run_sql(rig, "INSERT INTO profiles (day, service, slot, start, series, stacks)"
                 " SELECT day, service, slot, start, series, stacks FROM profiles");
    rig_put(rig, T0, WEB "pod=a", "f 1");
    rig->now += NS_PER_DAY;
    for (int round = 0; round < 3; round++)
        assert_false(clickhouse_store_maintain(rig->store, NULL));
    assert_int_equal(rig_metric(rig, "kiln_store_rollups_built_total"), 2);
}

static void test_members_are_listed_by_group_until_they_leave(void **state)
{
    Store *store = ((Rig *)*state)->store;
    Member staying = {"[::1]:1", true, "one"}, leaving = {"b:2", false, "two"};
    assert_true(members_announce(store, "it's", &staying, true, NULL));
    assert_true(members_announce(store, "it's", &leaving, true, NULL));
    assert_true(members_announce(store, "it's", &leaving, false, NULL));
    assert_true(members_announce(store, "", &leaving, true, NULL));
    g_autoptr(GArray) members = members_list(store, "it's", NULL);
    assert_int_equal(members->len, 1);
    assert_string_equal(g_array_index(members, Member, 0).address, staying.address);
    assert_true(g_array_index(members, Member, 0).scrapes);

    g_autofree char *own = members_secret(store, "it's", staying.address, NULL);
    g_autofree char *none = members_secret(store, "", staying.address, NULL);
    assert_string_equal(own, "one");
    assert_string_equal(none, "");
}

static void test_a_rollup_answers_for_its_pods_only_if_all_are_selected(void **state)
{
    Rig *rig = *state;
    for (int i = 0; i < 2; i++) {
        rig_put(rig, T0 + i * WINDOW_NS, WEB "version=1,pod=a", "f 1");
        rig_put(rig, T0 + i * WINDOW_NS, WEB "version=1,pod=b", "f 10");
        rig_put(rig, T0 + i * WINDOW_NS, WEB "version=2,pod=c", "f 100");
    }
    rig_advance(rig, NS_PER_MINUTE);
    assert_string_equal(rig_merged(rig, "{version='1'}", T0, HOUR_END), "f 22");
    assert_int_equal(rig_metric(rig, "kiln_store_samples_read_total"), 1);
    assert_string_equal(rig_merged(rig, "{pod='b|c'}", T0, HOUR_END), "f 220");
    assert_int_equal(rig_metric(rig, "kiln_store_samples_read_total"), 1 + 3);
}

static void test_retention_hides_hours_and_drops_days(void **state)
{
    Rig *rig = *state;
    rig_put(rig, T0, WEB "pod=a", "old 1");
    rig_put(rig, HOUR_END, WEB "pod=a", "new 1");
    rig->now += DEFAULT_RETENTION;
    assert_string_equal(rig_merged(rig, "{}", T0, T0 + NS_PER_DAY), "new 1");
    assert_contains(rig_warnings(rig), "past the retention of 14d");

    rig_advance(rig, NS_PER_DAY);
    assert_int_equal(ask(rig, "SELECT count() FROM profiles"), 0);
    assert_int_equal(ask(rig, "SELECT count() FROM names"), 0);
    assert_int_equal(ask(rig, "SELECT count() FROM slots"), 0);
}

static void test_text_that_looks_like_sql_stays_text(void **state)
{
    Rig *rig = *state;
    rig_put(rig, T0, "service=a') OR 1 --\\,pod=%s`{x:String};\nx", "') DROP TABLE names 1");
    rig_put(rig, T0, "service=b", "f 2");
    assert_string_equal(
        rig_merged(rig, "{service=\"a') OR 1 --\\\\\", pod=\"%s`{x:String};\\nx\"}", T0, HOUR_END),
        "') DROP TABLE names 1");
    assert_string_equal(rig_merged(rig, "{pod=\"') OR 1 --\"}", T0, HOUR_END), "");
}

static void test_many_series_stacks_and_every_part_of_a_frame_come_back(void **state)
{
    Rig *rig = *state;
    enum {
        COUNT = 3000
    };
    g_autoptr(StackTable) table = stack_table_new();
    g_autoptr(GPtrArray) profiles = profile_array_new();
    Function function = {stack_table_add_string(table, "f"), stack_table_add_string(table, "_Z1fv"),
                         stack_table_add_string(table, "f.cc"), 7};
    Frame frame = {stack_table_add_function(table, function), 9, FRAME_KERNEL,
                   stack_table_add_string(table, "libf.so"), stack_table_add_string(table, "abc")};
    for (unsigned i = 1; i <= COUNT; i++) {
        Profile *profile = profile_new(PROFILE_TYPE_CPU, table);
        g_autofree char *pod = g_strdup_printf("%u", i);
        labels_set(profile->labels, "pod", pod);
        profile->from = T0;
        frame.offset = i;
        profile_add(profile, stack_table_push(table, 0, stack_table_add_frame(table, frame)), 0, i);
        g_ptr_array_add(profiles, profile);
    }
    g_free(store_import(rig->store, profiles, NULL));

    g_autoptr(GError) error = NULL;
    g_autoptr(Profile) merged =
        store_merge(rig->store, rig_select(rig, "{}", T0, HOUR_END), &error);
    assert_no_error(error);
    assert_int_equal(merged->samples->len, COUNT);
    g_autoptr(StackMap) map = stack_map_new(merged->table, table);
    for (unsigned i = 0; i < COUNT; i++) {
        Sample sample = profile_samples(merged)[i];
        assert_int_equal(stack_map_stack(map, sample.stack), sample.value);
    }

    g_autoptr(GPtrArray) lines =
        store_totals(rig->store, &rig->query, &(StoreGrouping){0, "pod"}, &error);
    assert_no_error(error);
    assert_int_equal(lines->len, COUNT);
    for (unsigned i = 0; i < COUNT; i++) {
        const StoreLine *line = lines->pdata[i];
        assert_int_equal(line->totals[0], g_ascii_strtoull(line->value, NULL, 10));
    }
}

static void test_a_stack_whose_name_has_not_arrived_still_counts(void **state)
{
    Rig *rig = *state;
    rig_put(rig, T0, WEB "pod=a", "f 1");
    run_sql(rig, "INSERT INTO profiles (day, service, slot, start, series, hour, stop, windows,"
                 " stacks, label_sets, amounts) SELECT day, service, slot, start, series, hour,"
                 " stop, windows, [99], [0], [2] FROM profiles");
    assert_string_equal(rig_merged(rig, "{}", T0, HOUR_END), "[missing] 2, f 1");
    assert_contains(rig_warnings(rig), "lacks the names of some stacks");
}

static void test_samples_past_the_limit_of_label_sets_lose_only_their_values(void **state)
{
    Rig *rig = *state;
    g_autoptr(GString) samples = g_string_new("f 1");
    for (unsigned i = 0; i < MAX_LABEL_SETS + 5; i++)
        g_string_append_printf(samples, ", f{trace=%u} 1", i);
    rig_put(rig, T0, WEB "pod=a", samples->str);
    assert_string_equal(rig_merged(rig, "{trace='[dropped]'}", T0, HOUR_END), "f 5");
    assert_contains(rig_warnings(rig), "more than 100000 sets of sample labels");
}

static void test_status_tells_the_size_the_oldest_hour_and_the_labels(void **state)
{
    Rig *rig = *state;
    rig_put(rig, T0 + WINDOW_NS, WEB "pod=a", "f 1");
    rig_put(rig, T0 + WINDOW_NS, WEB "pod=b", "f 1");
    g_autoptr(json_t) status = store_status(rig->store);
    g_autofree char *text = json_to_text(status);
    assert_contains(text, "\"write_error\":null");
    assert_contains(text, "\"oldest\":\"2025-03-01T00:00:00Z\"");
    assert_contains(text, "\"rollups_awaited\":1");
    assert_contains(text, "\"labels\":[{\"name\":\"pod\",\"values\":2},{\"name\":\"namespace\"");
    assert_true(json_integer_value(json_at(status, "bytes")) > 0);
}

static void test_a_push_whose_later_part_has_too_many_stacks_stores_no_part(void **state)
{
    Rig *rig = *state;
    rig->now = T0 + NS_PER_MINUTE;
    store_limits(rig->store)->new_stack_bytes = 2000;
    g_autoptr(GString) deep = g_string_new("f");
    for (int i = 0; i < 300; i++)
        g_string_append(deep, ";f");
    g_string_append(deep, " 1");

    const int64_t lengths[] = {WINDOW_NS, 2 * STORE_MAX_COVER};
    for (unsigned i = 0; i < G_N_ELEMENTS(lengths); i++) {
        g_autoptr(GPtrArray) parts = profile_array_new();
        for (int64_t from = T0 - WINDOW_NS; from <= T0; from += WINDOW_NS) {
            Profile *part =
                rig_profile(PROFILE_TYPE_CPU, WEB "pod=a", parts->len ? deep->str : "f 1");
            part->from = from;
            part->to = from + (parts->len ? lengths[i] : WINDOW_NS);
            g_ptr_array_add(parts, part);
        }
        g_string_prepend(deep, "g");
        g_autoptr(GError) error = NULL;
        assert_false(deposit_profiles(rig->store, parts, &error));
        assert_error_contains(error, "of new stacks");
        assert_int_equal(rig_select(rig, "{}", T0 - NS_PER_HOUR, HOUR_END)->series->len, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        any_engine_test(test_answers_equal_the_embedded_stores),
        any_engine_test(test_rollups_answer_until_late_data_makes_them_stale),
        any_engine_test(test_a_rollup_answers_for_its_pods_only_if_all_are_selected),
        any_engine_test(test_a_late_window_that_looks_like_an_earlier_one_counts),
        any_engine_test(test_a_rollup_that_cannot_be_built_holds_up_no_other),
        any_engine_test(test_members_are_listed_by_group_until_they_leave),
        any_engine_test(test_retention_hides_hours_and_drops_days),
        any_engine_test(test_text_that_looks_like_sql_stays_text),
        any_engine_test(test_many_series_stacks_and_every_part_of_a_frame_come_back),
        any_engine_test(test_a_stack_whose_name_has_not_arrived_still_counts),
        any_engine_test(test_samples_past_the_limit_of_label_sets_lose_only_their_values),
        any_engine_test(test_a_push_whose_later_part_has_too_many_stacks_stores_no_part),
        any_engine_test(test_status_tells_the_size_the_oldest_hour_and_the_labels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
