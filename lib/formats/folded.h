/* Folded stacks: "main;parse;read 12" on each line. */
#pragma once

#include "lib/formats/profile_file.h"
#include "lib/profile/site_tree.h"

/* Gives one profile, of the type "samples". */
ProfileFile *folded_decode(GBytes *bytes, GError **error);

/* Root first and sorted. A ";" in a name becomes ":", and a control character U+FFFD. */
GBytes *folded_encode(const Profile *profile, Granularity by);
