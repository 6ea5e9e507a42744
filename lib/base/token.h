/* Tokens as users save and paste them: a byte-order mark and white space round one are dropped. An
 * error names where the token came from, and never shows it. */
#pragma once

#include <glib.h>

/* Of service-account tokens for the collector. The API server itself refuses such a token. */
#define TOKEN_AUDIENCE "kiln"

char *token_parse(const char *text, size_t size, const char *origin, GError **error);
char *token_read_file(const char *path, GError **error);
