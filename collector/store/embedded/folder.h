/* The store's folder: its lock, and the one small file that says which format it holds. */
#pragma once

#include <stdint.h>

#include "lib/base/error.h"

#define VERSION_FILE "format-version"
#define STORE_FORMAT_VERSION 3
#define OLDEST_STORE_FORMAT_VERSION 2

typedef struct Folder Folder;

/* Makes and locks the folder. One of a format that is not read is refused, untouched. */
Folder *folder_open(const char *path, GError **error);
void folder_close(Folder *folder);

const char *folder_path(const Folder *folder);

/* Call it before making or changing any file. Until then, an older collector can still open an
 * older folder. */
bool folder_raise_version(Folder *folder, GError **error);

/* Makes the creation, renaming and removal of files durable. */
bool folder_sync(const Folder *folder, GError **error);

/* Whether it is of today's format, and may be changed. */
bool folder_is_current(const Folder *folder);

/* How many more bytes its disk takes. */
uint64_t folder_free_bytes(const Folder *folder);
