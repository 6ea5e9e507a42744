/* Stores profile files in the collector. */
#pragma once

#include "cli/remote/remote.h"
#include "lib/profile/labels.h"

/* The namespace decides who may see a profile, so it is the one that queries look in: that of -n,
 * of the labels themselves, or of the context. */
bool uploads_set_namespace(const Args *args, Remote *remote, Labels *labels, GError **error);

/* Returns the answer of POST /api/v1/profiles. `type` may be NULL. */
json_t *uploads_send(Remote *remote, GBytes *file, const char *type, const Labels *labels,
                     GError **error);
