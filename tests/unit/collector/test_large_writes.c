/* Writes to the embedded store that are large beside its memory, or beside another's write. */
#include "tests/unit/support/store_rig.h"

#include <malloc.h>

#include "collector/ingest/deposit.h"
#include "collector/memory/budget.h"
#include "collector/store/embedded/state.h"
#include "collector/store/label_limit.h"

#define LIMIT ((size_t)8 << 20) /* so tables have 2 MiB */
#define HOUR_END (T0 + NS_PER_HOUR)

static GRWLock table_lock;

/* Stacks from `first` on, each worth 1, with every kind of entry that a table has. */
static Profile *novel_profile(const char *labels, unsigned first, unsigned count)
{
    Profile *profile = rig_profile(PROFILE_TYPE_CPU, labels, "main;always{thread=io} 1");
    StackTable *table = profile->table;
    StackId main = stack_table_stacks(table)[profile_samples(profile)[0].stack].caller;
    for (unsigned i = first; i < first + count; i++) {
        g_autofree char *name = g_strdup_printf("f%u", i);
        g_autofree char *mangled = g_strdup_printf("_Z%u", i);
        Function function = {stack_table_add_string(table, name),
                             stack_table_add_string(table, mangled),
                             stack_table_add_string(table, "f.c"), i};
        Frame frame = {stack_table_add_function(table, function), i + 1,
                       .binary = stack_table_add_string(table, "app"),
                       .build_id = stack_table_add_string(table, "b1d")};
        profile_add(profile, stack_table_push(table, main, stack_table_add_frame(table, frame)),
                    NO_LABELS, 1);
    }
    return profile;
}

static void commit(Rig *rig, const char *run, int64_t start, const Profile *profile)
{
    g_autoptr(Series) series = series_new(profile->labels, profile->type);
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(StoreEntry));
    g_array_append_vals(entries, &(StoreEntry){series, WINDOW_NS, profile->samples}, 1);
    StoreWindow window = {run, "n1", start, profile->table, run ? &table_lock : NULL, entries};
    g_autoptr(GPtrArray) windows = g_ptr_array_new();
    g_ptr_array_add(windows, &window);
    store_commit(rig->store, windows);
    assert_no_error(window.error);
    assert_no_error(window.omission);
}

static int64_t ask_file(Rig *rig, const char *sql)
{
    g_autoptr(GPtrArray) files = rig_files(rig, "*T00-*.db");
    g_autoptr(Database) db = database_open(files->pdata[0], DATABASE_READ, true);
    return database_number(db, sql, NULL);
}

/* Each of the stacks below `count` must be there once, with all its fields, and worth `each`. */
static void check_novel(Rig *rig, unsigned count, int64_t each)
{
    g_autoptr(Profile) merged = store_merge(rig->store, rig_select(rig, "{}", T0, HOUR_END), NULL);
    const StackTable *table = merged->table;
    assert_int_equal(merged->samples->len, count + 1);
    for (unsigned i = 0; i <= count; i++) {
        Sample sample = profile_samples(merged)[i];
        const StackNode *nodes = stack_table_stacks(table);
        assert_int_equal(nodes[nodes[sample.stack].caller].caller, STACK_ROOT);
        Frame frame = stack_table_frames(table)[nodes[sample.stack].frame];
        Function function = stack_table_functions(table)[frame.function];
        if (g_str_equal(stack_table_string(table, function.name), "always"))
            continue;
        g_autofree char *found = g_strjoin(" ", stack_table_string(table, function.name),
                                           stack_table_string(table, function.system_name),
                                           stack_table_string(table, function.file),
                                           stack_table_string(table, frame.binary),
                                           stack_table_string(table, frame.build_id), NULL);
        g_autofree char *wanted =
            g_strdup_printf("f%u _Z%u f.c app b1d", frame.line - 1, function.start_line);
        assert_string_equal(found, wanted);
        assert_int_equal(sample.value, each);
    }
}

static size_t allocated_bytes(void)
{
    struct mallinfo2 info = mallinfo2();
    return info.uordblks + info.hblkhd;
}

static void test_stacks_that_never_repeat_stay_within_the_share_and_are_all_kept(void **state)
{
    enum {
        WINDOWS = 40,
        EACH = 3000
    };
    Rig *rig = *state;
    rig->now = T0 + NS_PER_MINUTE;
    size_t before = allocated_bytes();
    for (unsigned i = 0; i < 2 * WINDOWS; i++) {
        if (i == WINDOWS)
            rig_reopen(rig);
        g_autoptr(Profile) profile = novel_profile("service=web", i % WINDOWS * EACH, EACH);
        commit(rig, i % 3 ? NULL : "run", T0 + i * WINDOW_NS, profile);
    }
    /* The whole table would take 19 MiB. SQLite's cache and the agents' tables take up to 7. */
    assert_in_range(allocated_bytes(), 0, before + (9 << 20));

    check_novel(rig, WINDOWS * EACH, 2);
    assert_string_equal(rig_merged(rig, "{thread='io'}", T0, HOUR_END), "main;always 80");
    rig_advance(rig, NS_PER_DAY);
    check_novel(rig, WINDOWS * EACH, 2);
}

static void test_one_profile_may_be_larger_than_the_share(void **state)
{
    Rig *rig = *state;
    g_autoptr(Profile) profile = novel_profile("service=web", 0, 60000);
    commit(rig, NULL, T0, profile);
    check_novel(rig, 60000, 1);
}

static void test_a_service_that_fills_the_share_costs_a_small_one_no_space(void **state)
{
    Rig *rig = *state;
    for (unsigned i = 0; i < 8; i++) {
        g_autoptr(Profile) small = novel_profile("service=small", 0, 1000);
        g_autoptr(Profile) large = novel_profile("service=large", i * 20000, 20000);
        commit(rig, NULL, T0 + i * WINDOW_NS, small);
        commit(rig, NULL, T0 + i * WINDOW_NS, large);
    }
    assert_int_equal(ask_file(rig, "SELECT count(*) FROM tails WHERE service = 1"), 1);
}

static void add_requests(Profile *profile, unsigned first, unsigned count)
{
    StackTable *table = profile->table;
    Sample usual = profile_samples(profile)[0];
    for (unsigned i = first; i < first + count; i++) {
        g_autofree char *value = g_strdup_printf("%u", i);
        profile_add(profile, usual.stack,
                    stack_table_add_label(table, usual.labels,
                                          stack_table_add_string(table, "request"),
                                          stack_table_add_string(table, value)),
                    1);
    }
}

static void test_label_sets_that_are_stored_again_count_once(void **state)
{
    Rig *rig = *state;
    g_autoptr(Profile) profile = novel_profile("service=web", 0, 0);
    add_requests(profile, 0, MAX_LABEL_SETS / 2);
    for (unsigned i = 0; i < 3; i++)
        commit(rig, NULL, T0 + i * WINDOW_NS, profile);
    assert_string_equal(rig_merged(rig, "{request='49999'}", T0, HOUR_END), "main;always 3");
    assert_string_equal(rig_warnings(rig), "");
}

static void test_a_label_that_runs_away_is_dropped_however_often_its_table_starts(void **state)
{
    Rig *rig = *state;
    for (unsigned i = 0; i < 14; i++) {
        g_autoptr(Profile) profile = novel_profile("service=web", 0, 0);
        add_requests(profile, i * 10000, 10000);
        commit(rig, NULL, T0 + i * WINDOW_NS, profile);
        if (i == 12)
            rig_reopen(rig);
    }
    assert_string_equal(rig_merged(rig, "{thread='io'}", T0, HOUR_END), "main;always 140014");
    assert_contains(rig_warnings(rig), "its label \"request\" are [dropped]");
    assert_in_range(ask_file(rig, "SELECT count(*) FROM sample_labels"), MAX_LABEL_SETS,
                    MAX_LABEL_SETS + 2 * JUDGED_SETS);
}

typedef struct {
    Rig *rig;
    Profile *profile;
    GThread *thread;
} Push;

static void *run_push(void *data)
{
    Push *push = data;
    g_autoptr(GPtrArray) profiles = g_ptr_array_new();
    g_ptr_array_add(profiles, push->profile);
    return GINT_TO_POINTER(deposit_profiles(push->rig->store, profiles, NULL));
}

/* They come to the store in this order, and are all there before the first may begin. */
static void push_in_line(Rig *rig, Push *pushes, unsigned count)
{
    Writers *writers = ((Embedded *)rig->store)->writers;
    g_mutex_lock(writers_lock(writers));
    for (unsigned i = 0; i < count; i++) {
        pushes[i].profile->from = T0;
        pushes[i].profile->to = T0 + WINDOW_NS;
        pushes[i].thread = g_thread_new("push", run_push, &pushes[i]);
        while (writers_in_line(writers) <= i)
            g_usleep(1000);
    }
    g_mutex_unlock(writers_lock(writers));
    for (unsigned i = 0; i < count; i++) {
        assert_true(g_thread_join(pushes[i].thread));
        profile_free(pushes[i].profile);
    }
}

static void test_a_small_push_passes_a_large_one_that_came_first(void **state)
{
    Rig *rig = *state;
    Push pushes[] = {{rig, novel_profile("service=large", 0, 15000)},
                     {rig, novel_profile("service=small", 0, 1)}};
    push_in_line(rig, pushes, G_N_ELEMENTS(pushes));
    assert_int_equal(ask_file(rig, "SELECT total FROM profiles ORDER BY samples"), 2);
    /* One slice of the large one's stacks, at most, went before it. */
    assert_in_range(ask_file(rig, "SELECT min(tails.id) FROM tails JOIN services"
                                  " ON services.id = service WHERE name = 'small'"),
                    1, 2);
}

static void test_a_large_push_that_comes_twice_at_once_counts_once(void **state)
{
    Rig *rig = *state;
    Push pushes[] = {{rig, novel_profile("service=web", 0, 30000)},
                     {rig, novel_profile("service=web", 0, 30000)}};
    push_in_line(rig, pushes, G_N_ELEMENTS(pushes));
    check_novel(rig, 30000, 1);
}

static void test_a_push_whose_later_part_has_no_room_stores_no_part(void **state)
{
    Rig *rig = *state;
    rig->now = T0 + NS_PER_MINUTE;
    store_limits(rig->store)->service_bytes = 100000;
    g_autoptr(Profile) filler = novel_profile("service=web,pod=filler", 0, 2000);
    commit(rig, NULL, T0, filler);

    const int64_t lengths[] = {WINDOW_NS, 2 * STORE_MAX_COVER};
    for (unsigned i = 0; i < G_N_ELEMENTS(lengths); i++) {
        g_autoptr(GPtrArray) parts = profile_array_new();
        for (int64_t from = T0 - WINDOW_NS; from <= T0; from += WINDOW_NS) {
            Profile *part = rig_profile(PROFILE_TYPE_CPU, "service=web,pod=parts", "f 1");
            part->from = from;
            part->to = from + (parts->len ? lengths[i] : WINDOW_NS);
            g_ptr_array_add(parts, part);
        }
        g_autoptr(GError) error = NULL;
        assert_false(deposit_profiles(rig->store, parts, &error));
        assert_error_contains(error, "of distinct stacks in an hour");
        assert_int_equal(rig_select(rig, "{pod='parts'}", T0 - NS_PER_HOUR, HOUR_END)->series->len,
                         0);
    }
}

int main(void)
{
    memory_set_limit(LIMIT);
    const struct CMUnitTest tests[] = {
        rig_test(test_stacks_that_never_repeat_stay_within_the_share_and_are_all_kept),
        rig_test(test_one_profile_may_be_larger_than_the_share),
        rig_test(test_a_service_that_fills_the_share_costs_a_small_one_no_space),
        rig_test(test_label_sets_that_are_stored_again_count_once),
        rig_test(test_a_label_that_runs_away_is_dropped_however_often_its_table_starts),
        rig_test(test_a_small_push_passes_a_large_one_that_came_first),
        rig_test(test_a_large_push_that_comes_twice_at_once_counts_once),
        rig_test(test_a_push_whose_later_part_has_no_room_stores_no_part),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
