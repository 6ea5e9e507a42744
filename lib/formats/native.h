/* Kiln's own form of one profile, which loses nothing: the collector answers the plugin with it
 * (`format=kiln`). It is "KILN", then a ProfileMessage from proto/profile.proto. */
#pragma once

#include "lib/base/sink.h"
#include "lib/profile/profile.h"

bool native_recognize(GBytes *bytes);

/* Holds only the stacks that the samples use, whatever else their table has. */
void native_write(Sink *sink, const Profile *profile);
GBytes *native_encode(const Profile *profile);

Profile *native_decode(GBytes *bytes, GError **error);
