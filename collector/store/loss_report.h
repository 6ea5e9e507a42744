/* Tells a query's reader what the agents of its series could not deliver, and what the store
 * refused of their namespaces. */
#pragma once

#include "collector/store/engine.h"

/* Windows or samples that an agent dropped in [from, to). */
typedef struct {
    const char *node;
    int64_t from, to;
    int64_t windows, samples;
} StoredLoss;

/* This and a namespace stand in place of a node for what the store refused. Such a loss has
 * `samples` if a limit on series, stacks or samples was the cause, and none if its share was. */
#define LOSS_OF_NAMESPACE "/"

#define LOSSES_PER_WINDOW 2

/* Fills `losses` with what the window reports, and returns how many that is. */
unsigned window_losses(const StoreWindow *window, StoredLoss losses[LOSSES_PER_WINDOW]);

/* Of StoredLoss: one for each namespace that has samples that were `refused` or `rejected`. */
GArray *window_refusals(const StoreWindow *window);

typedef struct LossReport LossReport;

LossReport *loss_report_new(const StoreQuery *query);
void loss_report_free(LossReport *report);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LossReport, loss_report_free)

/* Takes a loss that overlaps the query's range, and counts the part that the query misses. */
void loss_report_add(LossReport *report, StoredLoss loss);

/* Adds the warnings to the query's. */
void loss_report_warn(const LossReport *report);
