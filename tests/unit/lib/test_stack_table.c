#include "lib/profile/table_tail.h"
#include "tests/unit/support/folded_profile.h"
#include "tests/unit/support/test.h"

static bool append(StackTable *table, GBytes *tail, GError **error)
{
    return table_tail_append(table, g_bytes_get_data(tail, NULL), g_bytes_get_size(tail), error);
}

static void test_text_that_is_not_utf8_is_repaired_once(void **state)
{
    g_autoptr(StackTable) table = stack_table_new();
    StringId id = stack_table_add_bytes(table, "a\xff\0", 3);
    assert_string_equal(stack_table_string(table, id), "a\uFFFD\uFFFD");
    assert_int_equal(stack_table_add_bytes(table, "a\xff\0", 3), id);
}

static void test_a_call_of_the_empty_frame_is_not_the_root(void **state)
{
    g_autoptr(StackTable) table = stack_table_new();
    assert_int_equal(stack_table_push(table, STACK_ROOT, 0), 1);
}

static void test_a_table_sent_in_tails_keeps_its_ids(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(Profile) sender = profile_new(PROFILE_TYPE_CPU, NULL);
    g_autoptr(Profile) receiver = profile_new(PROFILE_TYPE_CPU, NULL);
    for (int round = 0; round < 20; round++) {
        TableSize before = stack_table_size(sender->table);
        g_autoptr(Profile) more = profile_random(random);
        profile_merge(sender, more);
        g_autoptr(GBytes) tail =
            table_tail_encode(sender->table, before, stack_table_size(sender->table));
        assert_true(append(receiver->table, tail, NULL));
    }
    g_array_append_vals(receiver->samples, sender->samples->data, sender->samples->len);
    g_autofree char *expected = profile_to_folded(sender);
    assert_folded_equal(receiver, expected);

    /* What was received is found again, not added again. */
    profile_merge(receiver, sender);
    assert_int_equal(stack_table_size(receiver->table).stacks,
                     stack_table_size(sender->table).stacks);
}

static void test_a_tail_out_of_order_or_with_a_missing_entry_is_refused(void **state)
{
    g_autoptr(Profile) profile = profile_from_folded("a;b 1\n");
    TableSize size = stack_table_size(profile->table), no_frames = size;
    no_frames.frames = 1;
    g_autoptr(GBytes) whole = table_tail_encode(profile->table, EMPTY_TABLE_SIZE, size);
    g_autoptr(GBytes) partial = table_tail_encode(profile->table, EMPTY_TABLE_SIZE, no_frames);

    g_autoptr(StackTable) table = stack_table_new();
    g_autoptr(GError) missing = NULL, repeated = NULL;
    assert_false(append(table, partial, &missing));
    assert_error_contains(missing, "missing entry");
    assert_true(append(table, whole, NULL));
    assert_false(append(table, whole, &repeated));
    assert_error_contains(repeated, "do not start where");
}

static void test_a_sum_that_would_overflow_moves_to_a_coarser_unit(void **state)
{
    g_autoptr(Profile) profile = profile_new(PROFILE_TYPE_CPU, NULL);
    for (int i = 0; i < 3; i++)
        profile_add(profile, STACK_ROOT, NO_LABELS, INT64_C(4000000000000000000));
    profile_fit(profile);
    assert_string_equal(profile->type.unit, "microseconds");
    assert_int_equal(profile_total(profile), INT64_C(12000000000000000));
    assert_int_equal(profile->warnings->len, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_text_that_is_not_utf8_is_repaired_once),
        cmocka_unit_test(test_a_call_of_the_empty_frame_is_not_the_root),
        cmocka_unit_test(test_a_table_sent_in_tails_keeps_its_ids),
        cmocka_unit_test(test_a_tail_out_of_order_or_with_a_missing_entry_is_refused),
        cmocka_unit_test(test_a_sum_that_would_overflow_moves_to_a_coarser_unit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
