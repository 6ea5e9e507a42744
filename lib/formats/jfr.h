/* Java Flight Recorder files, from the JDK (11 and later) and from async-profiler.
 *
 * Only sample events, their stacks and the sampling intervals are read. The JVM's arguments,
 * properties and environment hold secrets, and never reach a profile. */
#pragma once

#include "lib/formats/profile_file.h"

bool jfr_recognize(GBytes *bytes);

/* Gives each kind of event as two types, a count and a weight. A chunk that is cut off or damaged
 * is left out with a warning; it fails only if no chunk can be read. */
ProfileFile *jfr_decode(GBytes *bytes, GError **error);
