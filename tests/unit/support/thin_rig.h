/* Thins an embedded store by hand, or gives it a size limit. */
#pragma once

#include "collector/store/embedded/plan.h"
#include "tests/unit/support/store_rig.h"

/* The hour, six hours or day from `start`, whether or not space is short. */
void rig_thin(Rig *rig, const char *namespace, Level level, int64_t start);

/* Reopens the store with this limit, and lets it catch up. */
void rig_limit(Rig *rig, uint64_t bytes);

/* Of every file in the folder. */
uint64_t rig_bytes(Rig *rig);
