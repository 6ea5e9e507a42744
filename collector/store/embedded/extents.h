/* From when to when each series has profiles, within each stretch that a thinned row will hold. A
 * pod that ran for part of a day then keeps its start and its end. */
#pragma once

#include "collector/store/embedded/partition.h"

typedef struct Extents Extents;

/* Of one service's rows that are finer than `level`. */
Extents *extents_read(const Partition *partition, Database *db, int64_t service, Level level);
void extents_free(Extents *extents);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Extents, extents_free)

/* For the stretch that holds this second of the partition. The file is damaged if there is none. */
Span extents_find(const Extents *extents, int64_t series, int64_t second);

/* What the present row of the table `thinned` covers. */
Span extent_of_thinned(const Partition *partition, sqlite3_stmt *row);
