/* Chooses which rows answer a range: the coarsest that fit. */
#pragma once

#include "collector/store/spans.h"
#include "lib/profile/profile.h"

/* How much time one row holds. Stored as numbers, so they are in no order after the hour. */
typedef enum {
    LEVEL_WINDOW,
    LEVEL_MINUTE,
    LEVEL_TEN_MINUTES,
    LEVEL_HOUR,
    LEVEL_DAY,
    LEVEL_SIX_HOURS,
} Level;

int64_t level_span(Level level);

/* The levels whose roll-ups are files of their own, the shortest first. */
static const Level FILE_ROLLUP_LEVELS[] = {LEVEL_SIX_HOURS, LEVEL_DAY};

#define WINDOWS_PER_HOUR (NS_PER_HOUR / WINDOW_NS)

/* The roll-ups of one service and hour that finer rows must stand in for. */
typedef struct {
    uint64_t minutes[LEVEL_HOUR + 1]; /* for each level, a bit for the minute at which one starts */
} StaleSet;

void stale_set_add(StaleSet *set, Level level, int64_t time);

/* The range in which roll-ups may answer, and the steps (0 for none) that none may straddle. */
typedef struct {
    int64_t from, to, step;
} Steps;

/* Whether [start, start + span) lies in the range and within one step. */
bool steps_hold(Steps steps, int64_t start, int64_t span);

/* The rows of one level that start in [from, to). */
typedef struct {
    Level level;
    int64_t from, to;
} Piece;

/* Covers the hour's part of `read` exactly once, in order. `pieces` has room for
 * WINDOWS_PER_HOUR; returns how many it holds. */
unsigned plan_hour(int64_t hour, Span read, Steps steps, const StaleSet *stale, Piece *pieces);
