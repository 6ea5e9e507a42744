#include <inttypes.h>

#include "lib/profile/filter.h"
#include "lib/profile/function_cut.h"
#include "lib/profile/reversed_tree.h"
#include "lib/profile/view_json.h"
#include "tests/unit/support/folded_profile.h"
#include "tests/unit/support/test.h"

#define PROGRAM "main;parse;read 5\nmain;parse 1\nmain;draw;read 3\nmain;draw;draw;fill 2\nidle 4\n"

/* "depth name self+folded/total" for each node. */
static char *describe(const Profile *profile, TreeOptions options)
{
    g_autoptr(CallTree) tree = call_tree_new(profile, &options);
    GString *out = g_string_new(NULL);
    for (uint32_t id = 0; id < tree->count; id++)
        g_string_append_printf(out, "%s%u %s %" PRId64 "+%" PRId64 "/%" PRId64, id ? ", " : "",
                               tree->nodes[id].depth, tree->sites[tree->nodes[id].site].name,
                               tree->values[id].self, tree->values[id].folded,
                               tree->values[id].total);
    return g_string_free(out, FALSE);
}

static void check_tree(TreeOptions options, const char *expected)
{
    g_autoptr(Profile) profile = profile_from_folded(PROGRAM);
    g_autofree char *text = describe(profile, options);
    assert_string_equal(text, expected);
}

static void test_a_node_limit_keeps_the_heaviest_and_exact_totals(void **state)
{
    check_tree((TreeOptions){.max_nodes = 3}, "0 total 0+4/15, 1 main 0+5/11, 2 parse 1+5/6");
}

static void test_focus_spends_the_limit_below_one_node(void **state)
{
    /* FNV-1a of "main\ndraw\n" */
    check_tree((TreeOptions){.max_nodes = 2, .focus = UINT64_C(0x99f61ba98bd177ee)},
               "0 total 0+4/15, 1 main 0+6/11, 2 draw 0+2/5, 3 read 3+0/3");
}

static void test_the_inverted_tree_starts_where_time_is_spent(void **state)
{
    check_tree((TreeOptions){.shape = TREE_INVERTED, .order = ORDER_BY_TOTAL, .max_nodes = 5},
               "0 total 0+3/15, 1 read 0+3/8, 2 parse 0+0/5, 3 main 5+0/5, 1 idle 4+0/4");
}

/* The profile with each stack's frames in the opposite order. */
static Profile *turned_over(const Profile *profile)
{
    Profile *turned = profile_new_like(profile, profile->table);
    for (unsigned i = 0; i < profile->samples->len; i++) {
        Sample sample = profile_samples(profile)[i];
        StackId stack = STACK_ROOT;
        for (StackId id = sample.stack; id != STACK_ROOT;) {
            StackNode node = stack_table_stacks(profile->table)[id];
            stack = stack_table_push(profile->table, stack, node.frame);
            id = node.caller;
        }
        profile_add(turned, stack, sample.labels, sample.value);
    }
    return turned;
}

static uint64_t random_key(const Profile *profile, GRand *random)
{
    g_autoptr(CallTree) tree = call_tree_new(profile, &(TreeOptions){0});
    g_autofree uint64_t *keys = g_new(uint64_t, tree->count);
    keys[0] = ROOT_KEY;
    for (uint32_t id = 1; id < tree->count; id++)
        keys[id] =
            path_key_extend(keys[tree->nodes[id].parent], &tree->sites[tree->nodes[id].site]);
    return keys[g_rand_int_range(random, 0, (int)tree->count)];
}

static void test_inverting_is_turning_each_stack_over_at_any_limit_and_focus(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    for (int round = 0; round < 200; round++) {
        g_autoptr(Profile) profile = profile_random(random), turned = turned_over(profile);
        TreeOptions options = {.max_nodes = round % 25,
                               .focus = round % 2 ? random_key(turned, random) : 0};
        g_autofree char *expected = describe(turned, options);
        options.shape = TREE_INVERTED;
        g_autofree char *inverted = describe(profile, options);
        assert_string_equal(inverted, expected);
    }
}

static void test_inverting_deep_stacks_makes_no_node_for_each_frame(void **state)
{
    g_autoptr(GString) text = g_string_new(NULL), calls = g_string_new(NULL);
    for (int leaf = 0; leaf < 500; leaf++)
        g_string_append_printf(text, "%sleaf%d 1\n", g_string_append(calls, "f;")->str, leaf);
    g_autoptr(Profile) profile = profile_from_folded(text->str);
    g_auto(SummedTree) tree = summed_tree_build((const Profile *[]){profile}, 1, &(TreeOptions){0});
    summed_tree_reverse(&tree, &(TreeOptions){.shape = TREE_INVERTED, .max_nodes = 100});
    assert_in_range(tree.count, 501, 600); /* of 125,751 */
}

static void test_callers_and_callees_add_up_to_the_functions_total(void **state)
{
    check_tree((TreeOptions){.shape = TREE_CALLEES, .function = "draw"},
               "0 total 0+0/5, 1 draw 0+0/5, 2 draw 0+0/2, 3 fill 2+0/2, 2 read 3+0/3");
    check_tree(
        (TreeOptions){.shape = TREE_CALLERS, .function = "read"},
        "0 total 0+0/8, 1 read 0+0/8, 2 draw 0+0/3, 3 main 3+0/3, 2 parse 0+0/5, 3 main 5+0/5");
}

static void test_top_counts_a_recursive_stack_once(void **state)
{
    g_autoptr(Profile) profile = profile_from_folded("a;b;a;b 3\na;b;a 2\nb 1\n");
    g_autoptr(Top) top = top_new(profile, BY_FUNCTION);
    g_autoptr(json_t) view = top_json(profile, top, 0);
    g_autofree char *text = json_to_text(json_at(view, "functions"));
    assert_string_equal(text, "[{\"name\":\"b\",\"kind\":\"native\",\"self\":4,\"total\":6},"
                              "{\"name\":\"a\",\"kind\":\"native\",\"self\":2,\"total\":5}]");
}

static void test_a_trimmed_tree_does_not_depend_on_the_order_of_merging(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int round = 0; round < 100; round++) {
        g_autoptr(Profile) a = profile_random(random), b = profile_random(random);
        g_autoptr(Profile) ab = profile_new_like(a, NULL), ba = profile_new_like(a, NULL);
        profile_merge(ab, a);
        profile_merge(ab, b);
        profile_merge(ba, b);
        profile_merge(ba, a);

        TreeOptions options = {.shape = round % 4,
                               .function = "c",
                               .order = round / 4 % 2,
                               .max_nodes = g_rand_int_range(random, 0, 150)};
        g_autofree char *one = describe(ab, options), *other = describe(ba, options);
        assert_string_equal(one, other);

        g_autoptr(CallTree) tree = call_tree_new(ab, &options);
        int64_t sum = 0;
        for (uint32_t id = 0; id < tree->count; id++)
            sum += tree->values[id].self + tree->values[id].folded;
        assert_int_equal(sum, tree->values[0].total);
        if (options.shape <= TREE_INVERTED)
            assert_int_equal(sum, profile_total(a) + profile_total(b));
    }
}

static void check_filter(ProfileFilter filter, const char *expected)
{
    g_autoptr(Profile) profile = profile_from_folded(PROGRAM);
    g_autoptr(Profile) filtered = profile_filter(profile, &filter, NULL);
    assert_folded_equal(filtered, expected);
}

static void test_filters_keep_what_they_name(void **state)
{
    char *draw[] = {"dra", NULL}, *both[] = {"draw", "read", NULL};
    check_filter((ProfileFilter){.show = both}, "main;draw;read 3\n");
    check_filter((ProfileFilter){.hide = both}, "idle 4\nmain;parse 1\n");
    check_filter((ProfileFilter){.show_from = draw}, "draw;draw;fill 2\ndraw;read 3\n");
    check_filter((ProfileFilter){.hide_frames = both},
                 "idle 4\nmain 3\nmain;fill 2\nmain;parse 6\n");
}

static void test_an_anchored_pattern_is_one_function(void **state)
{
    char *part[] = {"^dra$", "^", "^$", NULL}, *whole[] = {"^draw$", NULL};
    check_filter((ProfileFilter){.show_from = part}, "");
    check_filter((ProfileFilter){.show = whole}, "main;draw;draw;fill 2\nmain;draw;read 3\n");
}

static void test_a_cut_is_at_the_outermost_call(void **state)
{
    g_autoptr(Profile) profile = profile_from_folded(PROGRAM);
    g_autoptr(Profile) callees = profile_cut(profile, TREE_CALLEES, "draw", NULL);
    g_autoptr(Profile) callers = profile_cut(profile, TREE_CALLERS, "draw", NULL);
    g_autoptr(Profile) none = profile_cut(profile, TREE_CALLERS, "dra", NULL);
    assert_folded_equal(callees, "draw;draw;fill 2\ndraw;read 3\n");
    assert_folded_equal(callers, "main;draw 5\n");
    assert_folded_equal(none, "");
}

static Profile *ran_for(const char *folded, int64_t pod_seconds)
{
    Profile *profile = profile_from_folded(folded);
    profile_set_type(profile, (ProfileType){"cpu", "seconds"});
    profile->pod_time = pod_seconds * NS_PER_SECOND;
    return profile;
}

static void test_one_canary_against_nine_pods_shows_only_its_real_change(void **state)
{
    g_autoptr(Profile) fleet = ran_for("main;same 450\nmain;slower 90\n", 900);
    g_autoptr(Profile) canary = ran_for("main;same 50\nmain;slower 30\n", 100);
    g_autoptr(Diff) diff = diff_new(fleet, canary, NORMALIZE_POD, BY_FUNCTION, NULL);
    assert_string_equal(diff->unit, "cores");
    assert_string_equal(diff->rows[0].site->name, "slower");
    assert_float_equal(diff->rows[0].base_self, 0.1, 1e-6);
    assert_float_equal(diff->rows[0].self, 0.3, 1e-6);
    assert_float_equal(diff->rows[1].self - diff->rows[1].base_self, 0, 1e-6);
    assert_float_equal(diff->rows[2].self - diff->rows[2].base_self, 0, 1e-6);

    g_autoptr(Diff) totals = diff_new(fleet, canary, NORMALIZE_TOTAL, BY_FUNCTION, NULL);
    assert_string_equal(totals->rows[0].site->name, "same");
}

static void test_a_diff_by_pod_says_when_it_lacks_run_times(void **state)
{
    g_autoptr(Profile) base = ran_for("a 1\n", 0), profile = ran_for("a 2\n", 10);
    g_autoptr(Diff) diff = diff_new(base, profile, NORMALIZE_POD, BY_FUNCTION, NULL);
    assert_int_equal(diff->normalize, NORMALIZE_TOTAL);
    assert_contains(diff->warnings->pdata[0], "comparing totals");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_node_limit_keeps_the_heaviest_and_exact_totals),
        cmocka_unit_test(test_focus_spends_the_limit_below_one_node),
        cmocka_unit_test(test_the_inverted_tree_starts_where_time_is_spent),
        cmocka_unit_test(test_inverting_is_turning_each_stack_over_at_any_limit_and_focus),
        cmocka_unit_test(test_inverting_deep_stacks_makes_no_node_for_each_frame),
        cmocka_unit_test(test_callers_and_callees_add_up_to_the_functions_total),
        cmocka_unit_test(test_top_counts_a_recursive_stack_once),
        cmocka_unit_test(test_a_trimmed_tree_does_not_depend_on_the_order_of_merging),
        cmocka_unit_test(test_filters_keep_what_they_name),
        cmocka_unit_test(test_an_anchored_pattern_is_one_function),
        cmocka_unit_test(test_a_cut_is_at_the_outermost_call),
        cmocka_unit_test(test_one_canary_against_nine_pods_shows_only_its_real_change),
        cmocka_unit_test(test_a_diff_by_pod_says_when_it_lacks_run_times),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
