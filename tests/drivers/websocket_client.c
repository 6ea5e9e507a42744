/* Runs lib/net/websocket_client with the options in a JSON argument. It sends "send" bytes, prints
 * the size and start of each message that comes, and ends with the error's code and message. */
#include <signal.h>
#include <stdio.h>

#include "lib/base/json.h"
#include "lib/net/websocket_client.h"

static unsigned number_at(const json_t *settings, const char *name)
{
    return json_integer_value(json_at(settings, name));
}

static WebSocket *socket_for(const json_t *settings, GError **error)
{
    WebSocketOptions options = {
        .url = json_string_at(settings, "url"),
        .path = json_string_at(settings, "path"),
        .headers = (const char *[]){json_string_at(settings, "header"), NULL},
        .proxy = json_string_at(settings, "proxy"),
        .tls.ca_file = json_string_at(settings, "ca_file"),
        .tls.ca_pem = json_string_at(settings, "ca_pem"),
        .tls.cert_file = json_string_at(settings, "cert_file"),
        .tls.cert_pem = json_string_at(settings, "cert_pem"),
        .tls.key_file = json_string_at(settings, "key_file"),
        .tls.key_pem = json_string_at(settings, "key_pem"),
        .tls.server_name = json_string_at(settings, "server_name"),
        .tls.insecure = json_is_true(json_at(settings, "insecure")),
        .connect_timeout_ms = number_at(settings, "connect_timeout_ms"),
        .silence_timeout_ms = number_at(settings, "silence_timeout_ms"),
        .max_message_bytes = number_at(settings, "max_message_bytes"),
    };
    return websocket_new(&options, error);
}

static void *cancel_at_end_of_input(void *socket)
{
    while (getchar() != EOF)
        ;
    websocket_cancel(socket);
    return NULL;
}

static void converse(WebSocket *socket, size_t send, GError **error)
{
    if (send > 0) {
        g_autoptr(GBytes) message = g_bytes_new_take(g_strnfill(send, 'k'), send);
        websocket_send_binary(socket, message);
        websocket_send_text(socket, "end");
    }
    for (;;) {
        g_autoptr(GBytes) message = NULL;
        if (!websocket_receive(socket, -1, &message, error))
            return;
        if (message)
            printf("%zu %.20s\n", g_bytes_get_size(message),
                   (const char *)g_bytes_get_data(message, NULL));
    }
}

int main(int argc, char **argv)
{
    signal(SIGPIPE, SIG_IGN);
    g_autoptr(json_t) settings = json_loads(argv[1], 0, NULL);
    g_autoptr(GError) error = NULL;
    g_autoptr(WebSocket) socket = socket_for(settings, &error);
    GThread *canceller = socket && json_at(settings, "cancel")
                             ? g_thread_new("cancel", cancel_at_end_of_input, socket)
                             : NULL;
    if (socket && websocket_connect(socket, &error))
        converse(socket, number_at(settings, "send"), &error);
    if (canceller)
        g_thread_join(canceller);

    static const char *const codes[] = {
        "failed",          "usage",  "invalid", "not_found",   "conflict",
        "unauthenticated", "denied", "limit",   "unavailable", "cancelled",
    };
    printf("%s %s\n", codes[error->code], error->message);
    return 0;
}
