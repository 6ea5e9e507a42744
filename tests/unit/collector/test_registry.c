/* What the collector knows of each agent's run. */
#include "collector/ingest/registry.h"
#include "tests/unit/support/ingest_rig.h"

static void test_a_failed_start_does_not_shorten_a_nodes_silence(void **state)
{
    Registry *registry = registry_new();
    Kiln__Hello working = hello_from("working"), failing = hello_from("failing");
    registry_connected(registry, &working, T0);
    registry_count(registry, &(StoreWindow){.run_id = "working"});
    registry_connected(registry, &failing, T0 + NS_PER_MINUTE);

    g_autoptr(GHashTable) silent = registry_silent_nodes(registry, T0 + 2 * NS_PER_MINUTE);
    assert_int_equal(*(int64_t *)g_hash_table_lookup(silent, "n1"), T0);
    registry_free(registry);
}

static void test_a_status_past_the_limit_is_replaced_by_an_error(void **state)
{
    Registry *registry = registry_new();
    Kiln__Hello hello = hello_from("run");
    registry_connected(registry, &hello, T0);
    g_autofree char *status = g_strdup_printf("{%*s}", MAX_AGENT_STATUS_BYTES - 1, "");
    registry_set_status(registry, "run", status);
    g_autoptr(json_t) agents = registry_to_json(registry, T0);
    assert_contains(json_string_at(json_array_get(agents, 0), "status.error"), "limit of 256 KiB");
    registry_free(registry);
}

static void test_a_node_is_silent_until_any_run_on_it_speaks(void **state)
{
    Registry *registry = registry_new();
    Kiln__Hello old = hello_from("old"), next = hello_from("next");
    registry_connected(registry, &old, T0);
    registry_set_status(registry, "old", "{\"kernel\": \"6.1\"}");
    registry_disconnected(registry, "old");

    int64_t later = T0 + INGEST_SILENT_AFTER;
    g_autoptr(GHashTable) silent = registry_silent_nodes(registry, later);
    assert_int_equal(*(int64_t *)g_hash_table_lookup(silent, "n1"), T0);
    g_autoptr(json_t) agents = registry_to_json(registry, later);
    assert_string_equal(json_string_at(json_array_get(agents, 0), "status.kernel"), "6.1");

    registry_connected(registry, &next, later);
    g_autoptr(GHashTable) none = registry_silent_nodes(registry, later);
    assert_int_equal(g_hash_table_size(none), 0);
    g_autoptr(json_t) replaced = registry_to_json(registry, later);
    assert_int_equal(json_array_size(replaced), 1);

    g_autoptr(GPtrArray) expired = registry_expire(registry, later + NS_PER_DAY);
    assert_int_equal(expired->len, 1);
    assert_string_equal(expired->pdata[0], "old");
    registry_free(registry);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_failed_start_does_not_shorten_a_nodes_silence),
        cmocka_unit_test(test_a_status_past_the_limit_is_replaced_by_an_error),
        cmocka_unit_test(test_a_node_is_silent_until_any_run_on_it_speaks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
