#include "controller/capture.h"
#include "controller/marks.h"
#include "controller/planner.h"
#include "lib/base/time.h"
#include "tests/unit/support/cluster_state.h"
#include "tests/unit/support/test.h"

#define put(...) cluster_state_put(*state, __VA_ARGS__)
#define EPOCH INT64_C(1893456000) /* 2030-01-01T00:00:00Z */
#define RUNNING                                                                                    \
    "spec: {nodeName: n, containers: [{name: app}]}, "                                             \
    "status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}"
#define AGENT "metadata: {labels: {app.kubernetes.io/component: agent}}, " RUNNING
#define MARKED "metadata: {annotations: {kiln.dev/target: c-c}}, " RUNNING
#define OF_POD "target: {kind: Pod, name: p}"

static int64_t at(double seconds)
{
    return EPOCH * NS_PER_SECOND + (int64_t)(seconds * NS_PER_SECOND);
}

/* Does what the controller and the API server would at that time, and checks "PHASE REASON". */
static const Capture *step(State *state, const char *key, double seconds, int64_t *troubled,
                           const char *expected)
{
    const Capture *capture = state_get(state, KIND_CAPTURE, NULL, key);
    g_autoptr(json_t) object = json_deep_copy(capture->resource.object);
    json_object_set_new(object, "status", capture_status(state, capture, at(seconds), troubled));
    g_autofree char *actual = g_strdup_printf("%s %s", json_string_at(object, "status.phase"),
                                              json_string_at(object, "status.reason"));
    assert_string_equal(actual, expected);
    return cluster_state_put_json(state, KIND_CAPTURE, key, object);
}

/* The capture a/c of the pod a/p, from second 2 to 32. */
static void start_capture(void **state, int64_t *troubled)
{
    put(KIND_POD, "kiln/agent", AGENT);
    put(KIND_POD, "a/p", MARKED);
    put(KIND_CAPTURE, "a/c", "spec: {" OF_POD "}");
    step(*state, "a/c", 0, troubled, "WarmingUp Scheduled");
    step(*state, "a/c", 2, troubled, "Running Started");
}

static void test_a_capture_follows_the_clock_marks_only_its_pods_and_expires(void **state)
{
    int64_t troubled = 0;
    put(KIND_POD, "kiln/agent", AGENT);
    const PodInfo *pod = put(KIND_POD, "a/p", MARKED);
    const PodInfo *other = put(KIND_POD, "a/q", RUNNING);
    put(KIND_CAPTURE, "a/c",
        "spec: {" OF_POD ", warmup: 10s, duration: 5s, frequency: 5000, ttl: 1m}");
    const Capture *capture = step(*state, "a/c", 0.5, &troubled, "WarmingUp Scheduled");
    assert_string_equal(json_string_at(capture->resource.status, "selector"),
                        "{namespace=\"a\", capture=\"c-c\"}");

    g_autofree char *annotation = marks_desired(*state, pod);
    g_autoptr(PodTarget) target = pod_target_parse(annotation, 100000);
    assert_int_equal(target->capture->sampling.frequency, 999);
    assert_int_equal(target->capture->start, at(11));
    assert_int_equal(target->capture->end, at(16));
    assert_null(marks_desired(*state, other));

    step(*state, "a/c", 10.9, &troubled, "WarmingUp Scheduled");
    step(*state, "a/c", 11, &troubled, "Running Started");
    step(*state, "a/c", 16, &troubled, "Collecting Collecting");
    assert_null(marks_desired(*state, pod));
    step(*state, "a/c", 21.9, &troubled, "Collecting Collecting");
    step(*state, "a/c", 22, &troubled, "Completed Completed");

    Planner *planner = planner_new(*state);
    Write write = {0};
    assert_false(planner_plan(planner, KIND_CAPTURE, "a/c", at(82), &write));
    assert_true(planner_plan(planner, KIND_CAPTURE, "a/c", at(83), &write));
    assert_string_equal(write.method, "DELETE");
    g_free(write.path);
    json_decref(write.body);
    planner_free(planner);
}

static void test_a_pod_made_again_under_its_name_counts_as_deleted(void **state)
{
    int64_t troubled = 0;
    start_capture(state, &troubled);
    put(KIND_POD, "a/p", "metadata: {uid: second}, " RUNNING);
    step(*state, "a/c", 3, &troubled, "Failed PodDeleted");
}

static void test_a_pod_deleted_after_the_end_does_not_fail_it(void **state)
{
    int64_t troubled = 0;
    start_capture(state, &troubled);
    g_hash_table_remove(((State *)*state)->objects[KIND_POD], "a/p");
    step(*state, "a/c", 100, &troubled, "Completed Completed");
}

static void test_a_job_that_finishes_ends_it_early(void **state)
{
    int64_t troubled = 0;
    start_capture(state, &troubled);
    put(KIND_POD, "a/p", "status: {phase: Succeeded}");
    assert_int_equal(step(*state, "a/c", 4.5, &troubled, "Collecting PodsFinished")->end, at(5));
    step(*state, "a/c", 12, &troubled, "Completed Completed");
}

static void test_an_agent_may_blink_but_not_stay_away(void **state)
{
    int64_t troubled = 0;
    start_capture(state, &troubled);
    put(KIND_POD, "kiln/agent", "");
    step(*state, "a/c", 3, &troubled, "Running AgentAbsent");
    put(KIND_POD, "kiln/agent", AGENT);
    step(*state, "a/c", 4, &troubled, "Running Started");
    put(KIND_POD, "kiln/agent", "");
    put(KIND_POD, "a/impostor", AGENT);
    step(*state, "a/c", 10, &troubled, "Running AgentAbsent");
    step(*state, "a/c", 15, &troubled, "Failed AgentAbsent");
}

static void test_a_pod_that_never_got_its_mark_fails_it(void **state)
{
    int64_t troubled = 0;
    start_capture(state, &troubled);
    put(KIND_POD, "a/p", RUNNING);
    step(*state, "a/c", 3, &troubled, "Running NotMarked");
    step(*state, "a/c", 8, &troubled, "Failed NotMarked");
}

static void test_captures_of_one_pod_take_turns(void **state)
{
    int64_t troubled = 0;
    put(KIND_POD, "kiln/agent", AGENT);
    put(KIND_POD, "a/p", MARKED);
    put(KIND_CAPTURE, "a/c", "spec: {" OF_POD "}");
    put(KIND_CAPTURE, "a/d", "spec: {selector: {}}");
    step(*state, "a/d", 0, &troubled, "Pending Waiting");
    step(*state, "a/c", 0, &troubled, "WarmingUp Scheduled");
    step(*state, "a/d", 1, &troubled, "Pending Waiting");
    step(*state, "a/c", 32, &troubled, "Collecting Collecting");
    step(*state, "a/d", 32, &troubled, "WarmingUp Scheduled");
}

static void test_a_capture_with_no_pods_says_why(void **state)
{
    const char *const cases[][3] = {
        {"b/p", RUNNING, "check the name"},
        {"a/p", "spec: {containers: [{name: app}]}", "not running"},
        {"a/p", "spec: {containers: [{name: other}]}", "none of the containers"},
        {"a/p", "metadata: {annotations: {kiln.dev/profile: 'false'}}, " RUNNING, "opt out"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        int64_t troubled = 0;
        put(KIND_POD, cases[i][0], cases[i][1]);
        put(KIND_CAPTURE, "a/c", "spec: {" OF_POD ", containers: [app]}");
        step(*state, "a/c", 0, &troubled, "Pending NoPods");
        const Capture *capture = step(*state, "a/c", 5, &troubled, "Failed NoPods");
        assert_contains(json_string_at(capture->resource.status, "message"), cases[i][2]);
    }
}

static void test_more_than_a_hundred_pods_are_refused_at_once(void **state)
{
    int64_t troubled = 0;
    for (int i = 0; i <= MAX_CAPTURE_PODS; i++) {
        g_autofree char *key = g_strdup_printf("a/p%d", i);
        put(KIND_POD, key, RUNNING);
    }
    put(KIND_CAPTURE, "a/c", "spec: {selector: {}}");
    step(*state, "a/c", 0, &troubled, "Failed TooManyPods");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_STATE(test_a_capture_follows_the_clock_marks_only_its_pods_and_expires),
        WITH_STATE(test_a_pod_made_again_under_its_name_counts_as_deleted),
        WITH_STATE(test_a_pod_deleted_after_the_end_does_not_fail_it),
        WITH_STATE(test_a_job_that_finishes_ends_it_early),
        WITH_STATE(test_an_agent_may_blink_but_not_stay_away),
        WITH_STATE(test_a_pod_that_never_got_its_mark_fails_it),
        WITH_STATE(test_captures_of_one_pod_take_turns),
        WITH_STATE(test_a_capture_with_no_pods_says_why),
        WITH_STATE(test_more_than_a_hundred_pods_are_refused_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
