#include "collector/memory/work.h"

#include "collector/memory/meter.h"
#include "lib/base/error.h"
#include "lib/base/metrics.h"

/* Between two looks at the process, work may take this part of the limit unasked. */
#define STEPS_IN_LIMIT 512
#define LOOK_US 5000
#define POLL_US 20000
/* Work that waits half way may hold locks, so it soon lets go and waits at its start. */
#define MIDWAY_PATIENCE_US (2L * G_USEC_PER_SEC)
#define PATIENCE_US (120L * G_USEC_PER_SEC)
#define MAX_ATTEMPTS 8
/* Work and bodies this small are bounded by the number of workers and of callers. */
#define TINY_BYTES ((size_t)1 << 20)

typedef struct {
    const Work *work;
    const _Atomic int64_t *meter;

    /* The thread's own. */
    gint64 next_look;
    size_t peak, wanted;
    GError *refusal;
    bool steps_back, has_doubted, is_pledged;

    atomic_size_t used_when_asking;

    /* Written under the lock. */
    _Atomic int64_t baseline;
    size_t reserved;
    bool settled, was_passed;
} Claim;

static struct {
    GMutex lock;
    GCond changed;
    GList *claims;
    GQueue line;   /* those that wait for the right of way */
    Claim *leader; /* has it */
    guint last_caller;
    atomic_bool pressed; /* the leader is waiting for room */
    atomic_size_t body_bytes;
    atomic_ulong steps_back, refusals;
} all;

static _Thread_local Claim *own_claim;

static size_t used_by(const Claim *claim)
{
    int64_t used = atomic_load_explicit(claim->meter, memory_order_relaxed) - claim->baseline;
    return (size_t)MAX(used, 0);
}

static bool is_large(size_t bytes)
{
    return bytes > memory_share(SHARE_SMALL_WORK);
}

static bool is_abandoned(const Claim *claim)
{
    return claim->work->abandoned && claim->work->abandoned(claim->work->abandoned_data);
}

static void wait_for_change(void)
{
    g_cond_wait_until(&all.changed, &all.lock, g_get_monotonic_time() + POLL_US);
}

/* What the process would hold if all work but `except` took what it has reserved. A block counts
 * as taken before its pages are touched, so the `wary` count only what was there at the last ask.
 */
static size_t committed_bytes(const Claim *except, bool wary)
{
    size_t bytes = meter_resident_bytes();
    for (const GList *item = all.claims; item; item = item->next) {
        const Claim *claim = item->data;
        size_t used = wary ? claim->used_when_asking : used_by(claim);
        bytes += claim != except && claim->reserved > used ? claim->reserved - used : 0;
    }
    return bytes;
}

static size_t held_by_others(const Claim *claim)
{
    size_t bytes = 0;
    for (const GList *item = all.claims; item; item = item->next) {
        const Claim *other = item->data;
        /* What a step has taken so far may be counted once more as reserved. */
        size_t used = used_by(other), asking = other->used_when_asking;
        bytes +=
            other == claim ? 0 : used + (other->reserved > asking ? other->reserved - asking : 0);
    }
    return bytes;
}

static bool are_alike(const Claim *a, const Claim *b)
{
    return a->work->writes == b->work->writes && g_str_equal(a->work->caller, b->work->caller);
}

/* A caller's small work adds up, or it could fill the room that is kept for the others'. */
static bool counts_as_large(const Claim *claim, size_t need)
{
    for (const GList *item = all.claims; item; item = item->next) {
        const Claim *other = item->data;
        if (other != claim && are_alike(claim, other) && !is_large(other->reserved))
            need += other->reserved;
    }
    return claim->work->optional || is_large(need);
}

static size_t shortfall(const Claim *claim, size_t need)
{
    bool large = counts_as_large(claim, need);
    size_t used = used_by(claim), ceiling = memory_ceiling(large);
    size_t total = committed_bytes(claim, large) + (need > used ? need - used : 0);
    return total > ceiling ? total - ceiling : 0;
}

/* What the caches free was not this work's. */
static void reclaim(Claim *claim)
{
    g_mutex_unlock(&all.lock);
    int64_t before = *claim->meter;
    memory_reclaim();
    g_mutex_lock(&all.lock);
    claim->baseline += *claim->meter - before;
}

static bool refuse_for_now(GError **error)
{
    return fail_with(error, KILN_ERROR_UNAVAILABLE,
                     "other work holds too much of the collector's memory limit of %zu MiB; try "
                     "again",
                     memory_limit() >> 20);
}

static bool refuse(Claim *claim, bool for_now)
{
    if (for_now)
        return refuse_for_now(&claim->refusal);
    return fail_with(&claim->refusal, KILN_ERROR_LIMIT,
                     "this would take the collector too near its memory limit of %zu MiB: ask for "
                     "less at once, or give it more memory and raise --memory-limit",
                     memory_limit() >> 20);
}

static bool step_back(Claim *claim, size_t need)
{
    claim->steps_back = true;
    claim->wanted = need;
    return refuse(claim, true);
}

static void set_leader(Claim *claim)
{
    if (all.leader)
        all.last_caller = g_str_hash(all.leader->work->caller);
    all.leader = claim;
    all.pressed = false;
    g_cond_broadcast(&all.changed);
}

/* Another caller than the last goes first, and then a write. */
static const Claim *next_in_line(void)
{
    const Claim *best = NULL;
    int best_rank = -1;
    for (const GList *item = all.line.head; item; item = item->next) {
        const Claim *claim = item->data;
        int rank = (g_str_hash(claim->work->caller) != all.last_caller) * 2 + claim->work->writes;
        if (rank > best_rank) {
            best = claim;
            best_rank = rank;
        }
    }
    return best;
}

/* A write passes a read, but each read only once. */
static bool try_to_lead(Claim *claim)
{
    Claim *leader = all.leader;
    if (leader == claim)
        return true;
    bool passes = leader && claim->work->writes && !leader->work->writes && !leader->was_passed;
    if (!passes && (leader || (all.line.length && next_in_line() != claim)))
        return false;
    if (passes)
        leader->was_passed = true;
    set_leader(claim);
    return true;
}

/* The store takes one write at a time, so a caller's large ones would stand in line before others'.
 */
static bool has_large_twin(const Claim *claim)
{
    for (const GList *item = all.claims; item; item = item->next) {
        const Claim *other = item->data;
        if (other != claim && are_alike(claim, other) && is_large(other->reserved))
            return true;
    }
    return false;
}

static bool must_give_way(const Claim *claim, size_t need)
{
    const Claim *leader = all.leader;
    if (leader == claim || !is_large(need))
        return false;
    if (claim->work->writes && !is_large(claim->reserved) && has_large_twin(claim))
        return true;
    if (!leader || (claim->work->writes && !leader->work->writes))
        return false;
    /* The leader's own caller gains nothing by work that would only have to step back later. */
    return all.pressed || are_alike(claim, leader);
}

/* The first time, its own locks may have kept a cache from being freed, so it starts once more. */
static bool give_up(Claim *claim, size_t need, size_t missing)
{
    if (claim->has_doubted || need > memory_ceiling(true))
        return refuse(claim,
                      !is_large(need) || missing <= all.body_bytes - claim->work->body_bytes);
    claim->has_doubted = true;
    return step_back(claim, need);
}

/* At its start, work asks for what it needed last time, and makes do with what it can have. */
static bool find_room(Claim *claim, size_t *need, bool at_start)
{
    gint64 deadline = g_get_monotonic_time() + (at_start ? PATIENCE_US : MIDWAY_PATIENCE_US);
    while (!must_give_way(claim, *need)) {
        if (!shortfall(claim, *need))
            return true;
        reclaim(claim);
        size_t missing = shortfall(claim, *need), others = held_by_others(claim);
        if (!missing)
            return true;
        if (missing > others && !at_start)
            return give_up(claim, *need, missing - others);
        if (at_start && !is_large(others) && missing > others) {
            *need -= MIN(*need, missing);
            return true;
        }
        if (!try_to_lead(claim) || is_abandoned(claim))
            break;
        if (g_get_monotonic_time() > deadline)
            return at_start ? refuse(claim, true) : step_back(claim, *need);
        all.pressed = true;
        wait_for_change();
    }
    return step_back(claim, *need);
}

static bool find_spare_room(Claim *claim, size_t need)
{
    size_t missing = shortfall(claim, need);
    if (missing && is_large(need)) {
        reclaim(claim);
        missing = shortfall(claim, need);
    }
    return !missing ||
           refuse(claim, !is_large(need) || missing <= held_by_others(claim) + all.body_bytes);
}

/* It may use the room of small work, and other large work steps back to make up for it. */
static bool take_room(Claim *claim, size_t need)
{
    if (!shortfall(claim, need))
        return true;
    reclaim(claim);
    size_t room = held_by_others(claim) + memory_ceiling(false) - memory_ceiling(true);
    if (shortfall(claim, need) <= room)
        return true;
    refuse(claim, false);
    g_prefix_error(&claim->refusal, "only a part was stored, as the rest of ");
    return false;
}

static void look(Claim *claim, size_t need, bool at_start)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&all.lock);
    if (need > claim->reserved)
        need += memory_limit() / STEPS_IN_LIMIT;
    need = MAX(need, claim->reserved);
    if (claim->is_pledged       ? take_room(claim, need)
        : claim->work->optional ? find_spare_room(claim, need)
                                : find_room(claim, &need, at_start))
        claim->reserved = need;
    if (all.leader == claim && !claim->steps_back)
        all.pressed = false;
    claim->next_look = g_get_monotonic_time() + LOOK_US;
}

static bool check_refusal(const Claim *claim, GError **error)
{
    if (claim->refusal && error)
        g_propagate_error(error, g_error_copy(claim->refusal));
    return !claim->refusal;
}

static bool reserve(void *data, size_t more, GError **error)
{
    Claim *claim = data;
    size_t used = used_by(claim), need = used + more;
    atomic_store_explicit(&claim->used_when_asking, used, memory_order_relaxed);
    claim->peak = MAX(claim->peak, need);
    if (memory_limit() && !claim->refusal && !claim->settled &&
        MAX(need, claim->reserved) > TINY_BYTES &&
        (need > claim->reserved || g_get_monotonic_time() >= claim->next_look))
        look(claim, need, false);
    return check_refusal(claim, error);
}

/* Waits for the right of way, and then for as much as the last attempt had come to need. */
static bool await_turn(Claim *claim, GError **error)
{
    g_mutex_lock(&all.lock);
    g_queue_push_tail(&all.line, claim);
    while (!try_to_lead(claim) && !is_abandoned(claim))
        wait_for_change();
    g_queue_remove(&all.line, claim);
    g_mutex_unlock(&all.lock);
    if (is_abandoned(claim))
        return fail_with(error, KILN_ERROR_CANCELLED, "the request was cancelled");
    look(claim, claim->wanted, true);
    return check_refusal(claim, error);
}

static void give_back(Claim *claim)
{
    if (is_large(MAX(claim->peak, used_by(claim))))
        meter_trim();
    claim->peak = 0;
    claim->used_when_asking = 0;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&all.lock);
    claim->reserved = 0;
    claim->baseline = *claim->meter;
    g_cond_broadcast(&all.changed);
}

bool work_run(const Work *work, bool (*attempt)(void *data, GError **error), void *data,
              GError **error)
{
    Claim claim = {work, meter_of_thread(), .baseline = *meter_of_thread()};
    g_mutex_lock(&all.lock);
    all.claims = g_list_prepend(all.claims, &claim);
    g_mutex_unlock(&all.lock);
    MemoryGate outer = memory_swap_gate((MemoryGate){reserve, &claim});
    own_claim = &claim;

    GError *cause = NULL;
    bool done = false;
    for (unsigned count = 0; !done && count < MAX_ATTEMPTS && (!count || claim.steps_back);
         count++) {
        all.steps_back += claim.steps_back;
        claim.steps_back = false;
        g_clear_error(&claim.refusal);
        g_clear_error(&cause);
        done = (!count || await_turn(&claim, &cause)) && attempt(data, &cause);
        give_back(&claim);
    }

    own_claim = NULL;
    memory_swap_gate(outer);
    g_mutex_lock(&all.lock);
    all.claims = g_list_remove(all.claims, &claim);
    if (all.leader == &claim)
        set_leader(NULL);
    g_mutex_unlock(&all.lock);

    /* Work that stopped early may have gone on to blame something else. */
    if (!done && claim.refusal) {
        all.refusals++;
        g_clear_error(&cause);
        cause = g_steal_pointer(&claim.refusal);
    }
    g_clear_error(&claim.refusal);
    if (cause)
        g_propagate_error(error, cause);
    return done;
}

bool work_settle(GError **error)
{
    Claim *claim = own_claim;
    if (!claim || claim->settled)
        return true;
    if (!check_refusal(claim, error))
        return false;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&all.lock);
    claim->settled = true;
    claim->reserved = 0;
    if (all.leader == claim)
        set_leader(NULL);
    return true;
}

void work_pledge(void)
{
    Claim *claim = own_claim;
    if (!claim || claim->is_pledged)
        return;
    claim->is_pledged = true;
    claim->steps_back = false;
    g_clear_error(&claim->refusal);
}

bool work_is_pledged(void)
{
    return own_claim && own_claim->is_pledged;
}

bool work_is_waiting(void)
{
    return all.pressed;
}

bool memory_hold_body(size_t bytes, size_t held, GError **error)
{
    size_t ceiling = memory_ceiling(held > memory_share(SHARE_SMALL_WORK));
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&all.lock);
    if (memory_limit() && held > TINY_BYTES && committed_bytes(NULL, false) + bytes > ceiling)
        return refuse_for_now(error);
    all.body_bytes += bytes;
    return true;
}

void memory_release_body(size_t bytes)
{
    all.body_bytes -= bytes;
}

void work_write_metrics(GString *out)
{
    g_mutex_lock(&all.lock);
    size_t held = held_by_others(NULL), waiting = all.line.length + all.pressed;
    g_mutex_unlock(&all.lock);
    metrics_gauge(out, "kiln_memory_bytes", "Memory that counts toward --memory-limit.",
                  (double)meter_resident_bytes());
    metrics_gauge(out, "kiln_memory_work_bytes", "What running work holds or has reserved.",
                  (double)held);
    metrics_gauge(out, "kiln_memory_body_bytes", "What the bodies of requests hold.",
                  (double)all.body_bytes);
    metrics_gauge(out, "kiln_memory_waiting", "Work that waits for memory.", (double)waiting);
    metrics_counter(out, "kiln_memory_restarts_total",
                    "Times that work gave its memory back, to run again later.",
                    (double)all.steps_back);
    metrics_counter(out, "kiln_memory_refusals_total", "Work that was refused for its memory.",
                    (double)all.refusals);
}
