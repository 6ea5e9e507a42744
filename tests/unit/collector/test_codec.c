/* The bytes of a stored row. */
#include "collector/store/embedded/codec.h"
#include "collector/store/embedded/row_adder.h"
#include "lib/profile/table_tail.h"
#include "tests/unit/support/test.h"

#define STACKS 20000

static void test_a_row_keeps_any_value_and_notices_any_changed_byte(void **state)
{
    static const int64_t values[] = {INT64_MIN, INT64_MAX, -1, 1, 20408163, -40816326, 1 << 30};
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    for (int round = 0; round < 300; round++) {
        g_autoptr(GArray) samples = samples_new();
        for (int i = 0; i <= round % 100; i++) {
            Sample sample = {g_rand_int(random) >> round % 32, g_rand_int_range(random, 0, 3),
                             values[g_rand_int_range(random, 0, G_N_ELEMENTS(values))]};
            g_array_append_val(samples, sample);
        }
        Sum total = samples_total(samples);
        samples_compact(samples);
        samples_encode(samples, bytes);

        g_autoptr(GArray) decoded = samples_new();
        assert_true(samples_decode(bytes->data, bytes->len, decoded));
        assert_true(samples_total(decoded) == total);
        assert_int_equal(decoded->len, samples->len);
        assert_memory_equal(decoded->data, samples->data, samples->len * sizeof(Sample));
        bytes->data[g_rand_int_range(random, 0, bytes->len)] ^= 1;
        assert_false(samples_decode(bytes->data, bytes->len, decoded));
    }
}

/* Their stacks are 1 to STACKS, and each is one higher in `ours`. They have no labels. */
static TailMap *shifted_map(StackTable *ours)
{
    stack_table_push(ours, STACK_ROOT, stack_table_add_named_frame(ours, "other", FRAME_NATIVE));
    g_autoptr(StackTable) theirs = stack_table_new();
    FrameId frame = stack_table_add_named_frame(theirs, "f", FRAME_NATIVE);
    for (StackId caller = STACK_ROOT; caller < STACKS; caller++)
        stack_table_push(theirs, caller, frame);
    g_autoptr(GBytes) tail = table_tail_encode(theirs, EMPTY_TABLE_SIZE, stack_table_size(theirs));
    TailMap *map = tail_map_new(ours);
    assert_true(tail_map_append(map, g_bytes_get_data(tail, NULL), g_bytes_get_size(tail), NULL));
    return map;
}

static bool add_up(const Sample *some, unsigned count, RowAdder *adder)
{
    g_autoptr(GArray) samples = g_array_append_vals(samples_new(), some, count);
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    samples_encode(samples, bytes);
    uint64_t added = 0;
    return row_adder_add(adder, bytes->data, bytes->len, &added) && added == count;
}

static void test_rows_add_up_exactly_on_each_side_of_each_varints_length(void **state)
{
    static const StackId steps[] = {1, 63, 64, 8191, 8192};
    static const int64_t values[] = {1,   2,   -1,   63,   64,        255,      256,
                                     -64, -65, 8191, 8192, INT64_MAX, INT64_MIN};
    g_autoptr(StackTable) table = stack_table_new();
    g_autoptr(TailMap) map = shifted_map(table);
    g_autofree Sum *sums = g_new0(Sum, STACKS + 2);
    g_autofree Sum *expected = g_new0(Sum, STACKS + 2);
    RowAdder *adder = row_adder_new(map, sums);
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++)
        for (size_t j = 0; j < G_N_ELEMENTS(values); j++) {
            const Sample row[] = {{steps[i], NO_LABELS, values[j]},
                                  {steps[i] + 1, NO_LABELS, 1},
                                  {steps[i] + 2, NO_LABELS, 3},
                                  {2 * steps[i] + 2, NO_LABELS, values[j]}};
            assert_true(add_up(row, G_N_ELEMENTS(row), adder));
            for (size_t k = 0; k < G_N_ELEMENTS(row); k++)
                expected[row[k].stack + 1] += row[k].value;
        }
    row_adder_finish(adder);
    assert_memory_equal(sums, expected, (STACKS + 2) * sizeof *sums);
}

static void test_random_rows_of_mixed_scales_add_up_exactly(void **state)
{
    static const int64_t scales[] = {20408163, 1, INT64_MAX / 300};
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    g_autoptr(StackTable) table = stack_table_new();
    g_autoptr(TailMap) map = shifted_map(table);
    g_autofree Sum *sums = g_new0(Sum, STACKS + 2);
    g_autofree Sum *expected = g_new0(Sum, STACKS + 2);
    for (size_t round = 0; round < 30; round++) {
        RowAdder *adder = row_adder_new(map, sums);
        for (int rows = g_rand_int_range(random, 0, 60); rows > 0; rows--) {
            int64_t scale = scales[(round + (g_rand_int(random) % 5 == 0)) % G_N_ELEMENTS(scales)];
            Sample row[20];
            unsigned count = g_rand_int(random) % G_N_ELEMENTS(row);
            for (unsigned i = 0; i < count; i++) {
                row[i] =
                    (Sample){i * i, NO_LABELS, (g_rand_int_range(random, -9, 300) ?: 1) * scale};
                expected[i ? i * i + 1 : STACK_ROOT] += row[i].value;
            }
            assert_true(add_up(row, count, adder));
        }
        row_adder_finish(adder);
        assert_memory_equal(sums, expected, (STACKS + 2) * sizeof *sums);
    }
}

static void test_a_row_with_an_id_that_its_table_lacks_is_damaged(void **state)
{
    g_autoptr(StackTable) table = stack_table_new();
    g_autoptr(TailMap) map = shifted_map(table);
    g_autofree Sum *sums = g_new0(Sum, STACKS + 2);
    RowAdder *adder = row_adder_new(map, sums);
    assert_true(add_up(&(Sample){STACKS, NO_LABELS, 1}, 1, adder));
    assert_false(add_up(&(Sample){STACKS + 1, NO_LABELS, 1}, 1, adder));
    assert_false(add_up(&(Sample){STACKS, NO_LABELS + 1, 1}, 1, adder));
    row_adder_finish(adder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_row_keeps_any_value_and_notices_any_changed_byte),
        cmocka_unit_test(test_rows_add_up_exactly_on_each_side_of_each_varints_length),
        cmocka_unit_test(test_random_rows_of_mixed_scales_add_up_exactly),
        cmocka_unit_test(test_a_row_with_an_id_that_its_table_lacks_is_damaged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
