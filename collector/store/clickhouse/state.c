#include "collector/store/clickhouse/state.h"

bool clickhouse_prepare(ClickHouse *store, GError **error)
{
    if (g_atomic_int_get(&store->prepared))
        return true;
    uint64_t made;
    if (!schema_prepare(store->connection, &store->options, store->stopping, error) ||
        !facts_get(store->connection, FACT_MADE, store->stopping, &made, error))
        return false;
    store->made = made;
    g_atomic_int_inc(&store->preparations);
    g_atomic_int_set(&store->prepared, true);
    return true;
}

void clickhouse_note_write(ClickHouse *store, GError *error)
{
    if (error)
        g_atomic_int_set(&store->prepared, false);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->counters_lock);
    store_counters_note_write(&store->counters, error);
}
