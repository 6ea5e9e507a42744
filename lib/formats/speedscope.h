/* speedscope's own JSON format. */
#pragma once

#include "lib/profile/call_tree.h"

/* `title` may be NULL. */
GBytes *speedscope_encode(const Profile *profile, Granularity by, const char *title);
