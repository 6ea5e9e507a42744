/* The sets of sample labels that a read's services have in its range. The selector is matched
 * against these, and ClickHouse is told which pass. */
#pragma once

#include "collector/store/clickhouse/reading.h"

typedef struct LabelSets LabelSets;

/* For the series that the reading has chosen. They are loaded when first needed. */
LabelSets *label_sets_new(Reading *reading);
void label_sets_free(LabelSets *sets);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LabelSets, label_sets_free)

/* Whether the series' service has samples that may pass what the selector leaves to samples. */
bool label_sets_may_pass(LabelSets *sets, uint32_t place);

/* Whether any sample of the series' service has the label. */
bool label_sets_have(LabelSets *sets, uint32_t place, const char *name);

/* A label's value in the set with this hash, or "". */
const char *label_sets_value(LabelSets *sets, uint64_t hash, const char *name);

/* Adds to the set `found` the values of one label or, for NULL, all names. */
void label_sets_list(LabelSets *sets, const char *name, GHashTable *found);

/* A condition on EACH_SAMPLE that passes what the selector does; NULL if that is all of them. */
const char *label_sets_filter(LabelSets *sets);
