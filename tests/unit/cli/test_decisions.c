#include "cli/frame/table.h"
#include "cli/frame/terminal.h"
#include "cli/remote/resource.h"
#include "cli/source/range.h"
#include "tests/unit/support/test.h"

static bool selects(const char *resource, const char *label, const char *value)
{
    const char *name = NULL;
    const ResourceKind *kind = resource_parse(resource, &name);
    assert_non_null(kind);
    g_autoptr(Selector) selector = selector_new();
    resource_select(kind, name, selector);
    g_autoptr(Labels) labels = labels_new();
    labels_set(labels, "workload_kind", "Deployment");
    labels_set(labels, label, value);
    return selector_matches(selector, labels);
}

static void test_resources_go_by_all_of_kubectls_names(void **state)
{
    const char *names[] = {"deploy/web", "deployment/web", "Deployments/web", "deployment.apps/web",
                           "deployments.v1.apps/web"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        assert_true(selects(names[i], "workload", "web"));
    assert_false(selects("sts/web", "workload", "web"));

    const char *name = NULL;
    assert_null(resource_parse("deploy.batch/web", &name));
    assert_null(resource_parse("pod/a/b", &name));
    assert_null(resource_parse("pod/", &name));
}

static void test_a_name_matches_whole_and_literally(void **state)
{
    assert_true(selects("svc/web", "services", "api,web,web-internal"));
    assert_false(selects("svc/web", "services", "old-web,web-internal"));
    assert_false(selects("svc/w.b", "services", "web"));
    assert_false(selects("pod/a|b", "pod", "a"));
    assert_true(selects("rs/web-6d4f9", "pod", "web-6d4f9-x2x7q"));
    assert_false(selects("rs/web", "pod", "web-6d4f9-x2x7q"));
}

static void test_a_range_stays_relative_to_the_collectors_clock(void **state)
{
    Range range = {0};
    assert_true(range_init(&range, NULL, "now-1h", 15 * NS_PER_MINUTE, "", NULL));
    assert_string_equal(range.from, "now-1h15m");
    assert_true(range_init(&range, NULL, "2024-03-01T10:00:00Z", NS_PER_HOUR, "", NULL));
    assert_string_equal(range.from, "2024-03-01T09:00:00Z");
    assert_int_equal(range_length(&range), NS_PER_HOUR);

    g_autoptr(GError) error = NULL;
    assert_false(range_init(&range, "now-1h", "now-2h", 0, "base-", &error));
    assert_error_contains(error, "--base-from now-1h is not before now-2h");
    range_clear(&range);
}

static void test_columns_align_by_what_the_terminal_shows(void **state)
{
    g_autoptr(Table) table = table_new("NAME,>N,NOTE");
    const char *cells[] = {"日本語", "7", NULL, "e\u0301", "-10", "=1"};
    for (size_t i = 0; i < G_N_ELEMENTS(cells); i++)
        table_text(table, cells[i]);
    g_autoptr(GString) out = g_string_new(NULL);
    table_write(table, out);
    assert_string_equal(out->str, "NAME      N  NOTE\n"
                                  "日本語    7  -\n"
                                  "e\u0301       -10  =1\n");

    terminal_append_line(g_string_truncate(out, 0), "日本語", 4);
    assert_string_equal(out->str, "日…\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_resources_go_by_all_of_kubectls_names),
        cmocka_unit_test(test_a_name_matches_whole_and_literally),
        cmocka_unit_test(test_a_range_stays_relative_to_the_collectors_clock),
        cmocka_unit_test(test_columns_align_by_what_the_terminal_shows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
