/* Walks the rows of a query's series: service by service and, within one, partition by partition.
 *
 *     while (walk_next_service(walk))
 *         for (const Row *row; (row = walk_next_row(walk));)
 *             use(row, walk_samples(walk, row));
 *
 * A row's `series` is its place among the query's. An error ends the walk, and is the scan's. */
#pragma once

#include "collector/store/embedded/scan.h"
#include "collector/store/outline.h"

typedef struct Walk Walk;

/* With `use_families`, one row may hold the samples of many series. */
Walk *walk_new(Scan *scan, const GPtrArray *series, bool use_families);
void walk_free(Walk *walk);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Walk, walk_free)

/* For a walk with families and no steps. Where a file has the outline of some rows, that is added
 * to `sum`, and the rows come without samples. */
void walk_use_outlines(Walk *walk, Outline *sum);

bool walk_next_service(Walk *walk);

/* Of uint32_t: the places of this service's series. */
const GArray *walk_service_series(const Walk *walk);

/* Starts this service's rows again. */
void walk_rewind(Walk *walk);

/* Lasts until the next call. */
const Row *walk_next_row(Walk *walk);

/* Whether the selector passes only some samples of the series, so that a row's total is not it. */
bool walk_filters(const Walk *walk, uint32_t series);

/* Whether any sample of this service in the present partition has the label. */
bool walk_has_sample_label(Walk *walk, const char *name);

/* The row's samples that the selector passes, on walk_table. They last until the next call. */
const GArray *walk_samples(Walk *walk, const Row *row);

/* Adds those samples to a dense tally of plain sums. It is faster, and only for a series that the
 * selector does not filter. A service's rows all go to one tally, which is complete after the last.
 */
void walk_add_up(Walk *walk, const Row *row, Tally *tally);

/* This service's table, which grows as samples are read; NULL before the first are. */
StackTable *walk_table(const Walk *walk);
