/* Adds up samples of one table, in numbers too wide to overflow. */
#pragma once

#include "lib/profile/profile.h"
#include "lib/profile/stack_map.h"

/* Holds any sum of the samples that a query can read. */
typedef __int128 Sum;

/* Weights are fixed-point numbers with this many bits after the point. */
#define WEIGHT_BITS 40

typedef struct Tally Tally;

typedef enum {
    TALLY_DENSE,  /* by stack, in an array as long as the table: the fastest for many samples */
    TALLY_SPARSE, /* by stack, in memory that follows the samples */
    TALLY_LABELS, /* by stack and sample labels */
} TallyKind;

Tally *tally_new(TallyKind kind);
void tally_free(Tally *tally);

/* The weight that averages over `count` snapshots, 0 for none, and takes a share of that. It is
 * rounded up, so that an average of exactly one half rounds up. */
static inline int64_t tally_weight(int64_t count, double share)
{
    int64_t below = count > 0 ? ((INT64_C(1) << WEIGHT_BITS) - 1) / count : 0;
    return count > 0 ? (int64_t)((double)below * share) + 1 : 0;
}

/* `weight` is 0 for plain sums, every time, or else never. */
void tally_add(Tally *tally, const GArray *samples, const StackTable *table, int64_t weight);

/* A dense tally's sum for each of the table's stacks, to add to until the table grows. */
Sum *tally_dense_sums(Tally *tally, const StackTable *table);

/* Translates the rounded sums and appends them. One that is too large for an int64 takes several
 * samples. */
void tally_append_to(const Tally *tally, StackMap *map, GArray *samples);
