/* Finds growth that is only time under another name: a function that was renamed, split off from
 * its caller, or inlined into it. */
#pragma once

#include "lib/gate/yardstick.h"

/* A new array by site: whether such a move explains the growth of the function's self. A move may
 * cost `threshold` of the time that moved. `common_factor` is the Gate's. */
bool *moves_find(const Trial *trial, const Measures *measures, double common_factor,
                 double threshold);
