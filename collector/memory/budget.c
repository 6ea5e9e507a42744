#include "collector/memory/budget.h"

#include "collector/memory/meter.h"

#define LARGE_PERCENT 85
#define SMALL_PERCENT 93
#define LAST_PERCENT 96

static const unsigned MIB_PER_GIB[] = {
    [SHARE_QUERY_CACHE] = 192, [SHARE_WRITER_TABLES] = 256, [SHARE_AGENT_TABLE] = 128,
    [SHARE_AGENT_SERIES] = 64, [SHARE_UNDECODED] = 64,      [SHARE_UNCOMMITTED] = 64,
    [SHARE_RECENT] = 128,      [SHARE_LIVE] = 512,          [SHARE_BODIES] = 384,
    [SHARE_SMALL_WORK] = 32,   [SHARE_UNSENT] = 32,
};

typedef struct {
    MemoryReclaim *reclaim;
    void *data;
} Reclaimer;

static size_t limit;
static GRWLock reclaimers_lock;
static GSList *reclaimers;

void memory_set_limit(size_t bytes)
{
    meter_start();
    limit = bytes;
}

size_t memory_limit(void)
{
    return limit;
}

size_t memory_share(MemoryShare share)
{
    return (limit ? limit / 1024 : 1 << 20) * MIB_PER_GIB[share];
}

void memory_add_reclaimer(MemoryReclaim *reclaim, void *data)
{
    g_autoptr(GRWLockWriterLocker) locker = g_rw_lock_writer_locker_new(&reclaimers_lock);
    reclaimers =
        g_slist_prepend(reclaimers, g_memdup2(&(Reclaimer){reclaim, data}, sizeof(Reclaimer)));
}

void memory_remove_reclaimer(MemoryReclaim *reclaim, void *data)
{
    g_autoptr(GRWLockWriterLocker) locker = g_rw_lock_writer_locker_new(&reclaimers_lock);
    for (GSList *item = reclaimers; item; item = item->next) {
        Reclaimer *found = item->data;
        if (found->reclaim == reclaim && found->data == data) {
            reclaimers = g_slist_delete_link(reclaimers, item);
            g_free(found);
            return;
        }
    }
}

void memory_reclaim(void)
{
    g_autoptr(GRWLockReaderLocker) locker = g_rw_lock_reader_locker_new(&reclaimers_lock);
    for (const GSList *item = reclaimers; item; item = item->next)
        ((Reclaimer *)item->data)->reclaim(((Reclaimer *)item->data)->data);
    meter_trim();
}

size_t memory_ceiling(bool large)
{
    return limit ? limit / 100 * (large ? LARGE_PERCENT : SMALL_PERCENT) : SIZE_MAX;
}

bool memory_is_spare(size_t more)
{
    return !limit || meter_resident_bytes() + more <= memory_ceiling(true);
}

bool memory_is_exhausted(void)
{
    size_t most = limit / 100 * LAST_PERCENT;
    if (!limit || meter_resident_bytes() <= most)
        return false;
    memory_reclaim();
    return meter_resident_bytes() > most;
}
