#include "agent/runtimes/common/frame_cache.h"
#include "agent/runtimes/hotspot/debug_info.h"
#include "agent/runtimes/jit/perf_map.h"
#include "tests/unit/support/test.h"

static void feed(PerfMap *map, const char *text)
{
    perf_map_feed(map, text, strlen(text), 1 << 20);
}

static void test_a_line_counts_once_it_has_ended(void **state)
{
    g_autoptr(PerfMap) map = perf_map_new();
    feed(map, "100 10 na");
    assert_null(perf_map_find(map, 0x100));
    feed(map, "me with spaces \r\n");
    assert_string_equal(perf_map_find(map, 0x10f), "name with spaces");
    assert_null(perf_map_find(map, 0x110));
    assert_null(perf_map_find(map, 0xff));
}

static void test_new_code_replaces_all_that_it_overlaps(void **state)
{
    g_autoptr(PerfMap) map = perf_map_new();
    feed(map, "100 10 a\n110 10 b\n120 10 c\n0x108 0x10 d\n");
    assert_null(perf_map_find(map, 0x100));
    assert_string_equal(perf_map_find(map, 0x110), "d");
    assert_null(perf_map_find(map, 0x118));
    assert_string_equal(perf_map_find(map, 0x120), "c");
}

static void test_malformed_lines_name_nothing(void **state)
{
    g_autoptr(PerfMap) map = perf_map_new();
    feed(map, "\nx\n100\n100 10\n100 10 \n100 0 a\n100 -1 b\nffffffffffffffff 2 c\n10x 1 d\n");
    assert_int_equal(perf_map_bytes(map), 0);
}

static void test_a_full_map_drops_its_oldest_names(void **state)
{
    g_autoptr(PerfMap) map = perf_map_new();
    for (unsigned i = 1; i <= 2000; i++) {
        g_autofree char *line = g_strdup_printf("%x 1 %02000u\n", i, i);
        feed(map, line);
    }
    assert_true(perf_map_overflowed(map));
    assert_in_range(perf_map_bytes(map), 1 << 19, 1 << 20);
    assert_null(perf_map_find(map, 1));
    assert_int_equal(strlen(perf_map_find(map, 2000)), PERF_MAP_LINE_BYTES - strlen("7d0 1 "));
}

static void test_line_tables_decode_in_both_encodings(void **state)
{
    /* Bytecode 0 is line 100, 4 is 101, and 9 is 99. */
    const uint8_t old[] = {0xff, 0, 200, 0, 4 << 3 | 1, 0xff, 10, 3, 0};
    const uint8_t new[] = {0xff, 1, 201, 1, 4 << 3 | 1, 0xff, 11, 4, 0};
    const CompressedStream tables[] = {{old, sizeof old, false}, {new, sizeof new, true}};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        assert_int_equal(debug_info_line(tables[i], 3), 100);
        assert_int_equal(debug_info_line(tables[i], 4), 101);
        assert_int_equal(debug_info_line(tables[i], 50), 99);
    }
}

static void test_scopes_lead_outwards_and_a_loop_gives_none(void **state)
{
    Scope scopes[HOTSPOT_MAX_INLINE_DEPTH];
    const uint8_t bytes[] = {0xff, 0, 1, 8, 1, 2, 0, 7, 1, 1};
    CompressedStream stream = {bytes, sizeof bytes, false};
    assert_int_equal(debug_info_scopes(stream, 4, scopes), 2);
    assert_memory_equal(scopes, ((Scope[]){{2, -1}, {1, 7}}), 2 * sizeof(Scope));
    assert_int_equal(debug_info_scopes(stream, 7, scopes), 0);
    assert_int_equal(debug_info_scopes(stream, 9, scopes), 0);
}

static void test_random_debug_information_stays_in_bounds(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 20000; round++) {
        size_t size = g_rand_int_range(random, 1, 40);
        g_autofree uint8_t *bytes = g_malloc(size);
        for (size_t i = 0; i < size; i++)
            bytes[i] = g_rand_boolean(random) ? g_rand_int(random) : g_rand_int(random) % size;
        CompressedStream stream = {bytes, size, round % 2};
        Scope scopes[HOTSPOT_MAX_INLINE_DEPTH];
        debug_info_line(stream, round);
        assert_in_range(debug_info_scopes(stream, round % 50, scopes), 0, size);
    }
}

static void test_the_frame_cache_keeps_only_what_is_used(void **state)
{
    static const char value[1 << 16] = "kept";
    const size_t limit = 1 << 20;
    FrameCache *cache = frame_cache_new(limit);
    for (uint64_t i = 0; i < 2 * limit / sizeof value; i++) {
        frame_cache_add(cache, (FrameKey){.word = i}, value, sizeof value);
        frame_cache_trim(cache);
        assert_string_equal(frame_cache_find(cache, (FrameKey){0}), "kept");
    }
    assert_null(frame_cache_find(cache, (FrameKey){.word = 1}));
    frame_cache_free(cache);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_line_counts_once_it_has_ended),
        cmocka_unit_test(test_new_code_replaces_all_that_it_overlaps),
        cmocka_unit_test(test_malformed_lines_name_nothing),
        cmocka_unit_test(test_a_full_map_drops_its_oldest_names),
        cmocka_unit_test(test_line_tables_decode_in_both_encodings),
        cmocka_unit_test(test_scopes_lead_outwards_and_a_loop_gives_none),
        cmocka_unit_test(test_random_debug_information_stays_in_bounds),
        cmocka_unit_test(test_the_frame_cache_keeps_only_what_is_used),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
