/* A flame graph as one SVG file, with tooltips and no script. */
#pragma once

#include "lib/profile/diff.h"

/* `title` may be NULL. */
GBytes *svg_encode(const Profile *profile, const TreeOptions *options, const char *title);

/* Widths are the new profile's. Orange frames grew and blue ones shrank. */
GBytes *svg_encode_diff(const Diff *diff, const TreeOptions *options, const char *title);
