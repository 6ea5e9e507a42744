/* The label and the annotation that a pod should have. */
#pragma once

#include "controller/state.h"

/* The annotation's value; NULL if the pod should not be a target. */
char *marks_desired(const State *state, const PodInfo *pod);

/* Whether the marks that are kept on pods are exactly those for `annotation`, which may be NULL. */
bool marks_match(const Settings *settings, const PodInfo *pod, const char *annotation);

/* The merge patch that sets them on the pod with this UID, and on no later pod of its name. */
json_t *marks_patch(const Settings *settings, const char *uid, const char *annotation);
