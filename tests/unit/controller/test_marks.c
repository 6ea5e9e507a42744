#include "controller/marks.h"
#include "controller/planner.h"
#include "controller/policy.h"
#include "tests/unit/support/cluster_state.h"
#include "tests/unit/support/test.h"

#define put(...) cluster_state_put(*state, __VA_ARGS__)
#define OWNER(kind, name)                                                                          \
    "ownerReferences: [{controller: true, kind: " kind ", name: " name ", uid: " name "}]"
#define EVERYWHERE "spec: {namespaceSelector: {}}"

/* Compares one member of the annotation, as JSON with single quotes; "none" if it is absent. */
static void assert_marked(const State *state, const PodInfo *pod, const char *member,
                          const char *expected)
{
    g_autofree char *annotation = marks_desired(state, pod);
    g_autoptr(json_t) object = json_loads(annotation ?: "{}", 0, NULL);
    const json_t *value = json_at(object, member);
    g_autofree char *text = value ? json_to_text(value) : g_strdup("none");
    assert_string_equal(json_string_value(value) ?: g_strdelimit(text, "\"", '\''), expected);
}

static void test_each_source_of_the_service_name_outranks_the_one_before(void **state)
{
    put(KIND_POLICY, "kiln/all", EVERYWHERE);
    assert_marked(*state, put(KIND_POD, "a/p", ""), "service", "p");
    assert_marked(*state, put(KIND_POD, "a/p", "metadata: {" OWNER("StatefulSet", "db") "}"),
                  "service", "db");
    const PodInfo *pod = put(KIND_POD, "a/p",
                             "metadata: {labels: {app.kubernetes.io/name: pg, a: x, b: y}, " OWNER(
                                 "StatefulSet", "db") "}");
    put(KIND_SERVICE, "other/foreign", "spec: {selector: {a: x}}");
    put(KIND_SERVICE, "a/unrelated", "spec: {selector: {a: z}}");
    assert_marked(*state, pod, "service", "pg");
    put(KIND_SERVICE, "a/broad", "spec: {selector: {a: x}}");
    assert_marked(*state, pod, "service", "broad");
    put(KIND_SERVICE, "a/narrow", "spec: {selector: {a: x, b: y}}");
    assert_marked(*state, pod, "service", "narrow");
    put(KIND_SERVICE, "a/db", "spec: {selector: {b: y}}");
    assert_marked(*state, pod, "service", "db");
    assert_marked(*state, pod, "services", "broad,db,narrow");
    pod = put(KIND_POD, "a/p",
              "metadata: {labels: {b: y}, annotations: {kiln.dev/service: 'mine '}}");
    assert_marked(*state, pod, "service", "mine");
}

static void test_the_workload_is_the_top_of_the_owner_chain(void **state)
{
    put(KIND_POLICY, "kiln/all", EVERYWHERE);
    const PodInfo *web =
        put(KIND_POD, "a/web-ab-x",
            "spec: {nodeName: n}, metadata: {labels: {pod-template-hash: ab}, " OWNER(
                "ReplicaSet", "web-ab") "}");
    assert_marked(*state, web, "workload", "web");
    put(KIND_REPLICA_SET, "a/web-ab",
        "metadata: {annotations: {deployment.kubernetes.io/revision: 3}, " OWNER("Deployment",
                                                                                 "web") "}");
    put(KIND_NODE, "n", "metadata: {labels: {topology.kubernetes.io/zone: west}}");
    assert_marked(*state, web, "workloadKind", "Deployment");
    assert_marked(*state, web, "revision", "3");
    assert_marked(*state, web, "zone", "west");

    put(KIND_JOB, "a/night-1", "metadata: {" OWNER("CronJob", "night") "}");
    const PodInfo *job = put(KIND_POD, "a/j", "metadata: {" OWNER("Job", "night-1") "}");
    assert_marked(*state, job, "workload", "night");
    assert_marked(*state, job, "job", "night-1");

    const PodInfo *mirror = put(KIND_POD, "a/etcd-n", "metadata: {" OWNER("Node", "n") "}");
    assert_marked(*state, mirror, "service", "etcd-n");
}

static void test_a_terminating_pod_keeps_the_identity_of_its_deleted_owner(void **state)
{
    put(KIND_POLICY, "kiln/all", EVERYWHERE);
    const PodInfo *pod = put(
        KIND_POD, "a/j",
        "metadata: {deletionTimestamp: now, annotations: {kiln.dev/target: "
        "'{\"workload\":\"night\",\"workloadKind\":\"CronJob\"}'}, " OWNER("Job", "night-1") "}");
    assert_marked(*state, pod, "workload", "night");
}

static void test_each_rule_of_precedence_outranks_the_one_before(void **state)
{
    const PodInfo *pod = put(KIND_POD, "a/p", "metadata: {labels: {app: web}}");
    const char *const policies[][2] = {
        {"kiln/m", EVERYWHERE},
        {"kiln/b", EVERYWHERE},
        {"kiln/z", "spec: {namespaceSelector: {}, selector: {matchLabels: {app: web}}}"},
        {"a/z", "spec: {}"},
        {"kiln/top", "spec: {namespaceSelector: {}, priority: 1}"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(policies); i++) {
        put(KIND_POLICY, policies[i][0], policies[i][1]);
        assert_marked(*state, pod, "policy", policies[i][0]);
    }
    g_autoptr(json_t) status = policy_status(*state, state_get(*state, KIND_POLICY, "a", "z"), 0);
    assert_int_equal(json_integer_value(json_at(status, "matchedPods")), 1);
    assert_int_equal(json_integer_value(json_at(status, "activePods")), 0);
    assert_string_equal(json_string_at(status_condition(status, "Overridden"), "message"),
                        "kiln/top takes precedence for all of its pods");

    put(KIND_POLICY, "a/off", "spec: {priority: 2, types: []}");
    assert_null(marks_desired(*state, pod));
}

static void test_only_kilns_namespace_reaches_into_others(void **state)
{
    const PodInfo *pod = put(KIND_POD, "a/p", "");
    put(KIND_POLICY, "b/greedy", EVERYWHERE);
    put(KIND_POLICY, "kiln/own", "spec: {}");
    put(KIND_POLICY, "kiln/some",
        "spec: {namespaceSelector: {matchExpressions: [{key: secret, operator: DoesNotExist}]}}");
    assert_null(marks_desired(*state, pod));
    put(KIND_NAMESPACE, "a", "metadata: {labels: {secret: ''}}");
    assert_null(marks_desired(*state, pod));
    put(KIND_NAMESPACE, "a", "");
    assert_marked(*state, pod, "policy", "kiln/some");
}

static void test_the_administrators_limits_bind_every_policy(void **state)
{
    Settings *settings = &((State *)*state)->settings;
    const PodInfo *pod = put(KIND_POD, "a/p", "");
    put(KIND_POLICY, "a/own", "spec: {frequency: 5000}");
    assert_marked(*state, pod, "frequency", "999");
    settings->included = (const char *const[]){"b", NULL};
    assert_null(marks_desired(*state, pod));
    settings->included = (const char *const[]){"b", "a", NULL};
    assert_marked(*state, pod, "policy", "a/own");
    settings->excluded = (const char *const[]){"a", NULL};
    assert_null(marks_desired(*state, pod));
}

static void test_scrape_ports_are_resolved_and_the_pods_annotation_comes_first(void **state)
{
    const PodInfo *pod =
        put(KIND_POD, "a/p",
            "metadata: {annotations: {kiln.dev/scrape-port: ' 6060', kiln.dev/scrape-interval: 5s, "
            "kiln.dev/scrape-profiles: 'heap, cpu'}}, spec: {containers: [{name: proxy}, "
            "{name: app, ports: [{name: debug, containerPort: 6060}]}]}");
    const char *annotated = "[{'port':6060,'container':'app','scheme':'http','path':'/debug/pprof',"
                            "'profiles':['heap','cpu'],'intervalSeconds':5}]";
    assert_marked(*state, pod, "scrape", annotated);
    assert_marked(*state, pod, "types", "[]");
    put(KIND_POLICY, "a/go", "spec: {scrape: [{port: debug}, {port: undeclared}]}");
    assert_marked(*state, pod, "scrape", annotated);
    assert_marked(*state, pod, "types", "['cpu']");
}

static void test_a_policy_reaches_only_a_host_network_pods_own_ports(void **state)
{
    const PodInfo *pod = put(KIND_POD, "a/p",
                             "spec: {hostNetwork: true, containers: [{name: app, ports: "
                             "[{containerPort: 7070}]}]}");
    put(KIND_POLICY, "a/go", "spec: {scrape: [{port: 6060}, {port: 7070}]}");
    g_autofree char *annotation = marks_desired(*state, pod);
    assert_contains(annotation, "7070");
    assert_null(strstr(annotation, "6060"));
}

static void test_a_wrong_scrape_annotation_is_named(void **state)
{
    const char *const cases[][2] = {
        {"port: 70000", "port must be from 1 to 65535"},
        {"port: undeclared", "the name of a container's port"},
        {"path: /p", "port must be"},
        {"path: debug", "path must be a path"},
        {"profiles: 'heap,gpu'", "profiles must be some of"},
        {"interval: 30", "interval must be a duration"},
        {"prot: 6060", "prot is unknown"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *fields =
            g_strdup_printf("metadata: {annotations: {kiln.dev/scrape-%s}}", cases[i][0]);
        const PodInfo *pod = put(KIND_POD, "a/p", fields);
        g_autofree char *annotation = marks_desired(*state, pod);
        assert_contains(annotation, cases[i][1]);
    }
}

static void test_selecting_on_the_mark_cannot_loop(void **state)
{
    put(KIND_POLICY, "a/p",
        "spec: {selector: {matchExpressions: [{key: kiln.dev/target, operator: DoesNotExist}]}}");
    assert_marked(*state, put(KIND_POD, "a/p", "metadata: {labels: {kiln.dev/target: 'true'}}"),
                  "policy", "a/p");
}

/* The patch that the controller plans for the pod, or "". */
static char *planned_patch(const State *state, const char *key)
{
    Planner *planner = planner_new(state);
    Write write = {0};
    char *text =
        planner_plan(planner, KIND_POD, key, 0, &write) ? json_to_text(write.body) : g_strdup("");
    g_free(write.path);
    json_decref(write.body);
    planner_free(planner);
    return text;
}

static void test_with_no_label_a_pods_labels_are_never_written(void **state)
{
    ((State *)*state)->settings.no_label = true;
    put(KIND_POLICY, "a/all", "");
    put(KIND_POD, "a/new", "");
    put(KIND_POD, "b/former",
        "metadata: {labels: {kiln.dev/target: 'true'}, annotations: {kiln.dev/target: '{}'}}");
    put(KIND_POD, "b/labelled", "metadata: {labels: {kiln.dev/target: 'true'}}");

    g_autofree char *marking = planned_patch(*state, "a/new");
    assert_contains(marking,
                    "{\"metadata\":{\"uid\":\"new\",\"annotations\":{\"kiln.dev/target\":\"{");
    g_autofree char *unmarking = planned_patch(*state, "b/former");
    assert_string_equal(
        unmarking,
        "{\"metadata\":{\"uid\":\"former\",\"annotations\":{\"kiln.dev/target\":null}}}");
    g_autofree char *nothing = planned_patch(*state, "b/labelled");
    assert_string_equal(nothing, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_STATE(test_each_source_of_the_service_name_outranks_the_one_before),
        WITH_STATE(test_the_workload_is_the_top_of_the_owner_chain),
        WITH_STATE(test_a_terminating_pod_keeps_the_identity_of_its_deleted_owner),
        WITH_STATE(test_each_rule_of_precedence_outranks_the_one_before),
        WITH_STATE(test_only_kilns_namespace_reaches_into_others),
        WITH_STATE(test_the_administrators_limits_bind_every_policy),
        WITH_STATE(test_scrape_ports_are_resolved_and_the_pods_annotation_comes_first),
        WITH_STATE(test_a_policy_reaches_only_a_host_network_pods_own_ports),
        WITH_STATE(test_a_wrong_scrape_annotation_is_named),
        WITH_STATE(test_selecting_on_the_mark_cannot_loop),
        WITH_STATE(test_with_no_label_a_pods_labels_are_never_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
