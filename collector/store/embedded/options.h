/* The settings of the embedded store. */
#pragma once

#include <stdint.h>

typedef struct {
    const char *folder;      /* made if missing; one collector at a time may use it */
    int64_t retention;       /* 0 for DEFAULT_RETENTION */
    uint64_t retention_size; /* in bytes; 0 for no limit */

    /* A clock to use instead of time_now. No thread then keeps the store in order, and
     * embedded_store_maintain does. */
    const int64_t *clock;
} EmbeddedOptions;
