#include "tests/unit/support/scripted_server.h"
#include "tests/unit/support/test.h"

#define HELLO "HTTP/1.1 200 OK\r\nContent-Length: 5\r\nX-Thing:  a b \r\n\r\nhello"
#define SERVER(...) scripted_server_new((const char *const[]){__VA_ARGS__, NULL})

static void assert_fails(HttpClientRequest request, KilnErrorCode code, const char *part)
{
    g_autoptr(HttpClient) client = http_client_new();
    g_autoptr(GError) error = NULL;
    assert_null(http_client_send(client, &request, &error));
    assert_error_contains(error, part);
    assert_int_equal(error->code, code);
    assert_null(strstr(error->message, "secret"));
}

static void test_two_requests_share_a_connection(void **state)
{
    g_autoptr(ScriptedServer) server = SERVER(HELLO, HELLO);
    g_autoptr(HttpClient) client = http_client_new();
    HttpClientRequest request = {"PUT", scripted_server_url(server),
                                 (const char *const[]){"A: b", NULL}, "body", 4};
    for (int i = 0; i < 2; i++) {
        g_autoptr(HttpResponse) response = http_client_send(client, &request, NULL);
        assert_string_equal(response->body, "hello");
        assert_string_equal(http_response_header(response, "x-thing"), "a b");
        const char *sent = scripted_server_next_request(server);
        assert_contains(sent, "PUT / HTTP/1.1");
        assert_contains(sent, "\r\nA: b\r\n");
        assert_contains(sent, "\r\n\r\nbody");
    }
    assert_int_equal(scripted_server_connections(server), 1);
}

static void test_a_body_past_the_limit_is_refused(void **state)
{
    g_autoptr(ScriptedServer) server = SERVER(HELLO);
    assert_fails((HttpClientRequest){.url = scripted_server_url(server), .max_bytes = 4},
                 KILN_ERROR_LIMIT, "limit of 4 bytes");
}

static void test_a_silent_server_times_out_and_secrets_stay_out_of_the_message(void **state)
{
    g_autoptr(ScriptedServer) server = SERVER("");
    g_autofree char *url = g_strdup_printf("http://me:secret@%s/?token=secret",
                                           scripted_server_url(server) + strlen("http://"));
    assert_fails((HttpClientRequest){.url = url, .idle_timeout_ms = 100}, KILN_ERROR_UNAVAILABLE,
                 "sent nothing for 0.1 s");
}

static bool cancel_on_data(const char *bytes, size_t size, void *cancel, GError **error)
{
    cancel_trigger(cancel);
    return true;
}

static void test_cancelling_ends_a_stream(void **state)
{
    g_autoptr(ScriptedServer) server = SERVER(REPLY(200) "start");
    g_autoptr(Cancel) cancel = cancel_new();
    assert_fails((HttpClientRequest){.url = scripted_server_url(server),
                                     .cancel = cancel,
                                     .on_data = cancel_on_data,
                                     .data = cancel},
                 KILN_ERROR_CANCELLED, "cancelled");
}

static void test_redirects_are_followed_only_on_request(void **state)
{
    const char *moved = "HTTP/1.1 302 X\r\nLocation: /there\r\nContent-Length: 0\r\n\r\n";
    g_autoptr(ScriptedServer) server = SERVER(moved, moved, HELLO);
    g_autoptr(HttpClient) client = http_client_new();
    HttpClientRequest request = {.url = scripted_server_url(server)};
    g_autoptr(HttpResponse) first = http_client_send(client, &request, NULL);
    assert_int_equal(first->status, 302);
    request.follow_redirects = true;
    g_autoptr(HttpResponse) second = http_client_send(client, &request, NULL);
    assert_string_equal(second->body, "hello");
}

static void test_other_schemes_and_broken_headers_are_refused(void **state)
{
    g_autoptr(ScriptedServer) server = SERVER(HELLO);
    const char *url = scripted_server_url(server);
    g_autofree char *ftp = g_strconcat("ftp", url + strlen("http"), NULL);
    assert_fails((HttpClientRequest){.url = ftp}, KILN_ERROR_USAGE, "http[s]://");
    assert_fails(
        (HttpClientRequest){.url = url, .headers = (const char *const[]){"T: secret\nB: c", NULL}},
        KILN_ERROR_USAGE, "header T holds a line break");
    assert_int_equal(scripted_server_connections(server), 0);
}

static void test_url_parts_are_escaped(void **state)
{
    g_autoptr(GString) url = g_string_new("/a");
    url_append_segment(url, "b/c?");
    url_append_segment(url, "..");
    url_append_query(url, "q", "{a=\"b&c\"}");
    url_append_query(url, "absent", NULL);
    url_append_query(url, "n", "1");
    assert_string_equal(url->str, "/a/b%2Fc%3F/%2E%2E?q=%7Ba%3D%22b%26c%22%7D&n=1");
    assert_true(url_is_loopback("http://[::1]:80/x"));
    assert_false(url_is_loopback("http://127.example.invalid/"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_two_requests_share_a_connection),
        cmocka_unit_test(test_a_body_past_the_limit_is_refused),
        cmocka_unit_test(test_a_silent_server_times_out_and_secrets_stay_out_of_the_message),
        cmocka_unit_test(test_cancelling_ends_a_stream),
        cmocka_unit_test(test_redirects_are_followed_only_on_request),
        cmocka_unit_test(test_other_schemes_and_broken_headers_are_refused),
        cmocka_unit_test(test_url_parts_are_escaped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
