/* How much each series of a snapshot type counts in each step of time. Pods that ran side by side
 * are added. Pods that followed each other, as in a rollout, share the step by how long each ran.
 * Only sums go into this, so roll-ups do not change it. */
#pragma once

#include "collector/store/store.h"

typedef struct Lifetimes Lifetimes;

/* `step` is 0 for one step. Series on different lines of `group_by`, which may be NULL, do not
 * affect each other, nor do those of different services. */
Lifetimes *lifetimes_new(const StoreQuery *query, int64_t step, const char *group_by);
void lifetimes_free(Lifetimes *lifetimes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Lifetimes, lifetimes_free)

/* Notes `count` more snapshots of the query's series at `place`, which stand for `active` ns. */
void lifetimes_add(Lifetimes *lifetimes, uint32_t place, uint32_t step, int64_t count,
                   int64_t active);

/* What the series' average is multiplied by: above 0, and up to 1. Add nothing after asking. */
double lifetimes_share(Lifetimes *lifetimes, uint32_t place, uint32_t step);
