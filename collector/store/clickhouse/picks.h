/* Reads the samples of a set of rows that an earlier read gave, some rows to a statement. */
#pragma once

#include "collector/store/clickhouse/reading.h"

/* What makes a row of `profiles` the one that it is, among those of its tier. */
#define ROW_KEY "cityHash64(series, start, run, part)"

typedef struct Picks Picks;

/* `most` is the number of rows to a statement. */
Picks *picks_new(Reading *reading, const GPtrArray *rows, unsigned most);
void picks_free(Picks *picks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Picks, picks_free)

/* A FROM clause with each sample of the next rows, or NULL after the last or an error. Its column
 * `pick` is the row's index in the set or, with `weights`, its weight. It lasts until the next
 * call. */
const char *picks_next(Picks *picks, bool weights);
