#include "collector/store/embedded/plan.h"

int64_t level_span(Level level)
{
    static const int64_t spans[] = {WINDOW_NS,   NS_PER_MINUTE, 10 * NS_PER_MINUTE,
                                    NS_PER_HOUR, NS_PER_DAY,    6 * NS_PER_HOUR};
    return spans[level];
}

static uint64_t minute_bit(int64_t time)
{
    return UINT64_C(1) << (time % NS_PER_HOUR / NS_PER_MINUTE);
}

void stale_set_add(StaleSet *set, Level level, int64_t time)
{
    set->minutes[level] |= minute_bit(time);
}

bool steps_hold(Steps steps, int64_t start, int64_t span)
{
    if (start < steps.from || start + span > steps.to)
        return false;
    return !steps.step || span <= steps.step - (start - steps.from) % steps.step;
}

static Level coarsest_at(int64_t time, Steps steps, const StaleSet *stale)
{
    Level level = LEVEL_HOUR;
    while (level > LEVEL_WINDOW &&
           (time % level_span(level) || !steps_hold(steps, time, level_span(level)) ||
            stale->minutes[level] & minute_bit(time)))
        level--;
    return level;
}

unsigned plan_hour(int64_t hour, Span read, Steps steps, const StaleSet *stale, Piece *pieces)
{
    unsigned count = 0;
    for (int64_t time = MAX(hour, read.from); time < MIN(hour + NS_PER_HOUR, read.to);) {
        Level level = coarsest_at(time, steps, stale);
        if (!count || pieces[count - 1].level != level)
            pieces[count++] = (Piece){level, time};
        time += level_span(level);
        pieces[count - 1].to = time;
    }
    return count;
}
