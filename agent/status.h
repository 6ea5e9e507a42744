/* The agent's report on itself, which the collector keeps for `kubectl kiln status` and `why`.
 * docs/reference/diagnostics.md lists its members. */
#pragma once

#include "agent/sampler/ticker.h"
#include "agent/upload/uploader.h"

/* A status lists every pod, so a shorter one would outweigh the samples on the wire. */
#define STATUS_INTERVAL (10 * NS_PER_SECOND)

/* What the rates in the next status are measured from. */
typedef struct {
    int64_t started, reported; /* monotonic, in microseconds */
    double cpu_seconds;
    uint64_t outside_ns;
} StatusMeter;

StatusMeter status_meter_start(void);

/* Whether STATUS_INTERVAL has passed since the last status_add_figures. */
bool status_is_due(const StatusMeter *meter);

/* What even an agent that cannot start reports. `problem` is NULL if it is ready. */
json_t *status_new(const char *node, const GError *problem);

/* Adds the figures of sampling, cost and upload. `uploader` may be NULL. */
void status_add_figures(json_t *status, StatusMeter *meter, const Sampler *sampler,
                        const Ticker *ticker, Uploader *uploader);
