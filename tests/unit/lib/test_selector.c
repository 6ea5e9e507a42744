#include "lib/base/error.h"
#include "lib/profile/selector.h"
#include "tests/unit/support/test.h"

static Labels *web_pod(void)
{
    Labels *labels = labels_new();
    labels_set(labels, "service", "web");
    labels_set(labels, "node", "spot-12");
    labels_set(labels, "odd", "a|\"b\\");
    return labels;
}

static void test_matchers_follow_prometheus(void **state)
{
    const struct {
        const char *text;
        bool matches;
    } cases[] = {
        {"{}", true},
        {"service=\"web\"", true},
        {" { service = 'web' , node =~ `spot-\\d+` , } ", true},
        {"{service=\"api|web\"}", true},
        {"{service!=\"api|web\"}", false},
        {"{node=~\"spot\"}", false},
        {"{node=~\"x|spot-\\\\d+\"}", true},
        {"{node=~\"spot-\\d+\"}", true},
        {"{node!~\"spot-.*\"}", false},
        {"{zone=\"\"}", true},
        {"{zone=~\".+\"}", false},
        {"{odd=\"a\\|\\\"b\\\\\"}", true},
    };
    g_autoptr(Labels) labels = web_pod();
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(Selector) selector = selector_parse(cases[i].text, 0, &error);
        assert_no_error(error);
        g_autofree char *text = selector_to_string(selector);
        g_autoptr(Selector) again = selector_parse(text, 0, NULL);
        if (selector_matches(selector, labels) != cases[i].matches ||
            selector_matches(again, labels) != cases[i].matches)
            fail_msg("%s, written back as %s", cases[i].text, text);
    }
}

static void test_labels_written_as_a_selector_match_themselves(void **state)
{
    g_autoptr(Labels) labels = web_pod();
    g_autofree char *text = labels_to_string(labels);
    g_autoptr(Selector) selector = selector_parse(text, 0, NULL);
    assert_int_equal(selector->matchers->len, 3);
    assert_true(selector_matches(selector, labels));
}

static void test_errors_give_the_position_and_what_was_expected(void **state)
{
    const char *cases[][2] = {
        {"{service=web}", "position 10: expected a value in double quotes, found 'w'"},
        {"{service=\"web\"", "position 15: expected ',' or '}', found the end"},
        {"{service=\"web}", "position 15: expected a closing quote"},
        {"{service:\"web\"}", "position 9: expected =, !=, =~ or !~, found ':'"},
        {"{a=\"é\" b=\"c\"}", "position 8: expected ',' or '}', found 'b'"},
        {"{service=“web”}", "position 10: expected a value in double quotes, found '“'"},
        {"{", "position 2: expected a label name"},
        {"{} x", "position 4: expected nothing after '}'"},
        {"{a=~\"x)(y\"}", "position 5: \"x)(y\" is not a regular expression"},
        {"{timestamp=\"now\"}", "position 11: expected <, <=, > or >= after timestamp"},
        {"{timestamp>\"soon\"}", "position 12: \"soon\" is not a time"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        assert_null(selector_parse(cases[i][0], 0, &error));
        assert_error_contains(error, cases[i][1]);
    }
}

static void test_timestamps_narrow_the_range(void **state)
{
    g_autoptr(Selector) selector = selector_parse(
        "{timestamp>=\"now-1h\", timestamp>\"now-2h\", timestamp<=\"now\"}", NS_PER_DAY, NULL);
    g_autofree char *text = selector_to_string(selector);
    g_autoptr(Selector) again = selector_parse(text, 0, NULL);
    assert_int_equal(again->from, 23 * NS_PER_HOUR);
    assert_int_equal(again->to, NS_PER_DAY + 1);
}

static void test_a_runaway_regex_is_reported(void **state)
{
    g_autoptr(Selector) selector = selector_parse("{pod!~\"(a+)+[bc]\"}", 0, NULL);
    g_autoptr(Labels) labels = labels_new();
    labels_set(labels, "pod", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa");
    assert_false(selector_matches(selector, labels));

    g_autoptr(GError) error = NULL;
    assert_false(selector_check(selector, &error));
    assert_int_equal(error->code, KILN_ERROR_LIMIT);
}

static void test_a_sample_label_cannot_claim_a_namespace(void **state)
{
    g_autoptr(StackTable) table = stack_table_new();
    StringId value = stack_table_add_string(table, "x");
    LabelSetId set =
        stack_table_add_label(table, NO_LABELS, stack_table_add_string(table, "namespace"), value);
    set = stack_table_add_label(table, set, stack_table_add_string(table, "thread"), value);

    g_autoptr(Labels) labels = web_pod();
    g_autoptr(Selector) by_thread = selector_parse("{thread=\"x\"}", 0, NULL);
    g_autoptr(Selector) by_namespace = selector_parse("{namespace=\"x\"}", 0, NULL);
    assert_true(selector_matches_sample(by_thread, labels, table, set));
    assert_false(selector_matches_sample(by_namespace, labels, table, set));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_matchers_follow_prometheus),
        cmocka_unit_test(test_labels_written_as_a_selector_match_themselves),
        cmocka_unit_test(test_errors_give_the_position_and_what_was_expected),
        cmocka_unit_test(test_timestamps_narrow_the_range),
        cmocka_unit_test(test_a_runaway_regex_is_reported),
        cmocka_unit_test(test_a_sample_label_cannot_claim_a_namespace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
