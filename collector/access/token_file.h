/* Tokens on disk, each with some words. Changes take effect within a second. */
#pragma once

#include <glib.h>

typedef struct TokenFile TokenFile;

/* One token a line, followed by its namespaces. A bad line is an error. If one comes later, it is
 * logged, and a token may do only what both that file and the last good one allow. */
TokenFile *token_file_open(const char *path, GError **error);

/* A folder of files of bare tokens, as a Secret is mounted. A token's words are the names of the
 * files that hold it. A bad line is logged and left out. */
TokenFile *token_file_open_folder(const char *path, GError **error);

void token_file_free(TokenFile *file);

/* A copy of the token's words, or NULL for an unknown token. Safe from any thread. */
char **token_file_find(TokenFile *file, const char *token);
