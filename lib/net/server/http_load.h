/* What a server's requests add up to, and what they must all obey. Any thread may use it. */
#pragma once

#include <stdatomic.h>

#include "lib/net/server/scheduler.h"

/* How a server that has a budget keeps to it. */
typedef struct {
    /* Counts more bytes of bodies, or says that there is no room. `held` is all of the caller's. */
    bool (*hold_body)(size_t bytes, size_t held, GError **error);
    void (*release_body)(size_t bytes);

    /* Asked on a worker before a successful answer leaves. False drops that answer, and the handler
     * must give another. */
    bool (*settle)(GError **error);

    /* Whether anything waits for memory. */
    bool (*is_wanted)(void);
} HttpMemory;

typedef struct {
    Scheduler *scheduler;     /* NULL for a server that has nothing but probes */
    const HttpMemory *memory; /* may be NULL */
    atomic_bool stopping;
    atomic_uint connections;
    atomic_ulong answers[6]; /* by the status's first digit */
    atomic_ulong abandoned;
} HttpLoad;
