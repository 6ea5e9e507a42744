/* Restores a backup in two steps, so that the first can run beside a collector, and neither leaves
 * a store half restored. */
#pragma once

#include <stdio.h>

#include "collector/store/embedded/folder.h"

/* Checks the archive, and unpacks it into a subfolder of the store's. It changes nothing else.
 * `until` gets the end of the backup's last hour. */
bool restore_stage(const char *folder, FILE *input, int64_t *until, GError **error);

/* Puts what is staged, if anything, in the place of every file that starts before that time. It
 * needs no free space. Both steps refuse if a thinned file reaches across that time: this one by
 * discarding what is staged, with a warning. */
bool restore_finish(Folder *folder, GError **error);
