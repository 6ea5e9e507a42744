#include "collector/store/id_list.h"
#include "collector/store/tail_map.h"
#include "lib/base/proto.h"
#include "lib/net/history.h"
#include "lib/profile/stack_map.h"
#include "lib/profile/table_tail.h"
#include "tests/unit/support/test.h"

static void test_a_list_gives_back_ids_of_every_width(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    static uint32_t ids[33 * ID_LIST_BLOCK + 5];
    IdList list = {0};
    for (uint32_t i = 0; i < G_N_ELEMENTS(ids); i++) {
        ids[i] = ~(uint32_t)((uint64_t)g_rand_int(random) >> i / ID_LIST_BLOCK);
        id_list_append(&list, ids[i]);
    }
    for (uint32_t i = 0; i < G_N_ELEMENTS(ids); i++)
        assert_int_equal(id_list_get(&list, i), ids[i]);
    id_list_clear(&list);
}

static void grow(StackTable *table, GRand *random)
{
    for (int stacks = g_rand_int_range(random, 0, 8); stacks > 0; stacks--) {
        StackId stack = g_rand_int(random) % stack_table_size(table).stacks;
        for (int calls = g_rand_int_range(random, 1, 50); calls > 0; calls--) {
            g_autofree char *name = g_strdup_printf("f%d", g_rand_int_range(random, 0, 700));
            g_autofree char *mangled = g_strdup_printf("_Z%d", g_rand_int_range(random, 0, 3));
            Function function = {stack_table_add_string(table, name),
                                 calls % 2 ? stack_table_add_string(table, mangled) : 0};
            Frame frame = {stack_table_add_function(table, function), calls % 3};
            stack = stack_table_push(table, stack, stack_table_add_frame(table, frame));
        }
    }
}

static void test_both_kinds_of_map_agree_with_translating_the_table(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    g_autoptr(StackTable) theirs = stack_table_new();
    g_autoptr(StackTable) ours = stack_table_new();
    g_autoptr(TailMap) packed = tail_map_new_packed(ours);
    g_autoptr(TailMap) plain = tail_map_new(ours);
    for (int tails = 0; tails < 200; tails++) {
        TableSize before = stack_table_size(theirs);
        grow(theirs, random);
        grow(ours, random);
        g_autoptr(GBytes) tail = table_tail_encode(theirs, before, stack_table_size(theirs));
        const void *bytes = g_bytes_get_data(tail, NULL);
        assert_true(tail_map_append(packed, bytes, g_bytes_get_size(tail), NULL));
        assert_true(tail_map_append(plain, bytes, g_bytes_get_size(tail), NULL));
    }

    g_autoptr(StackMap) map = stack_map_new(theirs, ours);
    StackId count = stack_table_size(theirs).stacks, found;
    for (StackId stack = 0; stack < count; stack++) {
        assert_true(tail_map_stack(packed, stack, &found));
        assert_int_equal(found, stack_map_stack(map, stack));
        assert_int_equal(found, tail_map_stacks(plain).ids[stack]);
    }
    assert_false(tail_map_stack(packed, count, &found));
    assert_in_range(tail_map_bytes(packed), 0, tail_map_bytes(plain) / 2);
}

/* The same stacks as `table` has, and in part others, made in another order. */
static StackTable *shuffled(StackTable *table, GRand *random)
{
    StackTable *other = stack_table_new();
    g_autoptr(StackMap) map = stack_map_new(table, other);
    StackId count = stack_table_size(table).stacks;
    for (StackId i = 0; i < count; i++) {
        stack_map_stack(map, g_rand_int(random) % count);
        if (i % 500 == 0)
            grow(other, random);
    }
    return other;
}

static void test_a_finder_changes_no_id(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    g_autoptr(StackTable) source = stack_table_new();
    g_autoptr(StackTable) with = stack_table_new();
    g_autoptr(StackTable) without = stack_table_new();
    StackFinder *finder = stack_finder_new(with);
    for (int hour = 0; hour < 6; hour++) {
        for (int i = 0; i < 30; i++)
            grow(source, random);
        g_autoptr(StackTable) theirs = shuffled(source, random);
        g_autoptr(TailMap) found = tail_map_new(with);
        g_autoptr(TailMap) pushed = tail_map_new(without);
        const TableSize whole = stack_table_size(theirs);
        for (TableSize from = EMPTY_TABLE_SIZE, to = whole; from.stacks < whole.stacks; from = to) {
            to.stacks = from.stacks + g_rand_int_range(random, 1, 3000);
            to.stacks = MIN(to.stacks, whole.stacks);
            g_autoptr(GBytes) tail = table_tail_encode(theirs, from, to);
            const void *bytes = g_bytes_get_data(tail, NULL);
            assert_true(tail_map_append_with(found, finder, bytes, g_bytes_get_size(tail), NULL));
            assert_true(tail_map_append(pushed, bytes, g_bytes_get_size(tail), NULL));
        }
        assert_int_equal(tail_map_stacks(found).count, whole.stacks);
        assert_memory_equal(tail_map_stacks(found).ids, tail_map_stacks(pushed).ids,
                            whole.stacks * sizeof(StackId));
    }
    stack_finder_free(finder);
}

static void test_a_finder_finds_every_stack_that_its_table_has(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    g_autoptr(StackTable) table = stack_table_new();
    for (int i = 0; i < 100; i++)
        grow(table, random);
    const StackId count = stack_table_size(table).stacks;
    g_autofree uint32_t *distances = g_new0(uint32_t, count);
    g_autofree FrameId *frames = g_new0(FrameId, count);
    g_autofree StackId *ids = g_new0(StackId, count);
    for (StackId id = 1; id < count; id++) {
        distances[id] = id - stack_table_stacks(table)[id].caller;
        frames[id] = stack_table_stacks(table)[id].frame;
    }
    frames[count - 1] = stack_table_size(table).frames;

    StackFinder *finder = stack_finder_new(table);
    stack_finder_find(finder, distances + 1, frames + 1, count - 1, ids + 1);
    stack_finder_free(finder);
    for (StackId id = 1; id < count; id++)
        assert_int_equal(ids[id], id == count - 1 ? STACK_NOT_FOUND : id);
}

static void test_a_tail_that_points_outside_its_table_is_refused_with_a_finder_too(void **state)
{
    g_autoptr(StackTable) table = stack_table_new();
    stack_table_push(table, STACK_ROOT, stack_table_add_named_frame(table, "f", FRAME_NATIVE));
    StackFinder *finder = stack_finder_new(table);
    struct {
        uint32_t distance, frame;
        bool valid;
    } cases[] = {{1, 0, true}, {0, 0}, {2, 0}, {1, 1}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        Kiln__TableTail tail = KILN__TABLE_TAIL__INIT;
        tail.start = (uint32_t[]){1, 1, 1, 1, 1};
        tail.n_start = 5;
        tail.stack_caller_distance = &cases[i].distance;
        tail.stack_frame = &cases[i].frame;
        tail.n_stack_caller_distance = tail.n_stack_frame = 1;
        g_autoptr(GBytes) bytes = proto_pack(&tail);
        g_autoptr(TailMap) map = tail_map_new(table);
        assert_int_equal(tail_map_append_with(map, finder, g_bytes_get_data(bytes, NULL),
                                              g_bytes_get_size(bytes), NULL),
                         cases[i].valid);
    }
    stack_finder_free(finder);
}

static void test_a_message_that_expands_past_the_limit_is_refused(void **state)
{
    g_autoptr(History) sender = history_new();
    g_autoptr(History) receiver = history_new();
    g_autoptr(GArray) breaks = g_array_new(FALSE, FALSE, sizeof(size_t));
    for (size_t extra = 0; extra < 2; extra++) {
        size_t length = (1 << 20) + extra;
        g_autoptr(GBytes) message = g_bytes_new_take(g_malloc0(length), length);
        g_autoptr(GBytes) frame = history_compress(sender, message, breaks);
        g_autoptr(GError) error = NULL;
        g_autoptr(GBytes) back = history_expand(receiver, g_bytes_get_data(frame, NULL),
                                                g_bytes_get_size(frame), 1 << 20, &error);
        if (extra)
            assert_error_contains(error, "past the limit of 1 MiB once expanded");
        else
            assert_true(g_bytes_equal(back, message));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_list_gives_back_ids_of_every_width),
        cmocka_unit_test(test_both_kinds_of_map_agree_with_translating_the_table),
        cmocka_unit_test(test_a_finder_changes_no_id),
        cmocka_unit_test(test_a_finder_finds_every_stack_that_its_table_has),
        cmocka_unit_test(test_a_tail_that_points_outside_its_table_is_refused_with_a_finder_too),
        cmocka_unit_test(test_a_message_that_expands_past_the_limit_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
