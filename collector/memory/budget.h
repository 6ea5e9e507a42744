/* The collector's one memory budget, which is --memory-limit. What outlasts a request takes its
 * bound from here, and what it can do without, it frees on demand. Work has the rest: see work.h.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Call before other threads start. With 0 there is always room, and shares are as at 1 GiB. */
void memory_set_limit(size_t bytes);
size_t memory_limit(void);

typedef enum {
    SHARE_QUERY_CACHE,   /* stacks kept for the next query; the least recently used go */
    SHARE_WRITER_TABLES, /* stacks kept for the next write; past it, the largest start afresh */
    SHARE_AGENT_TABLE,   /* the stack table that agents' streams share */
    SHARE_AGENT_SERIES,  /* the series that they declared; past it, those of ended pods go */
    SHARE_UNDECODED,     /* agents' messages that wait for a decoder; past it, senders pause */
    SHARE_UNCOMMITTED,   /* windows that wait for the store; past it, adding waits */
    SHARE_UNSENT,        /* rows for ClickHouse; past it, they are sent */
    SHARE_RECENT,        /* the last seconds, for new subscriptions */
    SHARE_LIVE,          /* the windows of subscriptions */
    SHARE_BODIES,        /* bodies of requests */
    SHARE_SMALL_WORK,    /* one piece of work, or one caller's bodies, before it counts as large */
} MemoryShare;

/* The most that it may hold. Shares add up to more than the limit, as few are full at once. */
size_t memory_share(MemoryShare share);

/* `reclaim` frees what is only kept for speed. It is called when memory is short, from any thread
 * and under any of that thread's locks, so it must skip what it cannot lock at once. */
typedef void MemoryReclaim(void *data);
void memory_add_reclaimer(MemoryReclaim *reclaim, void *data);

/* Waits for calls that are under way. */
void memory_remove_reclaimer(MemoryReclaim *reclaim, void *data);

/* Calls every reclaimer, and returns free pages to the kernel. */
void memory_reclaim(void);

/* How far the process may fill the limit. Large work stops sooner, which leaves room for small
 * work, and that leaves room for agents and for what the kernel holds. */
size_t memory_ceiling(bool large);

/* Whether the process could take `more` bytes as large work, without freeing anything. For what is
 * optional, such as keeping a cache. */
bool memory_is_spare(size_t more);

/* Whether even what is too slight to reserve must stop, although the caches have been freed. */
bool memory_is_exhausted(void);
