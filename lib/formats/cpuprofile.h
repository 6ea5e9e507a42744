/* V8's .cpuprofile, from Chrome's DevTools and `node --cpu-prof`. */
#pragma once

#include "lib/formats/profile_file.h"

bool cpuprofile_recognize(GBytes *bytes);

/* Gives `cpu` and `samples`, which leave out the time that the thread was idle, and `wall`. */
ProfileFile *cpuprofile_decode(GBytes *bytes, GError **error);
