/* Tells an answer's reader when snapshots of pods that replaced each other were added up. */
#pragma once

#include "collector/query/selection.h"

/* Warns if the chosen series are snapshots, and hold two revisions of one workload. */
void rollouts_warn(Selection *selection);
