/* An aggregation of stacks as DTrace prints it: indented frames, leaf first, then their value. */
#pragma once

#include "lib/formats/profile_file.h"

bool dtrace_recognize(GBytes *bytes);

/* Gives one profile, of the type "samples". Other keys become the sample label `key1`. */
ProfileFile *dtrace_decode(GBytes *bytes, GError **error);
