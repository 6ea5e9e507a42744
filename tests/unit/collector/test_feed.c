/* A feed on a clock that the test moves, watched through its messages as a client would. */
#include "collector/live/messages.h"
#include "collector/live/recent.h"
#include "tests/unit/support/folded_profile.h"
#include "tests/unit/support/store_rig.h"

typedef struct {
    Feed *feed;
    int64_t now;
    StackTable *table; /* the agents' */
    GRWLock lock;

    /* The client's. */
    json_t *message;
    GPtrArray *names, *paths;
    GArray *selves;
    unsigned snapshots;
} Watch;

static void watch_clear(Watch *watch)
{
    feed_free(watch->feed);
    stack_table_unref(watch->table);
    json_decref(watch->message);
    g_ptr_array_unref(watch->names);
    g_ptr_array_unref(watch->paths);
    g_array_unref(watch->selves);
    g_rw_lock_clear(&watch->lock);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Watch, watch_clear)

static Watch watch_web(const char *window)
{
    g_autoptr(json_t) values =
        json_pack("{s:s, s:s}", "query", "{service='web'}", "window", window);
    g_autoptr(Params) params = params_new(values);
    g_autoptr(Scope) scope = scope_new(NULL);
    g_autoptr(Topic) topic = topic_read(params, scope);
    assert_true(params_check(params, NULL));
    return (Watch){feed_new(topic, T0),
                   T0,
                   stack_table_new(),
                   .names = g_ptr_array_new_with_free_func(g_free),
                   .paths = g_ptr_array_new_with_free_func(g_free),
                   .selves = g_array_new(FALSE, TRUE, sizeof(int64_t))};
}

static void tap(Watch *watch, const char *service, int64_t time, const char *folded)
{
    g_autoptr(Profile) read = profile_from_folded(folded);
    g_autoptr(Profile) profile = profile_new(read->type, watch->table);
    profile_merge(profile, read);
    labels_set(profile->labels, "service", service);
    g_autoptr(Series) series = series_new(profile->labels, PROFILE_TYPE_CPU);
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(StoreEntry));
    g_array_append_vals(entries, &(StoreEntry){series, 0, profile->samples}, 1);
    IngestSecond second = {time, watch->table, &watch->lock, entries};
    g_autoptr(GPtrArray) seconds = g_ptr_array_new();
    g_ptr_array_add(seconds, &second);
    feed_add_seconds(watch->feed, seconds, watch->now);
}

/* A read of the store that found `folded` in the window at T0, or nothing for NULL. */
static Backfill *store_has(const char *folded, int64_t from, int64_t to)
{
    Backfill backfill = {from, to, profile_array_new(), g_ptr_array_new()};
    if (folded) {
        Profile *profile = profile_from_folded(folded);
        profile_set_type(profile, PROFILE_TYPE_CPU);
        profile->from = T0;
        g_ptr_array_add(backfill.profiles, profile);
    }
    return g_memdup2(&backfill, sizeof backfill);
}

static json_int_t column(const json_t *message, const char *path, size_t index)
{
    return json_integer_value(json_array_get(json_at(message, path), index));
}

static void apply(Watch *watch, const json_t *message)
{
    const json_t *frames = json_at(message, "frames");
    for (size_t i = 0; i < json_array_size(frames); i++)
        g_ptr_array_add(watch->names, g_strdup(json_string_at(json_array_get(frames, i), "name")));
    for (size_t i = 0; i < json_array_size(json_at(message, "nodes.parent")); i++) {
        json_int_t parent = column(message, "nodes.parent", i);
        const char *name = watch->names->pdata[column(message, "nodes.frame", i)];
        g_ptr_array_add(watch->paths, parent > 0
                                          ? g_strjoin(";", watch->paths->pdata[parent], name, NULL)
                                          : g_strdup(name));
        g_array_append_vals(watch->selves, &(int64_t){column(message, "nodes.self", i)}, 1);
    }
    for (size_t i = 0; i < json_array_size(json_at(message, "changes.node")); i++)
        g_array_index(watch->selves, int64_t, column(message, "changes.node", i)) +=
            column(message, "changes.self", i);
}

static void step(Watch *watch)
{
    watch->now += NS_PER_SECOND;
    assert_true(feed_step(watch->feed, watch->now, NULL));
    bool snapshot = !watch->message || watch->feed->renumbered;
    g_autoptr(GBytes) body = snapshot ? message_snapshot(watch->feed) : message_delta(watch->feed);
    g_autofree char *text = g_strdup_printf("{%.*s", (int)g_bytes_get_size(body),
                                            (const char *)g_bytes_get_data(body, NULL));
    json_decref(watch->message);
    watch->message = json_loads(text, 0, NULL);
    if (snapshot) {
        g_ptr_array_set_size(watch->names, 0);
        g_ptr_array_set_size(watch->paths, 0);
        g_array_set_size(watch->selves, 0);
        watch->snapshots++;
    }
    apply(watch, watch->message);
}

static void step_until(Watch *watch, int second)
{
    while (watch->now < T0 + second * NS_PER_SECOND)
        step(watch);
}

static char *canonical(const char *folded)
{
    if (!*folded)
        return g_strdup("");
    g_autoptr(Profile) profile = profile_from_folded(folded);
    return profile_to_folded(profile);
}

static void assert_shows(const Watch *watch, const char *folded)
{
    g_autoptr(GString) seen = g_string_new(NULL);
    for (unsigned i = 0; i < watch->paths->len; i++)
        if (g_array_index(watch->selves, int64_t, i))
            g_string_append_printf(seen, "%s %" G_GINT64_FORMAT "\n",
                                   (char *)watch->paths->pdata[i],
                                   g_array_index(watch->selves, int64_t, i));
    g_autofree char *actual = canonical(seen->str), *expected = canonical(folded);
    assert_string_equal(actual, expected);
}

/* Runs the audit that is due, and says whether the window at T0 was in it. */
static bool audit(Watch *watch, const char *stored)
{
    int64_t from, to;
    if (!feed_start_audit(watch->feed, watch->now, &from, &to))
        return false;
    bool included = audits_is_reading(watch->feed->audits, T0);
    g_autoptr(Backfill) read = store_has(stored, from, to);
    feed_finish_audit(watch->feed, read, watch->now);
    step(watch);
    return included;
}

static void test_deltas_equal_the_window_through_late_early_and_changing_stacks(void **state)
{
    enum {
        SECONDS = 120,
        WINDOW = 13
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    g_auto(Watch) watch = watch_web("13s");
    g_autoptr(GPtrArray) sent = g_ptr_array_new_with_free_func(g_free);
    int times[SECONDS * 20];

    for (int now = 0; now < SECONDS; now++) {
        for (int i = 0; i < 20; i++) {
            int time = now + g_rand_int_range(random, -25, 4);
            int leaf = g_rand_int_range(random, 0, 50), value = g_rand_int_range(random, 1, 100);
            char *line = g_strdup_printf("main;phase%d;f%d;g;h %d\n", now / 3, leaf, value);
            tap(&watch, "web", T0 + time * NS_PER_SECOND, line);
            tap(&watch, "other", T0 + time * NS_PER_SECOND, "unmatched 1\n");
            times[sent->len] = time;
            g_ptr_array_add(sent, line);
        }
        step(&watch);
        g_autoptr(GString) expected = g_string_new(NULL);
        for (unsigned i = 0; i < sent->len; i++)
            if (times[i] <= now && times[i] > now - WINDOW)
                g_string_append(expected, sent->pdata[i]);
        assert_shows(&watch, expected->str);
        assert_in_range(watch.paths->len, 1, 2500);
        assert_false(g_ptr_array_find_with_equal_func(watch.names, "unmatched", g_str_equal, NULL));
    }
    assert_in_range(watch.snapshots, 3, 12);
}

static void test_a_stored_window_leaves_whole_and_the_range_says_so(void **state)
{
    g_auto(Watch) watch = watch_web("20s");
    g_autoptr(Backfill) read = store_has("f 5\n", T0, T0 + WINDOW_NS);
    feed_fill(watch.feed, read, watch.now);
    step_until(&watch, 29);
    assert_shows(&watch, "f 5\n");
    assert_string_equal(json_string_at(watch.message, "from"), "2025-03-01T00:00:00Z");
    step(&watch);
    assert_shows(&watch, "");
    assert_string_equal(json_string_at(watch.message, "from"), "2025-03-01T00:00:10Z");
}

static void test_an_audit_that_agrees_keeps_the_seconds(void **state)
{
    g_auto(Watch) watch = watch_web("30s");
    tap(&watch, "web", T0, "f 1\n");
    tap(&watch, "web", T0 + NS_PER_SECOND, "g 2\n");
    step_until(&watch, 18);
    assert_false(audit(&watch, NULL));
    step_until(&watch, 20);
    assert_true(audit(&watch, "f 1\ng 2\n"));
    step_until(&watch, 31);
    assert_shows(&watch, "g 2\n");
    assert_false(audit(&watch, NULL));
}

static void test_an_unsealed_window_goes_and_returns_once_it_is_stored(void **state)
{
    g_auto(Watch) watch = watch_web("5m");
    tap(&watch, "web", T0, "f 1\n");
    step_until(&watch, 20);
    assert_true(audit(&watch, NULL));
    assert_shows(&watch, "");
    step_until(&watch, 30);
    assert_true(audit(&watch, "f 1\npushed 4\n"));
    assert_shows(&watch, "f 1\npushed 4\n");
    step_until(&watch, 200);
    assert_false(audit(&watch, NULL));
}

static void test_samples_that_come_during_an_audit_void_it(void **state)
{
    g_auto(Watch) watch = watch_web("5m");
    tap(&watch, "web", T0, "f 1\n");
    step_until(&watch, 20);
    int64_t from, to;
    assert_true(feed_start_audit(watch.feed, watch.now, &from, &to));
    tap(&watch, "web", T0, "late 2\n");
    g_autoptr(Backfill) read = store_has("f 1\n", from, to);
    feed_finish_audit(watch.feed, read, watch.now);
    step(&watch);
    assert_shows(&watch, "f 1\nlate 2\n");
}

static void test_a_full_tree_keeps_its_total_and_recovers(void **state)
{
    g_auto(Watch) watch = watch_web("5s");
    g_autoptr(GString) folded = g_string_new(NULL);
    for (int i = 0; i < 300; i++) {
        g_string_append_printf(folded, "root%d", i);
        for (int depth = 1; depth < 1000; depth++)
            g_string_append(folded, ";f");
        g_string_append(folded, " 1\n");
    }
    tap(&watch, "web", T0, folded->str);
    assert_true(feed_step(watch.feed, T0 + NS_PER_SECOND, NULL));
    assert_int_equal(sliding_total(watch.feed->sliding), 300);
    assert_in_range(watch.feed->size.stacks, MAX_LIVE_NODES - 1000, MAX_LIVE_NODES);
    assert_int_equal(g_hash_table_size(watch.feed->notices), 1);

    for (watch.now = T0 + WINDOW_NS; !watch.feed->renumbered; watch.now += NS_PER_SECOND)
        assert_true(feed_step(watch.feed, watch.now, NULL));
    tap(&watch, "web", watch.now, "fresh 1\n");
    step(&watch);
    assert_shows(&watch, "fresh 1\n");
    assert_int_equal(watch.paths->len, 2);
}

static void test_a_total_that_could_overflow_ends_the_feed(void **state)
{
    g_auto(Watch) watch = watch_web("1m");
    for (int i = 0; i < 3; i++)
        tap(&watch, "web", T0, "f 4000000000000000000\n");
    g_autoptr(GError) error = NULL;
    assert_false(feed_step(watch.feed, T0 + NS_PER_SECOND, &error));
    assert_error_contains(error, "shorten the window");
}

static unsigned held_at(Recent *recent, int64_t now)
{
    g_autoptr(GPtrArray) taken = recent_take(recent, now);
    g_autoptr(GPtrArray) held = recent_held(recent);
    return held->len;
}

static void test_recent_seconds_are_held_until_their_window_has_had_time_to_commit(void **state)
{
    int64_t window = window_floor(time_now());
    g_autoptr(StackTable) table = stack_table_new();
    g_autoptr(GArray) samples = g_array_new(FALSE, FALSE, sizeof(Sample));
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(StoreEntry));
    g_array_append_vals(entries, &(StoreEntry){.samples = samples}, 1);
    Recent *recent = recent_new();

    recent_tap(&(IngestSecond){window, table, NULL, entries}, recent);
    recent_tap(&(IngestSecond){window - NS_PER_DAY, table, NULL, entries}, recent);
    assert_int_equal(held_at(recent, window + NS_PER_SECOND), 1);
    assert_int_equal(held_at(recent, window + 19 * NS_PER_SECOND), 1);
    recent_tap(&(IngestSecond){window + NS_PER_SECOND, table, NULL, entries}, recent);
    assert_int_equal(held_at(recent, window + 19 * NS_PER_SECOND), 2);
    assert_int_equal(held_at(recent, window + 28 * NS_PER_SECOND), 2);
    assert_int_equal(held_at(recent, window + 29 * NS_PER_SECOND), 0);
    recent_free(recent);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_deltas_equal_the_window_through_late_early_and_changing_stacks),
        cmocka_unit_test(test_a_stored_window_leaves_whole_and_the_range_says_so),
        cmocka_unit_test(test_an_audit_that_agrees_keeps_the_seconds),
        cmocka_unit_test(test_an_unsealed_window_goes_and_returns_once_it_is_stored),
        cmocka_unit_test(test_samples_that_come_during_an_audit_void_it),
        cmocka_unit_test(test_a_full_tree_keeps_its_total_and_recovers),
        cmocka_unit_test(test_a_total_that_could_overflow_ends_the_feed),
        cmocka_unit_test(test_recent_seconds_are_held_until_their_window_has_had_time_to_commit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
