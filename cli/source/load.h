/* Reads any source into one profile, narrowed and filtered as its flags say. */
#pragma once

#include "cli/source/query.h"

/* A query that finds nothing is an error, which says why. A file with no samples is not. */
Profile *source_load(Source *source, GError **error);

/* The same, and shows the profile's warnings. */
Profile *source_load_and_warn(Source *source, GError **error);

/* What a query finds, even if that is nothing. */
Profile *source_fetch(Source *source, GError **error);

/* The bytes of a file or a URL. */
GBytes *source_read(const Source *source, GError **error);
