#include "tests/unit/support/test.h"

#include "agent/runtimes/python/python_lines.h"

#define BYTES(...) ((Span){(uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__})})

static void test_3_9_has_the_starts_of_lines(void **state)
{
    PythonLines lines = {9, 10, BYTES(0, 1, 6, 127, 0, 73, 4, 0xff)};
    assert_int_equal(python_line(&lines, 2), 11);
    assert_int_equal(python_line(&lines, 3), 211);
    assert_int_equal(python_line(&lines, 500), 210);
    lines.cut = true;
    assert_int_equal(python_line(&lines, 500), 0);
}

static void test_3_10_has_ranges_with_or_without_a_line(void **state)
{
    PythonLines lines = {10, 10, BYTES(4, 1, 2, 0x80, 0, 127, 2, 3)};
    assert_int_equal(python_line(&lines, 1), 11);
    assert_int_equal(python_line(&lines, 2), 0);
    assert_int_equal(python_line(&lines, 3), 141);
    assert_int_equal(python_line(&lines, 4), 0);
}

static void test_3_11_has_entries_of_every_kind(void **state)
{
    PythonLines lines = {11, 10,
                         BYTES(0x81, 0x05,            /* short, two instructions */
                               0xe0, 0x04, 0x09,      /* two lines on */
                               0xf8,                  /* none */
                               0xe8, 0x48, 0x03,      /* no columns, 100 on */
                               0xf0, 0x07, 0, 1, 1)}; /* long, three back */
    const uint32_t expected[] = {10, 10, 12, 0, 112, 109, 0};
    for (uint32_t i = 0; i < G_N_ELEMENTS(expected); i++)
        assert_int_equal(python_line(&lines, i), expected[i]);
}

static void test_any_bytes_give_a_line_that_a_profile_can_hold(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 20000; round++) {
        size_t size = g_rand_int_range(random, 1, 40);
        g_autofree uint8_t *bytes = g_malloc(size);
        for (size_t i = 0; i < size; i++)
            bytes[i] = g_rand_int(random);
        PythonLines lines = {9 + round % 3, g_rand_int(random), {bytes, size}};
        assert_true(python_line(&lines, g_rand_int_range(random, 0, 200)) <= INT32_MAX);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_3_9_has_the_starts_of_lines),
        cmocka_unit_test(test_3_10_has_ranges_with_or_without_a_line),
        cmocka_unit_test(test_3_11_has_entries_of_every_kind),
        cmocka_unit_test(test_any_bytes_give_a_line_that_a_profile_can_hold),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
