/* The architecture of the processes that are profiled. Runtimes ask here, and use no #ifdef, so
 * that one build of them can replay the stacks of both. */
#pragma once

#include <stdbool.h>

bool runtime_is_arm64(void);
