/* The controller's health and numbers, copied out of the main thread for /readyz and /metrics. */
#pragma once

#include "controller/capture.h"
#include "controller/write_queue.h"

typedef struct {
    char *problem; /* NULL when ready */
    bool leading;
    unsigned objects[KIND_COUNT];
    unsigned targets;
    unsigned captures[CAPTURE_CANCELLED + 1];
    WriteStats writes;
    guint64 corrections;
} Report;

/* Sets objects, targets and captures. */
void report_count_objects(Report *report, const State *state);

void report_write_metrics(const Report *report, GString *out);
