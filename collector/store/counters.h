/* What every engine counts, for its status and metrics. The engine guards them with a lock. */
#pragma once

#include "lib/base/error.h"

#include <stdint.h>

typedef struct {
    uint64_t bytes; /* on disk, when last measured */
    uint64_t commits, profiles_written, write_failures;
    uint64_t rollups_built, partitions_deleted;
    uint64_t rows_read, samples_read;
    char *write_error; /* of the last write, or NULL */
} StoreCounters;

/* Keeps a write's outcome, and logs a change. Whatever went wrong, the writer may try again later,
 * so `error` becomes KILN_ERROR_UNAVAILABLE. */
void store_counters_note_write(StoreCounters *counters, GError *error);

void store_counters_write(const StoreCounters *counters, size_t table_cache_bytes, GString *out);
