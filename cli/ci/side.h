/* One side of `ci compare`: the runs in a folder, in a file or in the collector. */
#pragma once

#include "cli/remote/remote.h"
#include "lib/profile/profile.h"

#define MAX_SIDE_RUNS 1000

/* Of the stored runs that match, a side takes this many of the newest. */
#define MAX_STORED_RUNS 30

typedef struct {
    char *name;
    GPtrArray *runs;     /* of Profile; never empty, and all of one type */
    GPtrArray *warnings; /* about which runs these are */
} Side;

/* With no `type`, it is cpu if the side has that, else the first run's own. Of a selector's runs it
 * takes those of the newest commit. `processes` may be NULL. */
Side *side_load(const Args *args, Remote *remote, const char *text, const char *type,
                const GRegex *processes, GError **error);
void side_free(Side *side);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Side, side_free)
