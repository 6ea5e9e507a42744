#include "lib/profile/heaviest_tree.h"
#include "lib/profile/view_json.h"
#include "tests/unit/support/test.h"

/* Frames share names, files and lines, so that many stacks are one node and some are namesakes. */
static FrameId random_frame(GRand *random, StackTable *table)
{
    static const char *const FILES[] = {"", "one.c", "lib/two.c", "two.h"};
    char name[] = {(char)g_rand_int_range(random, 'a', 'e'), '\0'};
    Function function = {.name = stack_table_add_string(table, name),
                         .file = stack_table_add_string(table, FILES[g_rand_int(random) % 4])};
    Frame frame = {g_rand_int(random) % 9 ? stack_table_add_function(table, function) : 0,
                   g_rand_int(random) % 3, g_rand_int(random) % 3};
    return stack_table_add_frame(table, frame);
}

/* With ties, zeros, stacks that come again and stacks that have no sample. */
static Profile *random_profile(GRand *random, int least, unsigned most_bits)
{
    Profile *profile = profile_new(PROFILE_TYPE_CPU, NULL);
    for (int i = 0; i < 300; i++) {
        StackId stack = g_rand_int(random) % stack_table_size(profile->table).stacks;
        for (int depth = g_rand_int_range(random, 0, 3); depth > 0; depth--)
            stack = stack_table_push(profile->table, stack, random_frame(random, profile->table));
        int64_t scale = INT64_C(1) << g_rand_int(random) % most_bits;
        Sample sample = {stack, NO_LABELS, g_rand_int_range(random, least, 3) * scale};
        g_array_append_val(profile->samples, sample);
    }
    return profile;
}

static char *describe(const Profile *profile, TreeOptions options)
{
    g_autoptr(CallTree) tree = call_tree_new(profile, &options);
    g_autoptr(json_t) view = tree_json(profile, tree);
    return json_to_text(view);
}

static void test_it_is_cut_as_the_whole_tree_is(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(16);
    for (int round = 0; round < 300; round++) {
        g_autoptr(Profile) profile = random_profile(random, round % 2 ? -2 : 0, 1 + round % 53);
        TreeOptions options = {.by = round / 2 % 2,
                               .order = round / 4 % 2,
                               .max_nodes = g_rand_int_range(random, 1, round % 3 ? 30 : 300)};
        g_autofree char *grown = describe(profile, options);
        options.focus = 1; /* no node's, but it is looked for in the whole tree */
        g_autofree char *whole = describe(profile, options);
        assert_string_equal(grown, whole);
    }
}

static void test_a_long_tail_gets_no_nodes(void **state)
{
    g_autoptr(Profile) profile = profile_new(PROFILE_TYPE_CPU, NULL);
    for (int i = 0; i < 1000; i++) {
        g_autofree char *name = g_strdup_printf("f%d", i);
        FrameId frame = stack_table_add_named_frame(profile->table, name, FRAME_NATIVE);
        profile_add(profile, stack_table_push(profile->table, STACK_ROOT, frame), NO_LABELS,
                    i < 10 ? 100 : 1);
    }
    g_auto(SummedTree) tree = heaviest_tree_build(profile, &(TreeOptions){.max_nodes = 5});
    assert_int_equal(tree.count, 11);
    assert_int_equal(tree.values[0][0].folded, 990);
    assert_int_equal(tree.values[0][0].total, 1990);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_it_is_cut_as_the_whole_tree_is),
        cmocka_unit_test(test_a_long_tail_gets_no_nodes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
