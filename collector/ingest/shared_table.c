#include "collector/ingest/shared_table.h"

#include "collector/memory/budget.h"

static void clear_shared_table(void *data)
{
    SharedTable *shared = data;
    stack_table_unref(shared->table);
    g_array_unref(shared->depths);
}

void shared_table_unref(SharedTable *shared)
{
    g_rc_box_release_full(shared, clear_shared_table);
}

void shared_tables_clear(SharedTables *tables)
{
    g_clear_pointer(&tables->current, shared_table_unref);
    g_rw_lock_clear(&tables->lock);
}

static void retire_if_due(SharedTables *tables, int64_t now)
{
    const SharedTable *old = tables->current;
    if (!old)
        return;
    size_t most = now - old->made_at < SHARED_TABLE_YOUTH ? 2 * memory_share(SHARE_AGENT_TABLE)
                                                          : memory_share(SHARE_AGENT_TABLE);
    if (now / NS_PER_HOUR != old->made_at / NS_PER_HOUR || stack_table_bytes(old->table) > most)
        g_clear_pointer(&tables->current, shared_table_unref);
}

bool shared_tables_is_current(SharedTables *tables, const SharedTable *shared, int64_t now)
{
    retire_if_due(tables, now);
    return shared == tables->current;
}

SharedTable *shared_tables_take(SharedTables *tables, int64_t now)
{
    retire_if_due(tables, now);
    if (!tables->current) {
        GArray *depths = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(uint16_t)), 1);
        SharedTable shared = {stack_table_new(), &tables->lock, depths, now};
        tables->current = g_rc_box_dup(sizeof shared, &shared);
    }
    return g_rc_box_acquire(tables->current);
}

const uint16_t *shared_table_depths(SharedTable *shared)
{
    const StackNode *nodes = stack_table_stacks(shared->table);
    uint32_t known = shared->depths->len, count = stack_table_size(shared->table).stacks;
    uint16_t *depths = (uint16_t *)g_array_set_size(shared->depths, count)->data;
    for (StackId id = known; id < count; id++)
        depths[id] = MIN(depths[nodes[id].caller] + 1, UINT16_MAX);
    return depths;
}
