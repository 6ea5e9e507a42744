/* Bounds the files that are being made beside those in use, so that they leave writes their room.
 */
#pragma once

#include "collector/store/embedded/folder.h"
#include "collector/store/embedded/partition.h"
#include "lib/base/cancel.h"

#define MOST_LEFT_FREE ((uint64_t)64 << 20)

typedef struct {
    const Folder *folder;
    const Cancel *cancel;
    uint64_t bytes;     /* that the files may take */
    uint64_t left_free; /* on the disk */
    bool exhausted;     /* set when it refuses for `bytes` */
} Allowance;

/* Whether the making of this unfinished file may go on. */
bool allowance_check(Allowance *allowance, const Partition *file, GError **error);

/* Takes a finished file's size off what the next may take. */
void allowance_spend(Allowance *allowance, const Partition *file);
