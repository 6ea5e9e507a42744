/* The HTTP server's idle timeout, on a clock that the test moves. */
#include <netinet/in.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/net/server/http_server.h"
#include "tests/unit/support/test.h"

#define PATIENCE_SECONDS 120

static atomic_long coarse_seconds = 1000;

/* Takes the place of libc's. libmicrohttpd times connections by the coarse clock, which nothing
 * else here reads. */
int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    if (clock_id != CLOCK_MONOTONIC_COARSE)
        return (int)syscall(SYS_clock_gettime, clock_id, tp);
    *tp = (struct timespec){.tv_sec = coarse_seconds};
    return 0;
}

static int connect_to(const HttpServer *server)
{
    const char *port = strchr(http_server_address(server), ':') + 1;
    struct sockaddr_in address = {AF_INET, htons(g_ascii_strtoull(port, NULL, 10)),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int client = socket(AF_INET, SOCK_STREAM, 0);
    struct timeval patience = {PATIENCE_SECONDS};
    assert_int_equal(setsockopt(client, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience), 0);
    assert_int_equal(connect(client, (struct sockaddr *)&address, sizeof address), 0);
    return client;
}

static void assert_answers(int client)
{
    static const char request[] = "GET /healthz HTTP/1.1\r\nHost: kiln\r\n\r\n";
    assert_int_equal(send(client, request, strlen(request), MSG_NOSIGNAL), strlen(request));
    g_autoptr(GString) answer = g_string_new(NULL);
    for (char byte; !g_str_has_suffix(answer->str, "\r\n\r\nok\n"); g_string_append_c(answer, byte))
        assert_int_equal(recv(client, &byte, 1, 0), 1);
}

/* Each turn of the server's loop looks for idle connections, and a request takes several. */
static void let_pass(int seconds, int busy_client)
{
    coarse_seconds += seconds;
    assert_answers(busy_client);
    assert_answers(busy_client);
}

static void test_a_connection_is_closed_once_idle_for_60_seconds(void **state)
{
    HttpServerOptions options = {.listen = "127.0.0.1:0", .max_connections = 8};
    g_autoptr(HttpServer) server = http_server_start(&options, NULL);
    int idle = connect_to(server), busy = connect_to(server);
    assert_answers(idle);
    let_pass(0, busy);

    let_pass(59, busy);
    assert_answers(idle);
    let_pass(0, busy);

    let_pass(31, busy);
    let_pass(30, busy);
    assert_int_equal(recv(idle, &(char){0}, 1, 0), 0);
    close(idle);
    close(busy);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_connection_is_closed_once_idle_for_60_seconds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
