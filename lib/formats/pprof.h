/* The pprof format. */
#pragma once

#include "lib/base/sink.h"
#include "lib/formats/profile_file.h"

/* True for the start of an uncompressed file, whole or cut off. */
bool pprof_recognize(GBytes *bytes);

/* Reads an uncompressed file. Each profile's pod_time is the file's duration, unless Kiln wrote the
 * file. */
ProfileFile *pprof_decode(GBytes *bytes, GError **error);

/* Gzipped, as the tools expect, and not. */
void pprof_write(Sink *sink, const Profile *profile);
GBytes *pprof_encode(const Profile *profile);
GBytes *pprof_encode_plain(const Profile *profile);
