/* Pyroscope's names for types, labels and ranges, to and from Kiln's. */
#pragma once

#include "collector/query/selection.h"
#include "proto/pyroscope.pb-c.h"

/* "process_cpu:cpu:nanoseconds:cpu:nanoseconds". Free it. */
char *dialect_type_id(ProfileType type);

/* `service` for `service_name`, and any other name as it is. */
const char *dialect_label(const char *name);

/* Owns its strings. */
typedef struct {
    Search search; /* within the caller's scope */
    char *type, *unit;
} Question;

/* `type_id` is NULL for every type. Times are in milliseconds, and with neither it is the last day.
 * Clear `question`, which starts as zeros, whether or not this fails. */
bool question_read(Question *question, const QueryContext *context, const char *type_id,
                   const char *selector, int64_t start, int64_t end, GError **error);
void question_clear(Question *question);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Question, question_clear)

/* Grafana takes the unit from the type's id, so an answer in another would be wrong. */
bool question_check_unit(const Question *question, const char *unit, GError **error);

/* Whether a stack starts with the functions of a Pyro__CallSite; fits StoreGrouping.keep. */
bool call_site_matches(const StackTable *table, StackId stack, void *call_site);
