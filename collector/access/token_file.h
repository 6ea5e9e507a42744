/* A file of tokens, one a line, each followed by the namespaces that it is limited to, if any.
 * Lines that start with # are comments. Changes take effect within a second. */
#pragma once

#include "collector/access/scope.h"

typedef struct TokenFile TokenFile;

TokenFile *token_file_open(const char *path, GError **error);
void token_file_free(TokenFile *file);

/* A new reference, or NULL for a token that the file lacks. Safe from any thread. */
Scope *token_file_find(TokenFile *file, const char *token);
