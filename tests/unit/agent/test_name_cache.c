#include "agent/symbols/name_cache.h"
#include "tests/unit/support/test.h"

#define GENERATION_BYTES ((size_t)256 << 10)

static void add(NameCache *cache, CodePlace place, const char *function, const char *inlined)
{
    StackTable *table = name_cache_table(cache);
    FrameId outer = stack_table_add_named_frame(table, function, FRAME_NATIVE);
    FrameId inner = stack_table_add_named_frame(table, inlined, FRAME_INLINED);
    name_cache_add(cache, place,
                   stack_table_push(table, stack_table_push(table, STACK_ROOT, outer), inner));
}

static const char *leaf_name(const StackTable *table, StackId stack)
{
    Frame frame = stack_table_frames(table)[stack_table_stacks(table)[stack].frame];
    return stack_table_string(table, stack_table_functions(table)[frame.function].name);
}

static void check_push(NameCache *cache, CodePlace place, const char *function, const char *inlined)
{
    g_autoptr(StackTable) table = stack_table_new();
    FrameId root = stack_table_add_named_frame(table, "main", FRAME_NATIVE);
    StackId caller = stack_table_push(table, STACK_ROOT, root);
    StackId stack = name_cache_push(cache, name_cache_find(cache, place), table, caller);

    const StackNode *nodes = stack_table_stacks(table);
    assert_string_equal(leaf_name(table, stack), inlined);
    assert_string_equal(leaf_name(table, nodes[stack].caller), function);
    assert_int_equal(nodes[nodes[stack].caller].caller, caller);
}

static void test_frames_go_into_one_table_after_another(void **state)
{
    g_autoptr(NameCache) cache = name_cache_new(GENERATION_BYTES);
    add(cache, (CodePlace){1, 16}, "parse", "next_token");
    add(cache, (CodePlace){2, 16}, "render", "escape");
    check_push(cache, (CodePlace){1, 16}, "parse", "next_token");
    check_push(cache, (CodePlace){2, 16}, "render", "escape");
    assert_int_equal(name_cache_find(cache, (CodePlace){1, 17}), STACK_ROOT);
}

static void test_memory_is_bounded_and_what_is_in_use_stays(void **state)
{
    g_autoptr(NameCache) cache = name_cache_new(GENERATION_BYTES);
    const CodePlace hot = {1, 0}, cold = {1, 1};
    add(cache, hot, "hot", "loop");
    add(cache, cold, "cold", "once");
    for (uint64_t offset = 0; offset < 50000; offset++) {
        g_autofree char *name = g_strdup_printf("function_%d", (int)offset);
        add(cache, (CodePlace){2, offset}, name, "helper");
        if (offset % 100)
            continue;
        name_cache_trim(cache);
        check_push(cache, hot, "hot", "loop");
        assert_in_range(name_cache_bytes(cache), 1, 3 * GENERATION_BYTES);
    }
    assert_int_equal(name_cache_find(cache, cold), STACK_ROOT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_frames_go_into_one_table_after_another),
        cmocka_unit_test(test_memory_is_bounded_and_what_is_in_use_stays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
