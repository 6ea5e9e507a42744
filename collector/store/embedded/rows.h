/* Finds, in a scan, the rows of a set that an earlier scan gave. */
#pragma once

#include "collector/store/embedded/scan.h"

#define NOT_IN_SET UINT32_MAX

typedef struct RowFinder RowFinder;

RowFinder *row_finder_new(const RowSet *set);

/* The row's index in the set, or NOT_IN_SET. */
uint32_t row_finder_take(RowFinder *finder, const Row *row);

/* Frees it. If any row was not met, as when a roll-up was built in between, it fails the scan with
 * KILN_ERROR_CONFLICT. */
void row_finder_end(RowFinder *finder, Scan *scan);
