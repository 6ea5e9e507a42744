/* What a JFR recording's execution samples stand for, from its jdk.ActiveSetting events. */
#pragma once

#include "lib/formats/jfr_chunk.h"

typedef struct {
    bool known;     /* false where the intervals are only the defaults */
    bool all_wall;  /* async-profiler's event=wall: every execution sample is wall time */
    bool also_wall; /* its wall=N beside another event: those with a thread state are */
    int64_t
        cpu_interval; /* in nanoseconds; 0 for an event that is not a clock, like cache-misses */
    int64_t wall_interval;
} JfrSettings;

/* Takes the chunk's settings. One that has none goes on with those of the chunk before. */
void jfr_settings_update(JfrSettings *settings, JfrChunk *chunk);
