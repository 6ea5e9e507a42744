/* jemalloc's heap dumps, in the form heap_v2. */
#pragma once

#include "lib/formats/profile_file.h"

bool jemalloc_recognize(GBytes *bytes);

/* Gives the inuse_ types, and the alloc_ types of a dump made with prof_accum, scaled up from the
 * samples as jeprof does. A dump has no names: each frame is a binary and an offset. */
ProfileFile *jemalloc_decode(GBytes *bytes, GError **error);
