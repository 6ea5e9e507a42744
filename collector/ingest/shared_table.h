/* The stack table that agents' tables are translated into. Nodes mostly run the same programs, so
 * one table for all takes far less memory than one each. It only grows; a new one takes over each
 * hour or at its bound, and the agents are then asked to end their epochs on the old one.
 *
 * Only one thread may call these. It adds to tables with the write lock held. */
#pragma once

#include "lib/profile/profile.h"

/* Replacing a table makes every agent send its stacks again, so a young one may be twice its share
 * of memory. */
#define SHARED_TABLE_YOUTH (10 * NS_PER_MINUTE)

typedef struct {
    StackTable *table;
    GRWLock *lock;
    GArray *depths; /* of uint16_t, by stack, as far as they have been worked out */
    int64_t made_at;
} SharedTable;

typedef struct {
    GRWLock lock; /* for every table, old and new */
    SharedTable *current;
    size_t series_bytes; /* that all agents' epochs hold */
} SharedTables;

void shared_tables_clear(SharedTables *tables);

/* A reference to the table for an epoch that starts now. */
SharedTable *shared_tables_take(SharedTables *tables, int64_t now);

bool shared_tables_is_current(SharedTables *tables, const SharedTable *shared, int64_t now);

void shared_table_unref(SharedTable *shared);

/* The number of frames of each stack, up to UINT16_MAX; valid until the table grows. */
const uint16_t *shared_table_depths(SharedTable *shared);
