/* Ten seconds of one run, as the batches that carry them. */
#pragma once

#include "agent/upload/epoch.h"

typedef struct {
    int64_t second;
    EpochSize needs; /* what the collector must have of the epoch to read it */
    GBytes *samples; /* packed */
} WindowBatch;

typedef struct {
    unsigned run;
    int64_t start;
    Epoch *epoch;    /* borrowed */
    GArray *batches; /* of WindowBatch; when sealed, the seal goes with the last */
    bool sealed;
    size_t bytes;

    GByteArray *pending; /* samples that no batch holds yet */
    GArray *active;      /* of (series, time), by series */
    uint64_t samples_dropped;
    uint32_t windows_dropped_before;

    unsigned batches_sent; /* on the present connection */
} Window;

Window *window_new(unsigned run, int64_t start, Epoch *epoch);
void window_free(Window *window);

/* Adds a profile that is on the epoch's table to the next batch. */
void window_add(Window *window, uint32_t series, const Profile *profile);

/* Ends a batch. The window's last second seals it. */
void window_end_batch(Window *window, int64_t second);

static inline bool window_is_sent(const Window *window)
{
    return window->sealed && window->batches_sent == window->batches->len;
}

/* The message for the first batch that is not sent yet, to a collector that has `*known` of the
 * epoch. Moves both on. */
GBytes *window_next_message(Window *window, EpochSize *known);
