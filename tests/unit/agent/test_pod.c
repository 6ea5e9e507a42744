#include "agent/targets/attribution.h"
#include "lib/profile/profile.h"
#include "tests/unit/support/test.h"

#define NOW INT64_C(1800000000)
#define CAP 500
#define ID(digit) digit "123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define HASH "9f86d081884c7d659a2feaa0c55ad015"
#define PLAIN "{'service': 'shop', 'frequency': 49}"
#define CAPTURE(more)                                                                              \
    "{'frequency': 49, 'capture': {'id': 'c1', 'start': '1800000010', 'end': '1800000040', " more  \
    "}}"

static char *with_double_quotes(const char *text)
{
    return g_strdelimit(g_strdup(text), "'", '"');
}

static json_t *object_with(const char *settings)
{
    g_autofree char *annotation = with_double_quotes(settings);
    return json_pack("{s{ss ss ss s{ss} s{ss}} s{ss} s{}}", "metadata", "namespace", "prod", "name",
                     "shop-0", "uid", "uid-1", "labels", TARGET_LABEL, "true", "annotations",
                     TARGET_ANNOTATION, annotation, "spec", "nodeName", "node-1", "status");
}

static json_t *add_container(json_t *object, const char *list, const char *name, const char *id)
{
    json_t *status = json_at(object, "status");
    if (!json_at(status, list))
        json_object_set_new(status, list, json_array());
    json_t *entry = json_pack("{ss ss+ s{s{}}}", "name", name, "containerID", "containerd://", id,
                              "state", "running");
    json_array_append_new(json_at(status, list), entry);
    return entry;
}

static Pod *pod_with(const char *settings)
{
    g_autoptr(json_t) object = object_with(settings);
    add_container(object, "containerStatuses", "app", ID("a"));
    add_container(object, "containerStatuses", "proxy", ID("b"));
    return pod_new(object, CAP, NOW);
}

static const char *capture_of(Pod *pod, const char *container, int64_t second)
{
    return labels_get(pod_sample_labels(pod, container, "cpu", second), "capture");
}

static void test_a_forged_annotation_cannot_pass_the_cap_or_move_the_pod(void **state)
{
    g_autoptr(Pod) pod = pod_with("{'frequency': 9000, 'labels': {'namespace': 'bank'}}");
    assert_int_equal(pod_frequency_at(pod, NOW), CAP);
    assert_string_equal(labels_get(pod_sample_labels(pod, "app", "cpu", NOW), "namespace"), "prod");

    g_autoptr(Pod) captured = pod_with(CAPTURE("'frequency': 9000"));
    assert_int_equal(pod_frequency_at(captured, NOW + 10), CAP);
}

static void test_a_static_pod_is_found_by_its_hash_but_not_by_another_pods_uid(void **state)
{
    g_autoptr(json_t) object = object_with(PLAIN);
    json_t *annotations = json_at(object, "metadata.annotations");
    json_object_set_new(annotations, "kubernetes.io/config.mirror", json_string(HASH));
    g_autoptr(Pod) pod = pod_new(object, CAP, NOW);
    assert_string_equal(pod_cgroup_uid(pod), HASH);

    json_object_set_new(annotations, "kubernetes.io/config.mirror",
                        json_string("0b1c2d3e-1111-2222-3333-444455556666"));
    assert_null(pod_new(object, CAP, NOW));
}

static void test_a_capture_has_its_seconds_after_the_warm_up(void **state)
{
    g_autoptr(Pod) pod = pod_with(CAPTURE("'frequency': 499"));
    for (int second = 0; second < 50; second++) {
        bool within = second >= 10 && second < 40;
        assert_int_equal(pod_frequency_at(pod, NOW + second), within ? 499 : 49);
        assert_string_equal(capture_of(pod, "app", NOW + second), within ? "c1" : "");
    }
}

static void test_a_capture_of_one_container_leaves_the_others_alone(void **state)
{
    g_autoptr(Pod) pod = pod_with(CAPTURE("'frequency': 9, 'containers': ['app']"));
    assert_int_equal(pod_frequency_at(pod, NOW + 10), 49);
    assert_string_equal(capture_of(pod, "app", NOW + 10), "c1");
    assert_string_equal(capture_of(pod, "proxy", NOW + 10), "");
}

static void test_a_cancelled_capture_ends_and_keeps_its_late_samples(void **state)
{
    g_autoptr(Pod) pod = pod_with(CAPTURE("'frequency': 499"));
    g_autoptr(json_t) cancelled = object_with(PLAIN);
    assert_true(pod_update(pod, cancelled, NOW + 19));
    assert_int_equal(pod_frequency_at(pod, NOW + 20), 49);
    assert_string_equal(capture_of(pod, "app", NOW + 19), "c1");
    assert_string_equal(capture_of(pod, "app", NOW + 20), "");
}

static void test_a_pod_with_no_types_is_not_sampled(void **state)
{
    g_autoptr(Pod) pod = pod_with("{'types': []}");
    assert_int_equal(pod_frequency_at(pod, NOW), 0);
}

static void test_init_ephemeral_and_restarted_containers_are_named(void **state)
{
    g_autoptr(Pod) pod = pod_with(PLAIN);
    g_autoptr(json_t) later = object_with(PLAIN);
    add_container(later, "initContainerStatuses", "migrate", ID("1"));
    add_container(later, "ephemeralContainerStatuses", "debugger", ID("2"));
    json_object_set_new(add_container(later, "containerStatuses", "app", ID("4")), "lastState",
                        json_pack("{s{ss}}", "terminated", "containerID", "cri-o://" ID("3")));
    pod_update(pod, later, NOW);

    assert_string_equal(pod_container_in(pod, ID("1")), "migrate");
    assert_string_equal(pod_container_in(pod, "docker-" ID("2") ".scope"), "debugger");
    assert_string_equal(pod_container_in(pod, ID("3")), "app");
    assert_string_equal(pod_container_in(pod, ID("4")), "app");
    assert_string_equal(pod_container_in(pod, ID("a")), "app");
    assert_null(pod_container_in(pod, ID("5")));

    pod_update(pod, later, NOW + 3600);
    assert_null(pod_container_in(pod, ID("a")));
    assert_string_equal(pod_container_in(pod, ID("4")), "app");
}

/* One tick, on a table of its own, with a sample in the group `group` unless that is NULL. Returns
 * "container:leaf" for each sample and "container:" for each empty profile. */
static char *run_tick(Attribution *attribution, const char *group, const char *function)
{
    g_autoptr(StackTable) table = stack_table_new();
    Tick tick = {.second = NOW, .elapsed = NS_PER_SECOND, .table = table};
    FrameId frame = stack_table_add_named_frame(table, function, FRAME_NATIVE);
    TargetSample sample = {.container = group, .second = NOW, .weight = 7};
    sample.stack = stack_table_push(table, STACK_ROOT, frame);
    if (group)
        attribution_add(attribution, &tick, &sample);

    g_autoptr(GPtrArray) profiles = profile_array_new();
    attribution_end_tick(attribution, &tick, true, profiles);
    GString *found = g_string_new("");
    for (guint i = 0; i < profiles->len; i++) {
        const Profile *profile = profiles->pdata[i];
        assert_int_equal(profile->pod_time, NS_PER_SECOND);
        g_string_append_printf(found, "%s%s:", i ? " " : "",
                               labels_get(profile->labels, "container"));
        for (guint j = 0; j < profile->samples->len; j++) {
            FrameId leaf = stack_table_stacks(table)[profile_samples(profile)[j].stack].frame;
            FunctionId named = stack_table_frames(table)[leaf].function;
            g_string_append(found,
                            stack_table_string(table, stack_table_functions(table)[named].name));
        }
    }
    return g_string_free(found, false);
}

static void expect_tick(Attribution *attribution, const char *group, const char *function,
                        const char *expected)
{
    g_autofree char *found = run_tick(attribution, group, function);
    assert_string_equal(found, expected);
}

static void test_samples_go_to_their_container_and_idle_ones_are_listed(void **state)
{
    g_autoptr(Pod) pod = pod_with(PLAIN);
    g_autoptr(Attribution) attribution = attribution_new(pod);
    expect_tick(attribution, ID("a"), "serve", "app:serve proxy:");
}

static void test_the_containers_filter_drops_the_others(void **state)
{
    g_autoptr(Pod) pod = pod_with("{'containers': ['app']}");
    g_autoptr(Attribution) attribution = attribution_new(pod);
    expect_tick(attribution, ID("b"), "route", "app:");
    expect_tick(attribution, "", "conmon", "app:");
    assert_int_equal(attribution_sample_count(attribution), 0);
}

static void test_samples_wait_for_the_status_to_name_their_container(void **state)
{
    g_autoptr(json_t) pending = object_with(PLAIN);
    g_autoptr(Pod) pod = pod_new(pending, CAP, NOW);
    g_autoptr(Attribution) attribution = attribution_new(pod);
    expect_tick(attribution, ID("a"), "early", "");
    expect_tick(attribution, NULL, "unrelated", "");

    g_autoptr(json_t) ended = object_with(PLAIN);
    json_object_del(add_container(ended, "containerStatuses", "job", ID("a")), "state");
    pod_update(pod, ended, NOW);
    expect_tick(attribution, NULL, "unrelated", "job:early");
}

static void test_samples_that_never_get_a_container_stay_with_the_pod(void **state)
{
    g_autoptr(json_t) pending = object_with(PLAIN);
    g_autoptr(Pod) pod = pod_new(pending, CAP, NOW);
    g_autoptr(Attribution) attribution = attribution_new(pod);
    expect_tick(attribution, ID("f"), "pause", "");
    for (int second = 1; second < HOLD_SECONDS; second++)
        expect_tick(attribution, NULL, "unrelated", "");
    expect_tick(attribution, NULL, "unrelated", ":pause");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_forged_annotation_cannot_pass_the_cap_or_move_the_pod),
        cmocka_unit_test(test_a_static_pod_is_found_by_its_hash_but_not_by_another_pods_uid),
        cmocka_unit_test(test_a_capture_has_its_seconds_after_the_warm_up),
        cmocka_unit_test(test_a_capture_of_one_container_leaves_the_others_alone),
        cmocka_unit_test(test_a_cancelled_capture_ends_and_keeps_its_late_samples),
        cmocka_unit_test(test_a_pod_with_no_types_is_not_sampled),
        cmocka_unit_test(test_init_ephemeral_and_restarted_containers_are_named),
        cmocka_unit_test(test_samples_go_to_their_container_and_idle_ones_are_listed),
        cmocka_unit_test(test_the_containers_filter_drops_the_others),
        cmocka_unit_test(test_samples_wait_for_the_status_to_name_their_container),
        cmocka_unit_test(test_samples_that_never_get_a_container_stay_with_the_pod),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
