/* The store's folder: its lock, and the one small file that says which format it holds. */
#pragma once

#include <stdint.h>

#include "lib/base/error.h"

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

/* The time before which the size limit has deleted data, or 0. It serves only warnings, so a full
 * disk that keeps it from being saved does no harm. */
int64_t folder_load_horizon(const Folder *folder);
void folder_save_horizon(const Folder *folder, int64_t horizon);
