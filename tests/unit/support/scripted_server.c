#include "tests/unit/support/scripted_server.h"

#include <arpa/inet.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/unit/support/test.h"

struct ScriptedServer {
    const char *const *replies;
    int listener;
    char *url;
    Cancel *cancel;
    GThread *thread;
    GAsyncQueue *requests;
    char *last_request;
    _Atomic unsigned connections;
};

static bool wait_readable(const ScriptedServer *server, int fd)
{
    struct pollfd fds[] = {{fd, POLLIN}, {cancel_fd(server->cancel), POLLIN}};
    return poll(fds, 2, -1) > 0 && !cancel_is_triggered(server->cancel);
}

static bool is_whole(const GString *request)
{
    const char *end = strstr(request->str, "\r\n\r\n");
    const char *length = strstr(request->str, "Content-Length:");
    return end && strlen(end + 4) >= (length ? g_ascii_strtoull(length + 15, NULL, 10) : 0);
}

static bool answer(ScriptedServer *server, int fd)
{
    g_autoptr(GString) request = g_string_new("");
    while (!is_whole(request)) {
        char bytes[4096];
        ssize_t size = wait_readable(server, fd) ? read(fd, bytes, sizeof bytes) : 0;
        if (size <= 0)
            return false;
        g_string_append_len(request, bytes, size);
    }
    g_async_queue_push(server->requests, g_strdup(request->str));
    const char *reply = *server->replies ? *server->replies++ : "";
    send(fd, reply, strcspn(reply, THEN_CLOSE), MSG_NOSIGNAL);
    return !g_str_has_suffix(reply, THEN_CLOSE);
}

static void *serve(void *data)
{
    ScriptedServer *server = data;
    while (wait_readable(server, server->listener)) {
        int fd = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC);
        server->connections++;
        while (answer(server, fd))
            continue;
        close(fd);
    }
    return NULL;
}

ScriptedServer *scripted_server_new(const char *const *replies)
{
    ScriptedServer *server = g_new0(ScriptedServer, 1);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    server->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(server->listener, (struct sockaddr *)&address, size), 0);
    assert_int_equal(listen(server->listener, 16), 0);
    assert_int_equal(getsockname(server->listener, (struct sockaddr *)&address, &size), 0);
    server->url = g_strdup_printf("http://127.0.0.1:%d", ntohs(address.sin_port));
    server->replies = replies;
    server->cancel = cancel_new();
    server->requests = g_async_queue_new_full(g_free);
    server->thread = g_thread_new("server", serve, server);
    return server;
}

void scripted_server_free(ScriptedServer *server)
{
    cancel_trigger(server->cancel);
    g_thread_join(server->thread);
    close(server->listener);
    cancel_free(server->cancel);
    g_async_queue_unref(server->requests);
    g_free(server->last_request);
    g_free(server->url);
    g_free(server);
}

const char *scripted_server_url(const ScriptedServer *server)
{
    return server->url;
}

KubeClient *scripted_server_kube_client(const ScriptedServer *server, const char *user)
{
    g_autofree char *text =
        g_strdup_printf("clusters: [{name: c, cluster: {server: '%s'}}]\n"
                        "users: [{name: u, user: %s}]\n"
                        "contexts: [{name: x, context: {cluster: c, user: u}}]\n",
                        server->url, user);
    g_autofree char *path = NULL;
    close(g_file_open_tmp(NULL, &path, NULL));
    assert_true(g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
    g_autoptr(GError) error = NULL;
    KubeClient *client = kube_client_open(path, "x", &error);
    unlink(path);
    assert_no_error(error);
    return client;
}

const char *scripted_server_next_request(ScriptedServer *server)
{
    g_free(server->last_request);
    server->last_request = g_async_queue_timeout_pop(server->requests, 60 * G_USEC_PER_SEC);
    assert_non_null(server->last_request);
    return server->last_request;
}

unsigned scripted_server_connections(const ScriptedServer *server)
{
    return server->connections;
}
