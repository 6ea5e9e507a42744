/* Small files of text that end in a line with their checksum. */
#pragma once

#include "lib/base/error.h"

/* Adds the last line to `text`, which is empty or ends in a line break. */
void text_seal(GString *text);

/* The lines before the last, or NULL if the checksum is not theirs. */
char **text_unseal(const char *text, size_t length);

/* Seals `text`, and replaces the file with it in one durable step. */
bool sealed_file_save(const char *path, GString *text, GError **error);

/* Its lines; none if there is no such file, and NULL if it is damaged or cannot be read. */
char **sealed_file_load(const char *path);
