/* The token that the plugin shows to the collector. It is never the user's own credential for the
 * cluster. */
#pragma once

#include "cli/frame/args.h"

/* From --token, --token-file or KILN_TOKEN, in that order, without the white space round it.
 * `*token` is NULL if the user gave none, or gave --service-account. */
bool token_from_user(const Args *args, char **token, GError **error);
