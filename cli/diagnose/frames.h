/* The last step of `why`: whether a pod's samples show its own code. */
#pragma once

#include "cli/diagnose/checklist.h"
#include "lib/base/json.h"

/* `target` is the pod's entry in its agent's status, or NULL. No line stops the walk. */
void frames_check(Checklist *list, const json_t *target);
