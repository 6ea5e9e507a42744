/* Answers a daemon's /healthz, /readyz and /metrics. */
#pragma once

#include "lib/net/server/http_load.h"
#include "lib/net/server/http_request.h"

/* The callbacks run on one of the server's threads, one at a time, until the server is freed. */
typedef struct {
    /* False, with the reason, makes /readyz answer 503. NULL is always ready. */
    bool (*ready)(void *data, GError **error);
    /* Appends to /metrics with lib/base/metrics.h. */
    void (*metrics)(void *data, GString *out);
    void *data;
} Probes;

bool probes_match(const char *path);

/* `load` goes into the metrics. It is NULL for a server that has nothing but probes. */
void probes_answer(const Probes *probes, const HttpLoad *load, HttpRequest *request);
