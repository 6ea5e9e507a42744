/* Grafana asks for any step, and divides a sum by it. The store has only multiples of a window, so
 * its steps are cut and joined into those. */
#pragma once

#include "collector/query/selection.h"

typedef struct {
    const Selection *selection;
    double asked;  /* in nanoseconds */
    int64_t shown; /* the same, unless that would make too many points */
    int64_t read;  /* the store's */

    /* For snapshots, the caller's to set: StoreLine.held of a read of the whole selection. */
    const int64_t *held;
} PlotSteps;

/* Borrows the selection. Where `seconds` is not above 0, the step is a window. */
PlotSteps plot_steps_choose(const Selection *selection, double seconds);

/* A snapshot's average over [from, to), or what a sum comes to in the step that was asked for, at
 * its rate in that time. False if the line has nothing there. */
bool plot_steps_value(const PlotSteps *steps, const StoreLine *line, int64_t from, int64_t to,
                      double *value);
