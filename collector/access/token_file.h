/* Tokens on disk, each with some words. Changes take effect within a second. */
#pragma once

#include <glib.h>

typedef struct TokenFile TokenFile;

/* One token a line, followed by its words. Lines that start with # are comments. */
TokenFile *token_file_open(const char *path, GError **error);

/* A folder of such files, as a Secret is mounted. A token's words are the names of the files that
 * hold it. */
TokenFile *token_file_open_folder(const char *path, GError **error);

void token_file_free(TokenFile *file);

/* A copy of the token's words, or NULL for an unknown token. Safe from any thread. */
char **token_file_find(TokenFile *file, const char *token);
