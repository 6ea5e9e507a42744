#include "lib/net/server/scheduler.h"

#include "lib/base/thread_priority.h"
#include "lib/base/time.h"

#define WORKERS_PER_BULK_WORKER 4
#define BULK_BYTES ((size_t)512 << 10)
#define MAX_UNREAD_BYTES ((size_t)16 << 20)
/* Parts of the room for bodies: what may be sent without asking, and a caller's other bodies. */
#define SMALL_BODIES_IN_ROOM 96
#define CALLERS_IN_ROOM 6
/* The CPU time after which a turn is long, and how often that is looked at. */
#define LONG_TURN_MS 4
/* Five steps of niceness leave a third of the CPU time. A long write may hold up other writes, so
 * it comes before long queries, and anybody's first query comes before a caller's others. */
#define WRITE_NICENESS 5
#define QUERY_NICENESS 10
#define EXTRA_NICENESS 15

typedef struct {
    char *name;
    unsigned tickets;
    GQueue waiting[LANE_COUNT];
    unsigned running[LANE_COUNT];
    guint64 last_turn;

    GQueue unsent; /* tickets whose bodies must wait */
    size_t declared_bytes, body_bytes, unread_bytes;
} Caller;

struct Ticket {
    Scheduler *scheduler;
    Caller *caller;
    Lane lane;
    void *item;
    size_t wanted_bytes, declared_bytes, body_bytes, unread_bytes;
};

/* It outlasts its ticket. */
typedef struct {
    Scheduler *scheduler;
    Caller *caller;
    Lane lane;
    void *item;
    int niceness; /* once it is long */
    GThread *thread;
    ThreadHandle handle; /* zeros until it has started */
} Turn;

struct Scheduler {
    SchedulerOptions options;
    GThread *dispatcher;

    GMutex lock;
    GCond changed;
    GHashTable *callers; /* by name; those with a ticket */
    unsigned running[LANE_COUNT], queued[LANE_COUNT], unsent;
    size_t body_bytes;
    guint64 turns;
    GQueue fresh; /* of Turn: those that run, and are not yet long */
    GQueue ended; /* of Turn, to be joined */
    bool stopping;
};

static void caller_release(Scheduler *scheduler, Caller *caller)
{
    if (--caller->tickets)
        return;
    g_hash_table_remove(scheduler->callers, caller->name);
    g_free(caller->name);
    g_free(caller);
}

static void refuse(Ticket *ticket)
{
    const Scheduler *scheduler = ticket->scheduler;
    g_autoptr(GError) error = NULL;
    if (scheduler->stopping)
        fail_with(&error, KILN_ERROR_UNAVAILABLE, "the server is stopping; try again");
    else
        fail_with(&error, KILN_ERROR_UNAVAILABLE,
                  "the limit of %u waiting requests is reached; try again",
                  scheduler->options.max_queued);
    scheduler->options.refuse(ticket->item, error);
}

static Caller *next_caller(Scheduler *scheduler, Lane lane)
{
    Caller *best = NULL;
    unsigned active = 0;
    GHashTableIter callers;
    g_hash_table_iter_init(&callers, scheduler->callers);
    for (Caller *caller; g_hash_table_iter_next(&callers, NULL, (void **)&caller);) {
        active += caller->running[lane] || caller->waiting[lane].length;
        if (!caller->waiting[lane].length ||
            (lane == LANE_READ && caller->unread_bytes > MAX_UNREAD_BYTES))
            continue;
        if (!best || caller->running[lane] < best->running[lane] ||
            (caller->running[lane] == best->running[lane] && caller->last_turn < best->last_turn))
            best = caller;
    }
    unsigned workers = scheduler->options.workers, running = scheduler->running[lane];
    if (lane == LANE_BULK)
        workers = MAX(workers / WORKERS_PER_BULK_WORKER, 1);
    if (!best || running < workers)
        return best;
    /* Half of the spares are kept for callers that have nothing running. */
    unsigned own = best->running[lane], spares = own ? workers / 2 : workers;
    return running < workers + spares && own < MAX(workers / active, 1) ? best : NULL;
}

static void *run_turn(void *data)
{
    Turn *turn = data;
    Scheduler *scheduler = turn->scheduler;
    g_mutex_lock(&scheduler->lock);
    turn->handle = thread_handle();
    g_mutex_unlock(&scheduler->lock);
    scheduler->options.run(turn->item);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scheduler->lock);
    g_queue_remove(&scheduler->fresh, turn);
    turn->caller->running[turn->lane]--;
    scheduler->running[turn->lane]--;
    caller_release(scheduler, turn->caller);
    g_queue_push_tail(&scheduler->ended, turn);
    g_cond_signal(&scheduler->changed);
    return NULL;
}

static Turn *take_turn(Scheduler *scheduler)
{
    for (Lane lane = LANE_COUNT; lane-- > 0;) {
        Caller *caller = scheduler->queued[lane] ? next_caller(scheduler, lane) : NULL;
        if (!caller)
            continue;
        const Ticket *ticket = g_queue_pop_head(&caller->waiting[lane]);
        Turn turn = {scheduler, caller, lane, ticket->item,
                     lane != LANE_READ       ? WRITE_NICENESS
                     : caller->running[lane] ? EXTRA_NICENESS
                                             : QUERY_NICENESS};
        caller->tickets++;
        caller->running[lane]++;
        caller->last_turn = ++scheduler->turns;
        scheduler->queued[lane]--;
        scheduler->running[lane]++;
        g_queue_push_tail(&scheduler->fresh, g_memdup2(&turn, sizeof turn));
        return g_queue_peek_tail(&scheduler->fresh);
    }
    return NULL;
}

static unsigned sum_of(const unsigned *by_lane)
{
    return by_lane[LANE_READ] + by_lane[LANE_WRITE] + by_lane[LANE_BULK];
}

static void lower_long_turns(Scheduler *scheduler)
{
    for (GList *link = scheduler->fresh.head, *next; link; link = next) {
        const Turn *turn = link->data;
        next = link->next;
        if (turn->handle.id && thread_cpu_ns(turn->handle) > LONG_TURN_MS * NS_PER_MS) {
            thread_lower_priority(turn->handle, turn->niceness);
            g_queue_delete_link(&scheduler->fresh, link);
        }
    }
}

static void wait_for_change(Scheduler *scheduler)
{
    lower_long_turns(scheduler);
    if (scheduler->fresh.length)
        g_cond_wait_until(&scheduler->changed, &scheduler->lock,
                          g_get_monotonic_time() + LONG_TURN_MS * G_TIME_SPAN_MILLISECOND);
    else
        g_cond_wait(&scheduler->changed, &scheduler->lock);
}

/* Threads start from here, as they inherit their starter's niceness. */
static void *dispatch(void *data)
{
    Scheduler *scheduler = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scheduler->lock);
    while (!scheduler->stopping || sum_of(scheduler->running) || scheduler->ended.length) {
        Turn *next = take_turn(scheduler);
        g_autofree Turn *ended = next ? NULL : g_queue_pop_head(&scheduler->ended);
        if (!next && !ended) {
            wait_for_change(scheduler);
            continue;
        }
        g_mutex_unlock(&scheduler->lock);
        if (next)
            next->thread = g_thread_new("worker", run_turn, next);
        else
            g_thread_join(ended->thread);
        g_mutex_lock(&scheduler->lock);
    }
    return NULL;
}

Scheduler *scheduler_new(const SchedulerOptions *options)
{
    Scheduler *scheduler = g_new0(Scheduler, 1);
    scheduler->options = *options;
    scheduler->callers = g_hash_table_new(g_str_hash, g_str_equal);
    scheduler->dispatcher = g_thread_new("scheduler", dispatch, scheduler);
    return scheduler;
}

static void refuse_all(GQueue *tickets, unsigned *count)
{
    *count -= tickets->length;
    while (tickets->length)
        refuse(g_queue_pop_head(tickets));
}

void scheduler_stop(Scheduler *scheduler)
{
    g_mutex_lock(&scheduler->lock);
    scheduler->stopping = true;
    GHashTableIter callers;
    g_hash_table_iter_init(&callers, scheduler->callers);
    for (Caller *caller; g_hash_table_iter_next(&callers, NULL, (void **)&caller);) {
        refuse_all(&caller->unsent, &scheduler->unsent);
        for (Lane lane = 0; lane < LANE_COUNT; lane++)
            refuse_all(&caller->waiting[lane], &scheduler->queued[lane]);
    }
    g_cond_signal(&scheduler->changed);
    g_mutex_unlock(&scheduler->lock);
    g_thread_join(scheduler->dispatcher);
}

void scheduler_free(Scheduler *scheduler)
{
    g_hash_table_unref(scheduler->callers);
    g_free(scheduler);
}

SchedulerLoad scheduler_load(Scheduler *scheduler)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scheduler->lock);
    return (SchedulerLoad){sum_of(scheduler->running),
                           sum_of(scheduler->queued) + scheduler->unsent};
}

Ticket *ticket_new(Scheduler *scheduler, const char *name, Lane lane, void *item)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scheduler->lock);
    Caller *caller = g_hash_table_lookup(scheduler->callers, name);
    if (!caller) {
        caller = g_new0(Caller, 1);
        caller->name = g_strdup(name);
        /* Or one that sends a request at a time would always pass one that has waited. */
        caller->last_turn = scheduler->turns;
        g_hash_table_insert(scheduler->callers, caller->name, caller);
    }
    caller->tickets++;
    return g_memdup2(&(Ticket){scheduler, caller, lane, item}, sizeof(Ticket));
}

static void send_bodies(Scheduler *scheduler, Caller *caller)
{
    size_t room = scheduler->options.max_body_bytes / CALLERS_IN_ROOM;
    for (Ticket *next; (next = g_queue_peek_head(&caller->unsent));) {
        if (caller->declared_bytes && caller->declared_bytes + next->wanted_bytes > room)
            return;
        g_queue_pop_head(&caller->unsent);
        scheduler->unsent--;
        caller->declared_bytes += next->declared_bytes = next->wanted_bytes;
        scheduler->options.send_body(next->item);
    }
}

void ticket_await_body(Ticket *ticket, size_t declared_bytes)
{
    Scheduler *scheduler = ticket->scheduler;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scheduler->lock);
    if (declared_bytes <= scheduler->options.max_body_bytes / SMALL_BODIES_IN_ROOM) {
        scheduler->options.send_body(ticket->item);
    } else if (scheduler->stopping ||
               ticket->caller->unsent.length >= scheduler->options.max_queued) {
        refuse(ticket);
    } else {
        ticket->wanted_bytes = declared_bytes;
        g_queue_push_tail(&ticket->caller->unsent, ticket);
        scheduler->unsent++;
        send_bodies(scheduler, ticket->caller);
    }
}

/* A caller may take three quarters of what the others leave, so some is always left. */
bool ticket_hold_body(Ticket *ticket, size_t bytes, size_t *held, GError **error)
{
    Scheduler *scheduler = ticket->scheduler;
    Caller *caller = ticket->caller;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scheduler->lock);
    size_t room = scheduler->options.max_body_bytes;
    if (MAX(ticket->declared_bytes, ticket->body_bytes + bytes) > room / 4 * 3)
        return fail_with(error, KILN_ERROR_LIMIT,
                         "the body is past the %zu MiB that the server's memory allows for one",
                         room / 4 * 3 >> 20);
    if (caller->body_bytes + bytes > (room - (scheduler->body_bytes - caller->body_bytes)) / 4 * 3)
        return fail_with(error, KILN_ERROR_UNAVAILABLE,
                         "this caller's bodies hold its share of the limit of %zu MiB; try again",
                         room >> 20);
    ticket->body_bytes += bytes;
    scheduler->body_bytes += bytes;
    *held = caller->body_bytes += bytes;
    return true;
}

void ticket_drop_body(Ticket *ticket)
{
    Scheduler *scheduler = ticket->scheduler;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scheduler->lock);
    scheduler->body_bytes -= ticket->body_bytes;
    ticket->caller->body_bytes -= ticket->body_bytes;
    ticket->caller->declared_bytes -= ticket->declared_bytes;
    ticket->body_bytes = ticket->declared_bytes = 0;
    send_bodies(scheduler, ticket->caller);
}

/* Refuses the newest of the caller with the most waiting, if that is more than `own` would have. */
static bool make_place(Scheduler *scheduler, const Caller *own, Lane lane)
{
    GQueue *longest = NULL;
    GHashTableIter callers;
    g_hash_table_iter_init(&callers, scheduler->callers);
    for (Caller *caller; g_hash_table_iter_next(&callers, NULL, (void **)&caller);) {
        if (caller->waiting[lane].length > (longest ?: &own->waiting[lane])->length)
            longest = &caller->waiting[lane];
    }
    if (!longest)
        return false;
    scheduler->queued[lane]--;
    refuse(g_queue_pop_tail(longest));
    return true;
}

void ticket_await_turn(Ticket *ticket)
{
    Scheduler *scheduler = ticket->scheduler;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scheduler->lock);
    if (ticket->lane == LANE_WRITE && ticket->body_bytes > BULK_BYTES)
        ticket->lane = LANE_BULK;
    Lane lane = ticket->lane;
    if (scheduler->stopping || (scheduler->queued[lane] >= scheduler->options.max_queued &&
                                !make_place(scheduler, ticket->caller, lane))) {
        refuse(ticket);
        return;
    }
    g_queue_push_tail(&ticket->caller->waiting[lane], ticket);
    scheduler->queued[lane]++;
    g_cond_signal(&scheduler->changed);
}

void ticket_hold_answer(Ticket *ticket, size_t bytes)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ticket->scheduler->lock);
    ticket->unread_bytes += bytes;
    ticket->caller->unread_bytes += bytes;
}

bool ticket_is_in_the_way(Ticket *ticket)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ticket->scheduler->lock);
    return ticket->scheduler->queued[ticket->lane];
}

void ticket_free(Ticket *ticket)
{
    Scheduler *scheduler = ticket->scheduler;
    ticket_drop_body(ticket);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scheduler->lock);
    if (ticket->caller->unread_bytes > MAX_UNREAD_BYTES)
        g_cond_signal(&scheduler->changed);
    ticket->caller->unread_bytes -= ticket->unread_bytes;
    caller_release(scheduler, ticket->caller);
    g_free(ticket);
}
