/* What a server's requests add up to, and what they must all obey. Any thread may use it. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>

typedef struct {
    size_t max_buffered_bytes;
    atomic_bool stopping;
    atomic_uint connections, queued, running;
    atomic_size_t buffered_bytes;
    atomic_ulong answers[6]; /* by the status's first digit */
    atomic_ulong abandoned;
} HttpLoad;
