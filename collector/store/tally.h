/* Adds up samples of one table, in numbers too wide to overflow. */
#pragma once

#include "lib/profile/profile.h"
#include "lib/profile/stack_map.h"

/* Holds any sum of the samples that a query can read. */
typedef __int128 Sum;

typedef struct Tally Tally;

typedef enum {
    TALLY_DENSE,  /* by stack, in an array as long as the table: the fastest for many samples */
    TALLY_SPARSE, /* by stack, in memory that follows the samples */
    TALLY_LABELS, /* by stack and sample labels */
} TallyKind;

Tally *tally_new(TallyKind kind);
void tally_free(Tally *tally);

/* Reserves the memory that adding samples of this table will take at once. */
bool tally_reserve(const Tally *tally, const StackTable *table, GError **error);

void tally_add(Tally *tally, const GArray *samples, const StackTable *table);

/* A dense tally's sum for each of the table's stacks, to add to until the table grows. */
Sum *tally_dense_sums(Tally *tally, const StackTable *table);

/* A sum that is too large for an int64 takes several samples, and 0 takes none. */
void samples_append_sum(GArray *samples, StackId stack, LabelSetId labels, Sum sum);

/* Appends the sums, translated unless `map` is NULL. It stops early if memory is refused. */
void tally_append_to(const Tally *tally, StackMap *map, GArray *samples);
