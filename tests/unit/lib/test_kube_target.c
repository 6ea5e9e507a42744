#include "lib/kube/label_selector.h"
#include "lib/kube/target.h"
#include "tests/unit/support/test.h"

/* JSON written with single quotes. */
static json_t *parse(const char *text)
{
    g_autofree char *quoted = g_strdelimit(g_strdup(text), "'", '"');
    json_t *value = json_loads(quoted, 0, NULL);
    assert_non_null(value);
    return value;
}

static PodTarget *target_of(const char *text)
{
    g_autoptr(json_t) object = parse(text);
    return pod_target_from_json(object, 999);
}

static void assert_encodes_as(const char *text, const char *expected)
{
    g_autoptr(PodTarget) target = target_of(text);
    g_autofree char *encoded = pod_target_encode(target);
    assert_string_equal(g_strdelimit(encoded, "\"", '\''), expected);
}

static void test_a_full_annotation_survives_a_round_trip(void **state)
{
    const char *text =
        "{'policy':'kiln/default','service':'web','services':'a,web','workload':'w',"
        "'workloadKind':'CronJob','job':'w-1','revision':'3','zone':'z','cluster':'c',"
        "'frequency':19,'types':['cpu','wall'],'containers':['app'],'labels':{'team':'x'},"
        "'capture':{'id':'c-1','start':'2030-01-01T00:00:00Z','end':'2030-01-01T00:00:30Z',"
        "'frequency':999,'types':['cpu']},'scrape':[{'port':6060,'container':'app',"
        "'scheme':'https','path':'/p','profiles':['heap'],'intervalSeconds':15}]}";
    assert_encodes_as(text, text);
}

static void test_wrong_members_take_their_defaults_and_rates_are_capped(void **state)
{
    assert_encodes_as(
        "{'service':7,'frequency':-1,'types':'x','capture':{'id':'c'},'new':1,"
        "'scrape':[{'port':70000},{'port':1,'path':'@other/'},{'port':1,'path':'/?'}]}",
        "{'frequency':49,'types':['cpu']}");
    assert_encodes_as("{'frequency':4294967297,'types':['wall','gpu','wall',3]}",
                      "{'frequency':999,'types':['wall']}");
    assert_null(pod_target_parse("[", 999));
    assert_null(pod_target_parse(NULL, 999));
}

static void test_the_annotation_cannot_say_where_a_profile_came_from(void **state)
{
    g_autoptr(json_t) pod = parse("{'metadata':{'namespace':'a','name':'p'},"
                                  "'spec':{'containers':[{'name':'app','image':'web:1'}]}}");
    g_autoptr(PodTarget) target =
        target_of("{'namespace':'b','labels':{'namespace':'b','node':'n','pod':'q','source':'push',"
                  "'capture':'c','version':'9','example.com/team':'x','':'y'}}");
    g_autoptr(Labels) labels = pod_target_labels(target, pod, "app");
    g_autofree char *text = labels_to_string(labels);
    assert_string_equal(text, "{container=\"app\", example_com_team=\"x\", image=\"web:1\", "
                              "namespace=\"a\", pod=\"p\", service=\"p\", version=\"1\"}");
}

static void test_version_is_the_label_then_the_tag_then_the_digest(void **state)
{
    const char *const cases[][3] = {
        {"2.0", "web:1", "2.0"},
        {"", "registry.invalid:5000/web:1@sha256:ab", "1"},
        {"", "web@sha256:ab", "sha256:ab"},
        {"", "registry.invalid:5000/web", "sha256:cd"},
    };
    g_autoptr(PodTarget) target = target_of("{}");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = g_strdup_printf(
            "{'metadata':{'labels':{'app.kubernetes.io/version':'%s'}},"
            "'spec':{'containers':[{'name':'app','image':'%s'}]},"
            "'status':{'containerStatuses':[{'name':'app','imageID':'web@sha256:cd'}]}}",
            cases[i][0], cases[i][1]);
        g_autoptr(json_t) pod = parse(text);
        g_autoptr(Labels) labels = pod_target_labels(target, pod, "app");
        assert_string_equal(labels_get(labels, "version"), cases[i][2]);
    }
}

static void test_a_marked_pod_that_opts_out_is_no_target(void **state)
{
    g_autoptr(json_t) pod = parse("{'metadata':{'labels':{'kiln.dev/target':'true'},"
                                  "'annotations':{'kiln.dev/target':'{}'}}}");
    g_autoptr(PodTarget) target = pod_target_from_pod(pod, 999);
    assert_true(target_sampling_covers(&target->sampling, "app", "cpu"));
    assert_false(target_sampling_covers(&target->sampling, "app", "wall"));
    json_object_set_new(json_at(pod, "metadata.annotations"), PROFILE_ANNOTATION,
                        json_string("False\n"));
    assert_null(pod_target_from_pod(pod, 999));
}

static void test_label_selectors_follow_kubernetes(void **state)
{
    const struct {
        const char *expression;
        const char *text;
        bool matches;
    } cases[] = {
        {"'key':'app','operator':'In','values':['db','web']", "app in (db,web)", true},
        {"'key':'app','operator':'NotIn','values':['web']", "app!=web", false},
        {"'key':'tier','operator':'NotIn','values':['a','b']", "tier notin (a,b)", true},
        {"'key':'empty','operator':'Exists'", "empty", true},
        {"'key':'empty','operator':'DoesNotExist'", "!empty", false},
        {"'key':'tier','operator':'In','values':['']", "tier=", false},
    };
    g_autoptr(json_t) map = parse("{'app':'web','empty':''}");
    g_autofree char **labels = kube_labels_from_json(map);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = g_strdup_printf("{'matchExpressions':[{%s}]}", cases[i].expression);
        g_autoptr(json_t) object = parse(text);
        g_autoptr(LabelSelector) selector = label_selector_from_json(object, NULL);
        g_autofree char *printed = label_selector_to_string(selector);
        assert_string_equal(printed, cases[i].text);
        assert_int_equal(label_selector_matches(selector, labels), cases[i].matches);
    }
    g_autoptr(json_t) wrong = parse("{'matchExpressions':[{'key':'a','operator':'In'}]}");
    g_autoptr(GError) error = NULL;
    assert_null(label_selector_from_json(wrong, &error));
    assert_error_contains(error, "In needs values");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_full_annotation_survives_a_round_trip),
        cmocka_unit_test(test_wrong_members_take_their_defaults_and_rates_are_capped),
        cmocka_unit_test(test_the_annotation_cannot_say_where_a_profile_came_from),
        cmocka_unit_test(test_version_is_the_label_then_the_tag_then_the_digest),
        cmocka_unit_test(test_a_marked_pod_that_opts_out_is_no_target),
        cmocka_unit_test(test_label_selectors_follow_kubernetes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
