/* ProfileCapture's life cycle. All of it is in the status, so a new leader carries on from there:
 *
 *     Pending > WarmingUp > Running > Collecting > Completed, or Failed or Cancelled on the way
 *
 * The pods and the times are fixed on leaving Pending. Agents then start and stop by themselves. */
#pragma once

#include "controller/resource.h"

#define MAX_CAPTURE_PODS 100

typedef enum {
    CAPTURE_PENDING,
    CAPTURE_WARMING_UP,
    CAPTURE_RUNNING,
    CAPTURE_COLLECTING,
    CAPTURE_COMPLETED,
    CAPTURE_FAILED,
    CAPTURE_CANCELLED,
} CapturePhase;

typedef struct {
    Resource resource;
    char *id; /* the value of the `capture` label; a reused name gets a new one */
    CapturePhase phase;
    int64_t start;
    int64_t end;
    int64_t expiry; /* once it has ended */
} Capture;

void *capture_from_json(json_t *object);
void capture_free(void *item);

const char *capture_phase_name(CapturePhase phase);
bool capture_has_ended(const Capture *capture);

/* The capture that this pod's annotation should hold, or NULL. */
const Capture *capture_for_pod(const State *state, const PodInfo *pod);

/* The whole status that a capture which has not ended should have now.
 *
 * A missing pod, agent or mark may be a moment's lag, so it fails a capture only if it lasts.
 * `troubled_since` remembers that between calls, and starts as 0. */
json_t *capture_status(const State *state, const Capture *capture, int64_t now,
                       int64_t *troubled_since);
