/* The pprof format. */
#pragma once

#include "lib/formats/profile_file.h"

/* Reads an uncompressed file. Each profile's pod_time is the file's duration. */
ProfileFile *pprof_decode(GBytes *bytes, GError **error);

/* Gzipped, as the tools expect. */
GBytes *pprof_encode(const Profile *profile);
