#include "collector/grafana/steps.h"

#include <math.h>

#include "collector/query/usage.h"

#define MAX_STEPS 11000
#define MAX_READ_STEPS (2 * MAX_STEPS)

PlotSteps plot_steps_choose(const Selection *selection, double seconds)
{
    int64_t range = MAX(selection->query.to - selection->query.from, WINDOW_NS);
    double asked = seconds > 0 ? seconds * NS_PER_SECOND : WINDOW_NS;
    int64_t shown = (int64_t)fmax(round(fmin(asked, (double)range) / NS_PER_MS), 1) * NS_PER_MS;
    if (shown < range / MAX_STEPS)
        shown = window_ceil(range / MAX_STEPS);

    /* Exact to the window where that takes few enough steps. */
    int64_t read = shown % WINDOW_NS ? WINDOW_NS : shown;
    return (PlotSteps){selection, seconds > 0 ? fmin(asked, (double)INT64_MAX) : (double)shown,
                       shown, MAX(read, window_ceil(range / MAX_READ_STEPS))};
}

static bool average_held(const PlotSteps *steps, const StoreLine *line, int64_t from, int64_t to,
                         double *value)
{
    const StoreQuery *query = &steps->selection->query;
    double sum = 0, time = 0;
    bool present = false;
    for (int64_t i = (from - query->from) / steps->read; i < line->steps; i++) {
        int64_t start = query->from + i * steps->read, end = MIN(start + steps->read, query->to);
        if (start >= to)
            break;
        double part = (double)(MIN(end, to) - MAX(start, from)) / (double)(end - start);
        present |= line->present[i];
        sum += line->totals[i] * (double)line->held[i] * part;
        time += (double)steps->held[i] * part;
    }
    *value = sum / time;
    return present;
}

static bool sum_in_step(const PlotSteps *steps, const StoreLine *line, int64_t from, int64_t to,
                        double *value)
{
    const StoreQuery *query = &steps->selection->query;
    double sum = 0, time = 0;
    bool present = false;
    for (int64_t i = (from - query->from) / steps->read; i < line->steps; i++) {
        int64_t start = query->from + i * steps->read, end = MIN(start + steps->read, query->to);
        if (start >= to)
            break;
        int64_t elapsed = usage_elapsed(steps->selection, start, end, line);
        double shared = (double)(MIN(start + elapsed, to) - MAX(start, from));
        if (shared <= 0)
            continue;
        present |= line->present[i];
        sum += line->totals[i] * shared / (double)elapsed;
        time += line->present[i] || start < usage_known_until(steps->selection, line) ? shared : 0;
    }
    *value = sum * (steps->asked / time);
    return present;
}

bool plot_steps_value(const PlotSteps *steps, const StoreLine *line, int64_t from, int64_t to,
                      double *value)
{
    return (line->held ? average_held : sum_in_step)(steps, line, from, to, value);
}
