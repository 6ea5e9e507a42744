/* Puts some files in the place of others, so that a crash leaves all of the old or all of the new.
 * A record names both. The last new file to get its name decides which it is. */
#pragma once

#include "collector/store/embedded/folder.h"
#include "collector/store/embedded/partition.h"

/* Both are of Partition, and `made` are unfinished. It makes those ready, or none of them. */
bool replacement_commit(Folder *folder, const GPtrArray *replaced, const GPtrArray *made,
                        GError **error);

/* Deletes the old files of a replacement that was committed, or the new of one that was cut short.
 * It needs no free space. */
bool replacement_finish(Folder *folder, GError **error);
