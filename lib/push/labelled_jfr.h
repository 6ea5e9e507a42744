/* A JFR recording with the labels that Pyroscope's Java SDK sends beside it. */
#pragma once

#include "lib/formats/profile_file.h"

/* Both are uncompressed. The labels of each event's contextId become its sample labels. */
ProfileFile *labelled_jfr_decode(GBytes *recording, GBytes *labels, GError **error);
