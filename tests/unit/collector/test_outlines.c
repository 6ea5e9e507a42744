/* Merges by function, which outlines answer where they can. */
#include <inttypes.h>

#include "collector/store/outline.h"
#include "lib/profile/call_tree.h"
#include "tests/unit/support/thin_rig.h"

#define END (T0 + 2 * NS_PER_DAY)
#define PODS 5

/* Each hour has a function of its own, and each pod another. */
static void put_two_days(Rig *rig)
{
    rig->now = END + NS_PER_MINUTE;
    store_limits(rig->store)->outlined_stacks = 0;
    for (int hour = 0; hour < 48; hour += 5) {
        for (int pod = 0; pod < PODS; pod++) {
            g_autofree char *samples =
                g_strdup_printf("main;f 3, main;f;h%d{thread=io} %d, p%d;f -2", hour, pod + 1, pod);
            g_autofree char *web = g_strdup_printf("namespace=shop,service=web,pod=p%d", pod);
            rig_put(rig, T0 + hour * NS_PER_HOUR, web, samples);
        }
        rig_put(rig, T0 + hour * NS_PER_HOUR, "namespace=bank,service=db,pod=q", "main;f 1");
    }
    rig_advance(rig, NS_PER_HOUR);
}

static const char *merged(Rig *rig, const char *selector, int64_t from, bool by_function)
{
    rig_select(rig, selector, from, END)->by_function = by_function;
    return rig_merged_query(rig);
}

static void check_all_selectors(Rig *rig)
{
    static const char *const SELECTORS[] = {"{}", "{service='web'}", "{pod!='p1'}", "{pod='p2'}",
                                            "{thread='io'}"};
    for (size_t i = 0; i < G_N_ELEMENTS(SELECTORS); i++)
        for (int64_t from = T0; from < END; from += 17 * NS_PER_HOUR)
            assert_string_equal(merged(rig, SELECTORS[i], from, true),
                                merged(rig, SELECTORS[i], from, false));
}

static void test_outlines_stand_in_only_for_all_of_their_rows(void **state)
{
    Rig *rig = *state;
    put_two_days(rig);
    check_all_selectors(rig);
    rig_thin(rig, "shop", LEVEL_SIX_HOURS, T0);
    rig_thin(rig, "bank", LEVEL_SIX_HOURS, T0);
    check_all_selectors(rig);
    rig_thin(rig, "shop", LEVEL_DAY, T0);
    rig_put(rig, T0 + NS_PER_MINUTE, "namespace=shop,service=web,pod=late", "main;f 100");
    check_all_selectors(rig);
    assert_contains(merged(rig, "{service='web'}", T0, true), "main;f 250, main;f;h0 15,");
}

static void test_whole_days_load_no_stack_table(void **state)
{
    Rig *rig = *state;
    put_two_days(rig);
    rig_thin(rig, "shop", LEVEL_DAY, T0);
    rig_reopen(rig);
    assert_contains(merged(rig, "{service='web'}", T0, true), "main;f 150,");
    assert_int_equal(rig_metric(rig, "kiln_store_table_cache_bytes"), 0);
    merged(rig, "{service='web'}", T0, false);
    assert_true(rig_metric(rig, "kiln_store_table_cache_bytes") > 0);
}

static StackId push_line(StackTable *table, StackId caller, const char *name, uint32_t line)
{
    Function function = {stack_table_add_string(table, name),
                         .file = stack_table_add_string(table, "a.c"), .start_line = 10};
    Frame frame = {stack_table_add_function(table, function), line};
    return stack_table_push(table, caller, stack_table_add_frame(table, frame));
}

static void test_lines_are_joined_and_sums_may_pass_an_int64(void **state)
{
    g_autoptr(Profile) lines = profile_new(PROFILE_TYPE_CPU, NULL);
    for (uint32_t line = 11; line < 15; line++) {
        StackId caller = push_line(lines->table, STACK_ROOT, "main", line);
        profile_add(lines, push_line(lines->table, caller, "f", line), NO_LABELS, INT64_MAX / 2);
        profile_add(lines, caller, NO_LABELS, 1);
    }
    g_autoptr(Profile) sum = profile_new(PROFILE_TYPE_CPU, NULL);
    g_autoptr(Outline) outline = outline_new(sum->table, sum->samples, false);
    for (int i = 0; i < 2; i++)
        assert_true(outline_add(outline, lines->table, lines->samples, NULL));
    assert_true(outline_flush(outline, NULL));

    assert_int_equal(stack_table_size(sum->table).stacks, 3);
    __int128 totals[3] = {0};
    for (unsigned i = 0; i < sum->samples->len; i++)
        totals[profile_samples(sum)[i].stack] += profile_samples(sum)[i].value;
    assert_true(totals[1] == 8 && totals[2] == (__int128)(INT64_MAX / 2) * 8);
}

typedef struct {
    const char *name, *file, *build;
    uint32_t start_line;
} Leaf;

static Profile *joined(const Profile *profile)
{
    Profile *sum = profile_new(PROFILE_TYPE_CPU, NULL);
    g_autoptr(Outline) outline = outline_new(sum->table, sum->samples, true);
    assert_true(outline_add(outline, profile->table, profile->samples, NULL));
    assert_true(outline_flush(outline, NULL));
    return sum;
}

static StackId push_leaf(StackTable *table, StackId caller, Leaf leaf, const char *binary)
{
    Function function = {stack_table_add_string(table, leaf.name),
                         .file = stack_table_add_string(table, leaf.file),
                         .start_line = leaf.start_line};
    Frame frame = {stack_table_add_function(table, function), 11,
                   .binary = stack_table_add_string(table, binary),
                   .build_id = stack_table_add_string(table, leaf.build)};
    return stack_table_push(table, caller, stack_table_add_frame(table, frame));
}

static void test_builds_are_joined_except_where_a_file_may_have_moved(void **state)
{
    const Leaf leaves[] = {
        {"alone", "f.c", "1"},   {"alone", "f.c", "2"},   {"apart", "a.c", "1"},
        {"apart", "a.c", "2"},   {"apart", "b.c", "2"},   {"met", "x/a.c", "1"},
        {"met", "x/a.c", "2"},   {"met", "y/a.c", "2"},   {"moved", "x/a.c", "1"},
        {"moved", "x/a.c", "2"}, {"moved", "y/a.c", "3"},
    };
    g_autoptr(Profile) builds = profile_new(PROFILE_TYPE_CPU, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(leaves); i++)
        profile_add(builds, push_leaf(builds->table, STACK_ROOT, leaves[i], "app"), NO_LABELS, 1);
    g_autoptr(Profile) sum = joined(builds);
    g_autofree char *text = samples_to_text(sum->table, sum->samples);
    assert_string_equal(text, "alone 2, apart 1, apart 2, met 1, met 2, moved 1, moved 1, moved 1");
}

static void test_a_function_keeps_a_build_that_it_was_seen_in(void **state)
{
    g_autoptr(Profile) builds = profile_new(PROFILE_TYPE_CPU, NULL);
    const Leaf leaves[] = {{"old", "a.c", "1"}, {"new", "a.c", "2"}};
    for (size_t i = 0; i < G_N_ELEMENTS(leaves); i++)
        profile_add(builds, push_leaf(builds->table, STACK_ROOT, leaves[i], "app"), NO_LABELS, 1);
    g_autoptr(Profile) sum = joined(builds);
    for (FrameId id = 1; id <= G_N_ELEMENTS(leaves); id++)
        assert_string_equal(
            stack_table_string(sum->table, stack_table_frames(sum->table)[id].build_id),
            leaves[id - 1].build);
}

static char *tree_of(const Profile *profile)
{
    g_autoptr(CallTree) tree = call_tree_new(profile, &(TreeOptions){0});
    GString *text = g_string_new(NULL);
    for (uint32_t id = 0; id < tree->count; id++)
        g_string_append_printf(text, "%u %s %" PRId64 "\n", tree->nodes[id].depth,
                               site_function(&tree->sites[tree->nodes[id].site]),
                               tree->values[id].self);
    return g_string_free(text, FALSE);
}

static void test_joining_builds_changes_no_namesakes_label(void **state)
{
    static const char *const NAMES[] = {"f", "g"}, *const BINARIES[] = {"app", "tool"};
    static const char *const FILES[] = {"x/a.c", "y/a.c", "z/y/a.c", "b.c", "b.h", ""};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 3000; round++) {
        g_autoptr(Profile) builds = profile_new(PROFILE_TYPE_CPU, NULL);
        for (int i = g_rand_int_range(random, 2, 9); i > 0; i--) {
            const char *binary = BINARIES[g_rand_int_range(random, 0, 2)];
            g_autofree char *build =
                g_strdup_printf("%s%d", binary, g_rand_int_range(random, 0, 3));
            Leaf leaf = {NAMES[g_rand_int_range(random, 0, G_N_ELEMENTS(NAMES))],
                         FILES[g_rand_int_range(random, 0, G_N_ELEMENTS(FILES))], build,
                         g_rand_int_range(random, 9, 11)};
            profile_add(builds, push_leaf(builds->table, STACK_ROOT, leaf, binary), NO_LABELS, i);
        }
        g_autoptr(Profile) sum = joined(builds);
        g_autofree char *wanted = tree_of(builds), *got = tree_of(sum);
        assert_string_equal(got, wanted);
    }
}

static void test_leaves_past_those_that_are_remembered_still_add_up(void **state)
{
    g_autoptr(Profile) wide = profile_new(PROFILE_TYPE_CPU, NULL);
    for (int caller = 0; caller < 600; caller++) {
        g_autofree char *name = g_strdup_printf("f%d", caller);
        FrameId frame = stack_table_add_named_frame(wide->table, name, FRAME_NATIVE);
        stack_table_push(wide->table, STACK_ROOT, frame);
    }
    for (StackId caller = 1; caller <= 600; caller++)
        for (FrameId frame = 1; frame <= 500; frame++)
            profile_add(wide, stack_table_push(wide->table, caller, frame), NO_LABELS, frame);

    g_autoptr(Profile) sum = profile_new(PROFILE_TYPE_CPU, NULL);
    g_autoptr(Outline) outline = outline_new(sum->table, sum->samples, true);
    for (int i = 0; i < 2; i++)
        assert_true(outline_add(outline, wide->table, wide->samples, NULL) &&
                    outline_flush(outline, NULL));
    assert_true(stack_table_size(sum->table).stacks > stack_table_size(wide->table).stacks);
    for (unsigned i = 0; i < wide->samples->len; i++)
        profile_samples(wide)[i].value *= 2;
    g_autofree char *wanted = tree_of(wide), *got = tree_of(sum);
    assert_true(g_str_equal(got, wanted));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(test_outlines_stand_in_only_for_all_of_their_rows),
        rig_test(test_whole_days_load_no_stack_table),
        cmocka_unit_test(test_builds_are_joined_except_where_a_file_may_have_moved),
        cmocka_unit_test(test_a_function_keeps_a_build_that_it_was_seen_in),
        cmocka_unit_test(test_joining_builds_changes_no_namesakes_label),
        cmocka_unit_test(test_leaves_past_those_that_are_remembered_still_add_up),
        cmocka_unit_test(test_lines_are_joined_and_sums_may_pass_an_int64),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
