/* Sends the controller's writes: a few at a time, at a limited rate, with retries.
 *
 * It queues the keys of objects that may need a write, not the writes. Each is planned from the
 * current state just before it is sent, so a burst of changes costs one write, and a retry never
 * sends something out of date. Use it from the default main context's thread. */
#pragma once

#include "lib/kube/client.h"

/* The queue frees the members. */
typedef struct {
    const char *method; /* "PATCH", a merge patch, or "DELETE" */
    char *path;
    json_t *body;
    json_t *event; /* an Event to create once the write has succeeded, or NULL */
} Write;

/* Fills in the write that the object needs now; false if it needs none. */
typedef bool (*WritePlanner)(const char *key, Write *write, void *data);

typedef enum {
    LANE_URGENT, /* served first */
    LANE_BULK,
    LANE_COUNT,
} Lane;

typedef struct {
    guint64 written;
    guint64 failed;
    unsigned waiting;
} WriteStats;

typedef struct WriteQueue WriteQueue;

/* It starts paused. Twice `per_second` writes may go in a burst. */
WriteQueue *write_queue_new(KubeClient *client, unsigned per_second, WritePlanner plan, void *data);
void write_queue_free(WriteQueue *queue);

/* Has the key looked at. Nothing happens while paused. */
void write_queue_add(WriteQueue *queue, const char *key, Lane lane);

/* Pausing forgets the keys that wait. */
void write_queue_set_paused(WriteQueue *queue, bool paused);

WriteStats write_queue_stats(const WriteQueue *queue);
