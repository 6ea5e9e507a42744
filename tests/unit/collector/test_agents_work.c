#include "tests/unit/support/test.h"

#include "collector/ingest/agents_work.h"
#include "collector/memory/meter.h"
#include "collector/memory/work.h"

static bool take(void *bytes, GError **error)
{
    return memory_reserve(*(size_t *)bytes, error);
}

/* The error's code, or -1 if there was room. */
static int try_to_take(const char *run_id, size_t bytes)
{
    g_autoptr(GError) error = NULL;
    return agents_work_run("storing", run_id, take, &bytes, &bytes, &error) ? -1 : error->code;
}

/* The window would fit, were it not for what the process holds. */
static void test_a_large_window_outlasts_a_short_want_of_memory(void **state)
{
    size_t limit = 4 * meter_resident_bytes() + (64 << 20);
    memory_set_limit(limit);
    size_t window = memory_ceiling(true) - limit / 400;
    assert_int_equal(try_to_take("a", limit), KILN_ERROR_LIMIT);

    for (int tries = 7; tries <= 8; tries++) {
        memory_set_limit(limit);
        for (int i = 1; i <= tries; i++) {
            g_autofree char *other = g_strdup_printf("other %d", i);
            assert_int_equal(try_to_take(other, window), KILN_ERROR_UNAVAILABLE);
            assert_int_equal(try_to_take("a", window),
                             i < 8 ? KILN_ERROR_UNAVAILABLE : KILN_ERROR_LIMIT);
        }
        memory_set_limit(2 * limit);
        assert_int_equal(try_to_take("a", window), -1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_large_window_outlasts_a_short_want_of_memory),
    };
    meter_start();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
