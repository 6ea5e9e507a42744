/* Drives a sampler from the default GMainContext, and hands on its samples as each second ends. */
#pragma once

#include "agent/sampler/sampler.h"

typedef struct {
    int64_t second;  /* the Unix second that has ended; a sample that waited for names is older */
    int64_t elapsed; /* ns since the last tick */
    StackTable *table;
    const GArray *samples; /* of TargetSample */
    uint64_t samples_dropped;
    bool last;
} Tick;

typedef struct {
    void (*on_tick)(const Tick *tick, void *data);
    void *data;
    bool keep_table; /* otherwise the table is replaced when it has grown large */
} TickerOptions;

typedef struct Ticker Ticker;

/* The sampler must outlive the ticker. */
Ticker *ticker_new(Sampler *sampler, const TickerOptions *options);
void ticker_free(Ticker *ticker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ticker, ticker_free)

/* Stops the sampler, waits up to `timeout` ns for names, and makes the last tick. */
void ticker_finish(Ticker *ticker, int64_t timeout);

/* Of the samples so far, the share in which every frame has a name; NAN if there were none. */
double ticker_named_share(const Ticker *ticker);
