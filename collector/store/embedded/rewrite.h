/* Copies a partition into its next edition, in today's format, without some of its rows. That frees
 * their space whole, which deleting them in place would not. */
#pragma once

#include "collector/store/embedded/allowance.h"
#include "collector/store/embedded/catalog.h"

typedef enum {
    CUT_NOTHING,
    CUT_FINE_ROWS, /* of an hour: those below `level`, whose roll-ups become thinned rows */
    CUT_PROFILES,  /* all but imports */
    CUT_ALL,
} CutKind;

typedef struct {
    CutKind kind;
    Level level;
    GHashTable *namespaces; /* the set of those that it applies to */
} Cut;

/* The unfinished file, with its facts. KILN_ERROR_CONFLICT if rows to be thinned have a stale
 * roll-up, or the partition has gone. */
Partition *rewrite_partition(Catalog *catalog, Partition *partition, Cut cut, Allowance *allowance,
                             GError **error);

/* Finds how many bytes each namespace has in a file of format 2. */
bool rewrite_weigh(Catalog *catalog, Partition *partition, GError **error);
