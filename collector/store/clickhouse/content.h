/* Names things by their content, so that collectors agree on every id without asking each other.
 * The table `names` holds the bytes that each id stands for. */
#pragma once

#include "collector/store/clickhouse/rows.h"
#include "collector/store/hasher.h"

/* A snapshot has one more sample, under this hash of no stack. Reads leave it out. */
#define SNAPSHOT_COUNT_STACK 1

/* These two are cut from SHA-256, since they keep namespaces apart. */
uint64_t series_hash(const Series *series);
uint64_t service_hash(const Series *series);

/* Roll-ups add up the samples of a cohort: the series that differ only in their pod and node. Each
 * snapshot has a weight of its own, so its series is a cohort of its own, with the same hash.
 */
uint64_t cohort_hash(const Series *series);

/* Whether a cohort's series all have one value of this label. */
bool cohort_shares(const char *label);

/* Namespace and service, each with its NUL. */
void service_spell(const Series *series, GString *out);
