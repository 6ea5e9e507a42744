#include "tests/unit/support/scripted_server.h"
#include "tests/unit/support/test.h"

#define SERVER(...) scripted_server_new((const char *const[]){__VA_ARGS__, NULL})
#define LIST REPLY(200) "{\"metadata\":{\"resourceVersion\":\"7\"}}" THEN_CLOSE
#define BUSY(status, seconds, body)                                                                \
    "HTTP/1.1 " #status " X\r\nRetry-After: " #seconds                                             \
    "\r\nConnection: close\r\n\r\n" body THEN_CLOSE
#define NOT_READY "{\"kind\":\"Status\",\"message\":\"not ready\"}"

static void test_a_request_is_sent_again_once_retry_after_has_passed(void **state)
{
    g_autoptr(ScriptedServer) server =
        SERVER(BUSY(429, 1, "Too many requests"), BUSY(503, 0, NOT_READY), LIST);
    g_autoptr(KubeClient) client = scripted_server_kube_client(server, "{}");
    g_autoptr(GError) error = NULL;
    gint64 start = g_get_monotonic_time() / 1000;
    g_autoptr(json_t) list = kube_get(client, "/api/v1/pods", &error);
    assert_no_error(error);
    assert_string_equal(json_string_at(list, "metadata.resourceVersion"), "7");
    assert_true(g_get_monotonic_time() / 1000 >= start + 1000); /* which no load can make false */
    assert_int_equal(scripted_server_connections(server), 3);
}

static void test_a_wait_past_the_time_out_is_left_to_the_caller(void **state)
{
    g_autoptr(ScriptedServer) server = SERVER(BUSY(429, 600, "Too many requests"));
    g_autoptr(KubeClient) client = scripted_server_kube_client(server, "{}");
    g_autoptr(GError) error = NULL;
    assert_int_equal(kube_client_busy_ms(client), 0);
    assert_null(kube_get(client, "/api/v1/pods", &error));
    assert_error_contains(error, "HTTP 429: Too many requests");
    assert_in_range(kube_client_busy_ms(client), 30000, 750000);
}

static void test_a_request_is_sent_at_most_eleven_times(void **state)
{
    const char *replies[13] = {0};
    for (int i = 0; i < 12; i++)
        replies[i] = BUSY(429, 0, "");
    g_autoptr(ScriptedServer) server = scripted_server_new(replies);
    g_autoptr(KubeClient) client = scripted_server_kube_client(server, "{}");
    assert_null(kube_get(client, "/api/v1/pods", NULL));
    assert_int_equal(scripted_server_connections(server), 11);
}

static void test_what_a_proxied_service_failed_at_is_not_sent_again(void **state)
{
    g_autoptr(ScriptedServer) server = SERVER(BUSY(503, 0, "{\"error\":\"busy\"}"), LIST);
    g_autoptr(KubeClient) client = scripted_server_kube_client(server, "{}");
    g_autoptr(HttpResponse) response = kube_send(client, &(HttpClientRequest){.url = "/x"}, NULL);
    assert_int_equal(response->status, 503);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_request_is_sent_again_once_retry_after_has_passed),
        cmocka_unit_test(test_a_wait_past_the_time_out_is_left_to_the_caller),
        cmocka_unit_test(test_a_request_is_sent_at_most_eleven_times),
        cmocka_unit_test(test_what_a_proxied_service_failed_at_is_not_sent_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
