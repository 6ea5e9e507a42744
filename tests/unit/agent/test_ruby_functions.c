#include <stdio.h>

#include "agent/runtimes/ruby/ruby_functions.h"
#include "bpf/ruby.h"
#include "tests/unit/support/test.h"

enum {
    QUIET = 1,
    NOISY,
};

static void add(RubyFunctions *functions, uint32_t target, uint64_t id, const char *label)
{
    struct ruby_function_record record = {{.target = target}, id};
    int size = snprintf((char *)record.text, RUBY_TEXT_BYTES, "Cart%c%s%c%0500d", 0, label, 0, 0);
    ruby_functions_add(functions, &record, offsetof(struct ruby_function_record, text) + size + 1);
}

static void assert_name(RubyFunctions *functions, uint64_t id, const char *name)
{
    g_autoptr(StackTable) table = stack_table_new();
    StackId stack = ruby_functions_push(functions, id << RUBY_LINE_BITS, table, STACK_ROOT);
    const Frame *frame = &stack_table_frames(table)[stack_table_stacks(table)[stack].frame];
    assert_string_equal(
        stack_table_string(table, stack_table_functions(table)[frame->function].name), name);
}

static void test_a_target_that_makes_many_functions_costs_no_other_its_names(void **state)
{
    RubyFunctions *functions = ruby_functions_new();
    add(functions, QUIET, 10, "block (2 levels) in total");
    unsigned trims = 0;
    for (uint64_t id = 100; id < 50000; id++) {
        add(functions, NOISY, id, "made");
        trims += ruby_functions_trim(functions, G_TIME_SPAN_SECOND);
    }
    add(functions, QUIET, 11, "open");
    assert_int_equal(trims, 1);
    assert_name(functions, 10, "block (2 levels) in Cart#total");
    assert_name(functions, 11, "Cart#open");
    assert_name(functions, 49999, "[unknown Ruby method]");

    assert_true(ruby_functions_trim(functions, G_TIME_SPAN_MINUTE));
    add(functions, NOISY, 49999, "made");
    assert_name(functions, 49999, "Cart#made");
    ruby_functions_free(functions);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_target_that_makes_many_functions_costs_no_other_its_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
