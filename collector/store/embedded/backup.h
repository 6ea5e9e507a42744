/* Copies a store that is in use, as it was at one moment, into an archive. Roll-ups' files are left
 * out, as they are made again. */
#pragma once

#include "collector/store/store.h"
#include "lib/base/archive.h"

typedef struct Backup Backup;

/* Fixes the moment. Until the backup is freed, its files keep their space even if the store deletes
 * them, so there is only one at a time. */
Backup *backup_begin(Store *store, GError **error);
void backup_free(Backup *backup);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Backup, backup_free)

/* Every page is checked as it is read. */
bool backup_write(Backup *backup, ArchiveBytes *output, void *data, GError **error);
