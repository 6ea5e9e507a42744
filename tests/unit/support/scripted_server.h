/* A loopback server that answers each request with the next of some given replies, byte for byte,
 * to show faults that a real server cannot be made to. Past the last reply it stays silent. */
#pragma once

#include "lib/kube/client.h"

/* Ends a reply to close the connection after it. */
#define THEN_CLOSE "\a"

/* The start of a reply whose body runs until the connection closes. */
#define REPLY(status) "HTTP/1.1 " #status " X\r\nConnection: close\r\n\r\n"

typedef struct ScriptedServer ScriptedServer;

/* `replies` ends with NULL, and is borrowed. */
ScriptedServer *scripted_server_new(const char *const *replies);
void scripted_server_free(ScriptedServer *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ScriptedServer, scripted_server_free)

const char *scripted_server_url(const ScriptedServer *server);

/* A client for this server. `user` is a kubeconfig's user, as YAML on one line. */
KubeClient *scripted_server_kube_client(const ScriptedServer *server, const char *user);

/* Waits for the next request, and returns it whole. It lasts until the next call. */
const char *scripted_server_next_request(ScriptedServer *server);

unsigned scripted_server_connections(const ScriptedServer *server);
