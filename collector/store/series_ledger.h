/* Counts each namespace's series, and decides what becomes of a new one; docs/reference/limits.md
 * has the rule. It holds only hashes, does no input or output, and lasts for one day. For one
 * thread at a time. */
#pragma once

#include "collector/store/series.h"

typedef struct SeriesLedger SeriesLedger;

/* `today` counts from 1970. */
SeriesLedger *series_ledger_new(uint32_t limit, int64_t today);
void series_ledger_free(SeriesLedger *ledger);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SeriesLedger, series_ledger_free)

/* Counts a series that the store has on that day. One series' days must come in order. */
void series_ledger_learn(SeriesLedger *ledger, const char *key, int64_t day);

bool series_ledger_knows(SeriesLedger *ledger, const Series *series);

/* Whether to learn again what other collectors have stored of the namespace. After true, it takes
 * that to have been done. */
bool series_ledger_is_stale(SeriesLedger *ledger, const char *namespace, int64_t now);

/* A reference to the series as which a profile of this time is stored: the same, or a pooled one.
 * NULL if it is refused. Only a profile that `can_pool` is given a pooled one. */
Series *series_ledger_admit(SeriesLedger *ledger, Series *series, int64_t time, bool can_pool,
                            GError **error);

/* Calls `visit` for each label that is at fault in a namespace. */
void series_ledger_each_fault(const SeriesLedger *ledger,
                              void (*visit)(void *data, const char *namespace, const char *label),
                              void *data);
