/* speedscope's own JSON format. */
#pragma once

#include "lib/base/sink.h"
#include "lib/formats/profile_file.h"
#include "lib/profile/call_tree.h"

bool speedscope_recognize(GBytes *bytes);

/* Gives the types `time`, `memory` and `samples`, by the units that the file has. Where it has
 * several profiles, their names are the sample label `thread`. */
ProfileFile *speedscope_decode(GBytes *bytes, GError **error);

/* `title` may be NULL. */
void speedscope_write(Sink *sink, const Profile *profile, Granularity by, const char *title);
