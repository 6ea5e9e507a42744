/* Gives callers fair turns at a server's workers, its queue and its room for bodies. Whatever one
 * caller sends or leaves unread, it is that caller's requests that wait or are refused.
 *
 * Each lane has workers and a queue of its own. A free worker goes to the caller that has the
 * fewest. A caller below its share does not even wait for one: it starts on a spare. A turn that
 * computes for long gives way to others. Any thread may call these, and none of them waits. */
#pragma once

#include "lib/base/error.h"

typedef enum {
    LANE_READ,
    LANE_WRITE,
    LANE_BULK, /* large writes, which have a quarter as many workers */
    LANE_COUNT,
} Lane;

typedef struct {
    unsigned workers;      /* of a lane, with as many spares */
    unsigned max_queued;   /* in a lane */
    size_t max_body_bytes; /* of all bodies at once */

    /* Each gets a ticket's item. `run` has a thread of its own. The others must not wait, nor call
     * the scheduler. */
    void (*run)(void *item);
    void (*send_body)(void *item);
    void (*refuse)(void *item, const GError *error);
} SchedulerOptions;

typedef struct Scheduler Scheduler;

Scheduler *scheduler_new(const SchedulerOptions *options);

/* Refuses what waits or comes later, and waits for what runs. */
void scheduler_stop(Scheduler *scheduler);

/* Every ticket must have been freed. */
void scheduler_free(Scheduler *scheduler);

typedef struct {
    unsigned running, queued;
} SchedulerLoad;
SchedulerLoad scheduler_load(Scheduler *scheduler);

/* One request, from its headers until its answer has been read. */
typedef struct Ticket Ticket;

Ticket *ticket_new(Scheduler *scheduler, const char *caller, Lane lane, void *item);

/* Not while it waits. */
void ticket_free(Ticket *ticket);

/* Leads to `send_body` or `refuse`. A large body waits for its caller's earlier ones. */
void ticket_await_body(Ticket *ticket, size_t declared_bytes);

/* Counts a piece of the body, unless the caller is past its share. `held` is set to the caller's.
 */
bool ticket_hold_body(Ticket *ticket, size_t bytes, size_t *held, GError **error);
void ticket_drop_body(Ticket *ticket);

/* Leads to `run` or `refuse`. */
void ticket_await_turn(Ticket *ticket);

/* Counts an answer that is held until the ticket is freed. A caller with much to read waits. */
void ticket_hold_answer(Ticket *ticket, size_t bytes);

/* Whether others wait in the lane of this running ticket. */
bool ticket_is_in_the_way(Ticket *ticket);
