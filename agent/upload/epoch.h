/* What the ids of some batches refer to: a stack table and a list of series. Both only grow. */
#pragma once

#include "lib/profile/profile.h"
#include "proto/agent.pb-c.h"

typedef struct Epoch Epoch;

/* How far an epoch had grown at some moment. */
typedef struct {
    TableSize table;
    uint32_t series;
} EpochSize;

#define EMPTY_EPOCH_SIZE ((EpochSize){EMPTY_TABLE_SIZE, 0})

Epoch *epoch_new(uint64_t number);
void epoch_free(Epoch *epoch);

StackTable *epoch_table(Epoch *epoch);
EpochSize epoch_size(const Epoch *epoch);
size_t epoch_bytes(const Epoch *epoch);

/* The number of the profile's series, which is added if it is new. */
uint32_t epoch_add_series(Epoch *epoch, const Profile *profile);

/* Appends a packed Batch that holds only the epoch's number and what it gained between two sizes.
 */
void epoch_pack_growth(const Epoch *epoch, EpochSize from, EpochSize to, GByteArray *out);
