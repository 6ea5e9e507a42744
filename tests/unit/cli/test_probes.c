#include "cli/diagnose/agent_template.h"
#include "lib/base/yaml.h"
#include "tests/unit/support/test.h"

static json_t *parse(const char *text)
{
    json_t *value = yaml_to_json(text, strlen(text), NULL);
    assert_non_null(value);
    return value;
}

static void test_the_probe_has_the_agents_rights_and_needs_nothing_else_of_the_chart(void **state)
{
    g_autoptr(json_t) template = agent_template_of_chart(34);
    g_autoptr(json_t) pod = agent_template_probe_pod(template, "n1", false, 60);
    const json_t *agent = agent_template_container(template);
    const json_t *probe = agent_template_container(pod);
    assert_true(json_equal(json_at(probe, "securityContext"), json_at(agent, "securityContext")));
    assert_true(json_is_integer(json_at(probe, "securityContext.runAsUser")));
    assert_true(json_is_true(json_at(pod, "spec.hostPID")));
    assert_string_equal(json_string_at(pod, "spec.nodeName"), "n1");

    g_autofree char *text = json_to_text(pod);
    assert_contains(text, "\"--probe\"]");
    assert_contains(text, "/sys/fs/cgroup");
    /* With that label, the DaemonSet would take the pod for its own. */
    const char *const absent[] = {"component\":\"agent", "collector-client", "serviceAccountName",
                                  "livenessProbe"};
    for (size_t i = 0; i < G_N_ELEMENTS(absent); i++)
        assert_null(strstr(text, absent[i]));
}

static void test_an_older_cluster_is_told_of_apparmor_by_annotation(void **state)
{
    g_autoptr(json_t) template = agent_template_of_chart(29);
    g_autoptr(json_t) pod = agent_template_probe_pod(template, "n1", false, 60);
    g_autofree char *text = json_to_text(pod);
    assert_contains(text, "apparmor.security.beta.kubernetes.io/agent\":\"unconfined");
    assert_null(strstr(text, "appArmorProfile"));
}

#define TERMS(terms)                                                                               \
    "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "                   \
    "{nodeSelectorTerms: [" terms "]}}}"
#define POOL(operator, value)                                                                      \
    "{matchExpressions: [{key: pool, operator: " operator", values: [" value "]}]}"
#define GPU "{key: gpu, value: big, effect: NoSchedule}"

static void test_nodes_fit_as_they_do_for_a_daemon_set(void **state)
{
    static const struct {
        const char *spec, *taints;
        bool fits;
    } cases[] = {
        {"", "", true},
        {"nodeSelector: {pool: a}", "", true},
        {"nodeSelector: {pool: b}", "", false},
        {TERMS(POOL("NotIn", "a")), "", false},
        {TERMS(POOL("In", "b") "," POOL("In", "a")), "", true},
        {TERMS(POOL("Gt", "1")), "", true},
        {"", GPU, false},
        {"tolerations: [{operator: Exists}]", GPU, true},
        {"tolerations: [{key: gpu, value: big}]", GPU, true},
        {"tolerations: [{key: gpu, value: small}]", GPU, false},
        {"tolerations: [{operator: Exists, effect: NoExecute}]", GPU, false},
        {"", "{key: node.kubernetes.io/unschedulable, effect: NoSchedule}", true},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *spec = g_strdup_printf("spec: {%s}", cases[i].spec);
        g_autofree char *text = g_strdup_printf(
            "{metadata: {labels: {pool: a}}, spec: {taints: [%s]}}", cases[i].taints);
        g_autoptr(json_t) template = parse(spec), node = parse(text);
        assert_int_equal(agent_template_fits(template, node), cases[i].fits);
    }
}

static void test_manifests_with_no_agent_are_refused(void **state)
{
    const char *const texts[] = {"", "kind: Pod\n---\nkind: DaemonSet\n", "a: [\n"};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autoptr(GError) error = NULL;
        assert_null(agent_template_from_manifests(texts[i], &error));
        assert_contains(error->message, i < 2 ? "no DaemonSet kiln-agent" : "not valid YAML");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_probe_has_the_agents_rights_and_needs_nothing_else_of_the_chart),
        cmocka_unit_test(test_an_older_cluster_is_told_of_apparmor_by_annotation),
        cmocka_unit_test(test_nodes_fit_as_they_do_for_a_daemon_set),
        cmocka_unit_test(test_manifests_with_no_agent_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
