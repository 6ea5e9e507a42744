/* The store that needs nothing but a folder: hourly SQLite files (see docs/storage.md). */
#pragma once

#include "collector/store/store.h"

typedef struct {
    const char *folder;      /* made if missing; one collector at a time may use it */
    int64_t retention;       /* 0 for DEFAULT_RETENTION */
    uint64_t retention_size; /* in bytes; 0 for no limit */

    /* A clock to use instead of time_now. No thread then keeps the store in order, and
     * embedded_store_maintain does. */
    const int64_t *clock;
} EmbeddedOptions;

Store *embedded_store_open(const EmbeddedOptions *options, GError **error);

/* Applies retention and builds every roll-up that is due. */
void embedded_store_maintain(Store *store);
