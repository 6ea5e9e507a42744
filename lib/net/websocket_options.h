/* Where a WebSocket connects to, and how. */
#pragma once

#include "lib/net/http_client.h"

typedef struct {
    const char *url;            /* ws, wss, http or https; its path is a prefix for `path` */
    const char *path;           /* such as "/api/v1/live"; may be NULL */
    const char *const *headers; /* "Name: value", ending with NULL; may be NULL */
    const char *proxy;          /* as for an HTTP request: "" connects directly */
    HttpTls tls;

    unsigned connect_timeout_ms; /* 0 is 5 s */
    unsigned silence_timeout_ms; /* 0 is 30 s; pings go out after a third of it */
    size_t max_message_bytes;    /* of one received message; 0 is 64 MiB */
} WebSocketOptions;
