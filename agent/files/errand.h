/* Runs a call that may never return, as on a hung mount, in a thread that can be left behind.
 *
 * Each errand goes to a place. While one is overdue, others to the same place are refused at once,
 * so a hang costs one wait and one thread. Any thread may call this. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct {
    enum {
        PLACE_DEVICE,  /* the files of one file system */
        PLACE_ROOT,    /* the paths below a root directory, by its device */
        PLACE_TARGET,  /* the perf maps of a target */
        PLACE_MEMORY,  /* the memory of a target */
        PLACE_NOWHERE, /* never refused, for what has to be done sooner or later */
    } kind;
    uint64_t id;
} ErrandPlace;

typedef enum {
    ERRAND_DONE,
    ERRAND_OVERDUE, /* `run` may be using the box still */
    ERRAND_REFUSED,
} ErrandResult;

/* Calls `run(box)`, and waits up to `patience_ms` for it. `box` is from g_atomic_rc_box_new, and
 * the errand holds a reference of its own, which it releases with `clear` (which may be NULL). */
ErrandResult errand_run(ErrandPlace place, unsigned patience_ms, void (*run)(void *box), void *box,
                        GDestroyNotify clear);
