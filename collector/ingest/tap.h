/* What the ingest tells those who listen to it. */
#pragma once

#include "lib/profile/stack_table.h"

/* One agent's checked samples of one second. Each sample is tapped once, also when its window is
 * sent again; a resent second can be minutes old, and can stand for the earlier ones of its window.
 * A window reaches the store only after its last second was tapped. */
typedef struct {
    int64_t second; /* its start, in nanoseconds */

    /* Shared by all agents, and replaced about once an hour. To read it outside the tap, keep a
     * reference and hold `table_lock` for reading, briefly. Never add to it. */
    StackTable *table;
    GRWLock *table_lock;

    /* Of StoreEntry, with `active` unset. Neither the array nor anything in it changes again, so
     * g_array_ref keeps it all. */
    GArray *entries;

    const char *run_id; /* only while the tap runs */
} IngestSecond;

/* A copy, with no run id, that lasts until ingest_second_clear. */
static inline IngestSecond ingest_second_keep(const IngestSecond *second)
{
    return (IngestSecond){second->second, stack_table_ref(second->table), second->table_lock,
                          g_array_ref(second->entries)};
}

static inline void ingest_second_clear(void *data)
{
    IngestSecond *second = data;
    stack_table_unref(second->table);
    g_array_unref(second->entries);
}

/* Called on the decoding thread, which it should not hold up. */
typedef void IngestTap(const IngestSecond *second, void *data);

typedef void IngestStored(int64_t window, void *data);
