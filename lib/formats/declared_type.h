/* Folded stacks and some other formats do not say what they count, so the user does. */
#pragma once

#include "lib/formats/profile_file.h"

/* Like profile_file_pick, and makes that profile the default. The one profile of a file that
 * `is_untyped` is given the type. `type` is NAME, or NAME:UNIT where the name does not settle what
 * one count is: "alloc_space", "offcpu:us", "cpu:10ms", "retries:count". */
Profile *declared_type_pick(ProfileFile *file, const char *type, GError **error);
