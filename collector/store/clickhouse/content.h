/* Names things by their content, so that collectors agree on every id without asking each other.
 * The table `names` holds the bytes that each id stands for. */
#pragma once

#include "collector/store/clickhouse/rows.h"
#include "collector/store/series.h"

/* Hash 0 is the empty stack, or no labels. Under the next, a snapshot counts itself, so that the
 * one query that adds snapshots up also tells how many it met. */
#define SNAPSHOT_COUNT_STACK 1

/* These two are cut from SHA-256, since they keep namespaces apart. */
uint64_t series_hash(const Series *series);
uint64_t service_hash(const Series *series);

/* Roll-ups add up the samples of a cohort: the series that differ only in their pod and node. A
 * snapshot is averaged for each series, so its series is a cohort of its own, with the same hash.
 */
uint64_t cohort_hash(const Series *series);

/* Whether a cohort's series all have one value of this label. */
bool cohort_shares(const char *label);

/* Namespace and service, each with its NUL. */
void service_spell(const Series *series, GString *out);

/* Hashes the entries of one table, each once. The table may grow between calls. */
typedef struct Hasher Hasher;

/* Holds a reference to the table. */
Hasher *hasher_new(StackTable *table);
void hasher_free(Hasher *hasher);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Hasher, hasher_free)

StackTable *hasher_table(const Hasher *hasher);
uint64_t hasher_frame(Hasher *hasher, FrameId id);
uint64_t hasher_stack(Hasher *hasher, StackId id);
uint64_t hasher_label_set(Hasher *hasher, LabelSetId id);

/* These replace `out`. A stack is spelled as the hashes of its frames, leaf first. */
void frame_spell(const StackTable *table, FrameId id, GString *out);
void label_set_spell(const StackTable *table, LabelSetId id, GString *out);

/* Any bytes give some entry. */
FrameId frame_read(StackTable *table, Slice data);
LabelSetId label_set_read(StackTable *table, Slice data);

/* Takes the text up to the next NUL off the front. */
Slice slice_take_text(Slice *slice);
