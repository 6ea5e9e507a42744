/* A file of six hours or a day has an outline (see outline.h) of each large family of series: their
 * sum by function, on a table of its own. A long flame graph then reads neither the file's rows nor
 * its stack table, and the stacks that differ only in their lines cost it nothing. */
#pragma once

#include "collector/store/embedded/allowance.h"
#include "collector/store/embedded/writer.h"
#include "collector/store/outline.h"

/* Ends a file whose rows are all committed. Services with under `least_stacks` get no outlines. */
bool outlines_write(Writer *writer, uint32_t least_stacks, Allowance *allowance, GError **error);

typedef struct {
    int64_t id, family;
    int64_t rows; /* how many it is the sum of */
} StoredOutline;

/* Of StoredOutline. */
GArray *outlines_list(Database *db, int64_t service);

/* Adds a stored outline to `sum`, and returns its number of stacks. `error` is for memory that is
 * refused. */
uint32_t outlines_read(Database *db, int64_t id, Outline *sum, GError **error);
