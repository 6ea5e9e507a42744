#include "agent/sampler/sample_queue.h"
#include "tests/unit/support/test.h"

#define MAPPINGS 1024
#define SPACES_THAT_FIT (MAX_QUEUED_SPACE_BYTES * 3 / 4 / (MAPPINGS * sizeof(Mapping)))

static void add_samples(SampleQueue *queue, const char *maps, unsigned spaces, unsigned each)
{
    uint64_t serials = 0;
    for (unsigned i = 0; i < spaces; i++) {
        g_autoptr(AddressSpace) space = address_space_parse(maps, NULL, &serials);
        for (unsigned n = 0; n < each; n++)
            sample_queue_add(queue, (struct sample_record[2]){0}, space, NULL, 0);
    }
}

static void test_a_process_that_keeps_remapping_loses_only_its_own_samples(void **state)
{
    g_autoptr(GString) large = g_string_new(NULL);
    for (unsigned i = 1; i <= MAPPINGS; i++)
        g_string_append_printf(large, "%x0000-%x1000 r-xp 0 00:00 0 \n", i, i);
    g_autoptr(StackTable) table = stack_table_new();
    g_autoptr(GArray) samples = g_array_new(false, false, sizeof(TargetSample));
    SampleQueue *queue = sample_queue_new(stack_namer_new(NULL, NULL, NULL));

    add_samples(queue, large->str, SPACES_THAT_FIT + 3, 2);
    add_samples(queue, "1000-2000 r-xp 0 00:00 0 \n", 5, 1);
    assert_int_equal(sample_queue_stats(queue).dropped, 6);

    sample_queue_begin(queue, table);
    sample_queue_take(queue, 1, 0, samples);
    assert_int_equal(samples->len, 2 * SPACES_THAT_FIT + 5);
    add_samples(queue, large->str, 1, 1);
    assert_int_equal(sample_queue_stats(queue).dropped, 6);
    sample_queue_free(queue);
}

static void test_a_target_that_floods_the_queue_loses_only_its_own_samples(void **state)
{
    uint64_t serials = 0;
    g_autoptr(AddressSpace) space = address_space_new(&serials);
    SampleQueue *queue = sample_queue_new(stack_namer_new(NULL, NULL, NULL));
    struct {
        struct sample_record record;
        __u64 words[MAX_USER_FRAMES];
    } deep = {{.header.target = 1, .word_count = MAX_USER_FRAMES}};
    while (!sample_queue_stats(queue).dropped)
        sample_queue_add(queue, &deep.record, space, NULL, 0);
    deep.record.header.target = 2;
    for (int i = 0; i < 500; i++)
        sample_queue_add(queue, &deep.record, space, NULL, 0);
    assert_int_equal(sample_queue_stats(queue).dropped, 1);
    sample_queue_free(queue);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_process_that_keeps_remapping_loses_only_its_own_samples),
        cmocka_unit_test(test_a_target_that_floods_the_queue_loses_only_its_own_samples),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
