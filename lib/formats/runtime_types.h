/* Runtimes and SDKs name one thing in many ways. These give pushed and scraped profiles the names
 * and units that Kiln's own have, so that they merge. */
#pragma once

#include "lib/formats/profile_file.h"

/* The type that a name stands for, as in "shop.lock_count" or a display name; NULL if unknown. */
const ProfileType *runtime_type_named(const char *name);

/* Renames each profile, and moves times to nanoseconds. `family` may be NULL: "mutex" or "block"
 * says which of Go's two it is. A count of samples is dropped beside a time; alone it becomes
 * `cpu`, or `wall` in that family, if `period` says how many nanoseconds a sample is. */
void runtime_types_apply(ProfileFile *file, const char *family, int64_t period);

/* Gives `profile` the type, multiplying its values by `factor`. */
void runtime_type_convert(Profile *profile, ProfileType type, double factor);
