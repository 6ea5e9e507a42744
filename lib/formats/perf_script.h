/* The text of `perf script`, with or without call graphs. */
#pragma once

#include "lib/formats/profile_file.h"

bool perf_script_recognize(GBytes *bytes);

/* Each event gives its count of samples and, if the text has periods, their sum. That of a clock is
 * `cpu`. */
ProfileFile *perf_script_decode(GBytes *bytes, GError **error);
