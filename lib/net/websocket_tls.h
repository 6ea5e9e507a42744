/* The TLS settings of a WebSocket client. libwebsockets' own take one authority from memory, not a
 * bundle, and do not say why a certificate was rejected. */
#pragma once

#include <openssl/ssl.h>

#include "lib/net/http_client.h"

/* A context that accepts only a server called `name`. When it rejects one, it points `*rejection`
 * at the reason, a static string. */
SSL_CTX *websocket_tls_new(const HttpTls *tls, const char *name, const char **rejection,
                           GError **error);
