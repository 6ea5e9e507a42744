#include "collector/access/ledger.h"
#include "tests/unit/support/test.h"

#define NOW 1700000000

/* As the API server applies a merge patch. */
static void sign_out(json_t *data, const char *id, int64_t ends, int64_t now)
{
    g_autoptr(json_t) changes = ledger_changes(data, id, ends, now);
    const char *name;
    json_t *value;
    json_object_foreach (changes, name, value) {
        if (json_is_null(value))
            json_object_del(data, name);
        else
            json_object_set(data, name, value);
    }
}

static void test_a_sign_out_is_kept_until_every_clock_is_past_its_session(void **state)
{
    g_autoptr(json_t) data = json_pack("{s:s}", "key", "kept");
    sign_out(data, "a", NOW, NOW - 1);
    sign_out(data, "b", NOW + 9000, NOW + 600);
    assert_non_null(json_object_get(data, "ended.1700000000.a"));
    sign_out(data, "c", NOW + 9000, NOW + 601);
    assert_null(json_object_get(data, "ended.1700000000.a"));
    assert_string_equal(json_string_at(data, "key"), "kept");
    assert_int_equal(json_object_size(data), 3);
}

static void test_a_full_list_ends_the_oldest_sessions_and_revives_none(void **state)
{
    g_autoptr(json_t) data = json_object();
    for (int i = LEDGER_MAX_ENDED; i > 0; i--) {
        g_autofree char *name = g_strdup_printf("ended.%d.a", NOW + i);
        json_object_set_new(data, name, json_string(""));
    }
    sign_out(data, "b", NOW + 9000, NOW);
    assert_int_equal(json_object_size(data), 1802);
    assert_non_null(json_object_get(data, "ended.1700000200.all"));
    assert_non_null(json_object_get(data, "ended.1700000201.a"));
    assert_non_null(json_object_get(data, "ended.1700009000.b"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_sign_out_is_kept_until_every_clock_is_past_its_session),
        cmocka_unit_test(test_a_full_list_ends_the_oldest_sessions_and_revives_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
