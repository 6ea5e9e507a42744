/* The profile types that the sampler's events make. */
#pragma once

#include "agent/sampler/sample.h"
#include "lib/profile/profile.h"

unsigned sample_type_count(void);
ProfileType sample_type_profile(SampleType type);

/* Whether a profile of `type` holds the events of the type `event`. */
bool sample_type_includes(SampleType type, SampleType event);

/* An error lists the types. `type` may be NULL. */
bool sample_type_parse(const char *name, SampleType *type, GError **error);
