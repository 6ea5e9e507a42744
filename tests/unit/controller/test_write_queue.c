#include "controller/write_queue.h"
#include "tests/unit/support/scripted_server.h"
#include "tests/unit/support/test.h"

#define DONE REPLY(200) "{}" THEN_CLOSE

typedef struct {
    WriteQueue *queue;
    unsigned wanted; /* successful writes */
    GString *planned;
} Plan;

/* Writes to each key once, or to "again" until enough writes have succeeded. */
static bool plan_write(const char *key, Write *write, void *data)
{
    Plan *plan = data;
    if (g_str_equal(key, "again") ? write_queue_stats(plan->queue).written >= plan->wanted
                                  : strstr(plan->planned->str, key) != NULL)
        return false;
    g_string_append(plan->planned, key);
    *write = (Write){"PATCH", g_strconcat("/", key, NULL), json_object()};
    return true;
}

static void drain(WriteQueue *queue)
{
    while (write_queue_stats(queue).waiting > 0)
        g_main_context_iteration(NULL, true);
}

static void test_a_failed_write_is_retried_after_a_pause(void **state)
{
    g_autoptr(ScriptedServer) server = scripted_server_new(
        (const char *const[]){REPLY(500) THEN_CLOSE, REPLY(429) THEN_CLOSE, DONE, NULL});
    g_autoptr(KubeClient) client = scripted_server_kube_client(server, "{}");
    g_autoptr(GString) planned = g_string_new("");
    Plan plan = {write_queue_new(client, 100, plan_write, &plan), 1, planned};
    gint64 began = g_get_monotonic_time();
    write_queue_set_paused(plan.queue, false);
    write_queue_add(plan.queue, "again", LANE_BULK);
    drain(plan.queue);
    assert_int_equal(write_queue_stats(plan.queue).failed, 2);
    assert_int_equal(write_queue_stats(plan.queue).written, 1);
    assert_true(g_get_monotonic_time() - began >= 750000);
    write_queue_free(plan.queue);
}

static void test_writes_keep_to_the_rate_and_urgent_ones_go_first(void **state)
{
    g_autoptr(ScriptedServer) server =
        scripted_server_new((const char *const[]){DONE, DONE, DONE, NULL});
    g_autoptr(KubeClient) client = scripted_server_kube_client(server, "{}");
    g_autoptr(GString) planned = g_string_new("");
    Plan plan = {write_queue_new(client, 1, plan_write, &plan), 0, planned};
    gint64 began = g_get_monotonic_time();
    write_queue_add(plan.queue, "ignored", LANE_URGENT);
    write_queue_set_paused(plan.queue, false);
    write_queue_add(plan.queue, "a", LANE_BULK);
    write_queue_add(plan.queue, "b", LANE_BULK);
    write_queue_add(plan.queue, "c", LANE_BULK);
    write_queue_add(plan.queue, "c", LANE_URGENT);
    while (write_queue_stats(plan.queue).written < 3)
        g_main_context_iteration(NULL, true);
    assert_string_equal(planned->str, "cab");
    assert_true(g_get_monotonic_time() - began >= G_USEC_PER_SEC);
    write_queue_free(plan.queue);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_failed_write_is_retried_after_a_pause),
        cmocka_unit_test(test_writes_keep_to_the_rate_and_urgent_ones_go_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
