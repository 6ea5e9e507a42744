/* Keeps one service's sets of sample labels in an hour from growing without end. Once they are
 * MAX_LABEL_SETS, the label that brought the most values is stored as DROPPED_VALUE, and the others
 * are kept. */
#pragma once

#include "collector/store/engine.h"

/* After each so many more sets, the label that brought those is dropped too. */
#define LABEL_SETS_BETWEEN_DROPS (MAX_LABEL_SETS / 5)

/* So many sets are enough to tell which label to drop. */
#define JUDGED_SETS 5000

/* From this many on, samples lose all their labels. */
#define MOST_LABEL_SETS (2 * MAX_LABEL_SETS)

/* Starts as zeros, and goes with one table. */
typedef struct {
    GHashTable *dropped; /* a set of StringId */
    uint32_t judged;     /* how many of the table's sets have been looked at */
    uint32_t judge_at;
} LabelLimit;

void label_limit_clear(LabelLimit *limit);

/* For a table that takes over from another: goes on dropping this label, whose name is on the new
 * one. */
void label_limit_drop(LabelLimit *limit, StringId name);

/* Adds a set of `from` to `to`, which holds the latest of the service's `count` sets. */
LabelSetId label_limit_copy(LabelLimit *limit, uint32_t count, const StackTable *from,
                            LabelSetId set, StackTable *to);

/* Warns that a service's label is dropped. */
void label_limit_warn(const StoreQuery *query, const char *service, const char *label);
