/* Adds up many rows of one service and partition, by stack and whatever their labels. */
#pragma once

#include "collector/store/tail_map.h"
#include "collector/store/tally.h"

typedef struct RowAdder RowAdder;

/* `sums` has a place for each stack that `map` can give. Both are borrowed and must not move. */
RowAdder *row_adder_new(const TailMap *map, Sum *sums);

/* Adds a row's bytes, and the number of its samples to `added`. False for damaged bytes, or for an
 * id that the map lacks. */
bool row_adder_add(RowAdder *adder, const uint8_t *bytes, size_t length, uint64_t *added);

/* Frees the adder. Only then are the sums complete. */
void row_adder_finish(RowAdder *adder);
