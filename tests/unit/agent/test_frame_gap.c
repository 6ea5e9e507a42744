#include "agent/sampler/frame_gap.h"
#include "tests/unit/support/test.h"

/* Of a stack with these frames above the JVM's own. */
static GapReason reason_for(const char *const *names)
{
    g_autoptr(StackTable) table = stack_table_new();
    RuntimeProcess jvm = {.language = "Java"};
    RuntimeSet runtimes = {.by_kind[RUNTIME_HOTSPOT] = &jvm};
    FrameTraits traits = {.runtime = RUNTIME_HOTSPOT};
    StackId stack = STACK_ROOT;
    for (; *names; names++) {
        FrameId frame = stack_table_add_named_frame(table, *names, FRAME_JVM);
        stack = stack_table_push(table, stack, frame);
        frame_traits_add_runtimes(&traits, table, stack);
    }
    return frame_gap_of(traits, &runtimes, 0, table, stack).reason;
}

static void test_only_a_method_with_a_name_is_an_application_frame(void **state)
{
    const char *unknown = "[unknown Java method]";
    assert_int_equal(reason_for((const char *[]){"Shop.main", unknown, NULL}), GAP_NONE);
    assert_int_equal(reason_for((const char *[]){unknown, unknown, NULL}), GAP_UNREAD_RUNTIME);
    assert_int_equal(reason_for((const char *[]){"[vtable chunks]", NULL}), GAP_RUNTIME_ITSELF);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_only_a_method_with_a_name_is_an_application_frame),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
