/* Reads the JSON that the collector and the cluster answer with. A missing member is "" or 0. */
#pragma once

#include "cli/frame/table.h"
#include "lib/base/json.h"

const char *answer_text(const json_t *object, const char *path);
double answer_number(const json_t *object, const char *path);

/* An RFC 3339 time, or 0. */
int64_t answer_time(const json_t *object, const char *path);

/* The strings of an array, joined. */
char *answer_join(const json_t *array, const char *separator);

/* A cell with all of a number's digits, for CSV; empty if `number` is none. */
void answer_exact_cell(Table *table, const json_t *number);

/* Whether a ranking or timeline is of a snapshot type, whose totals are averages over time. */
bool answer_is_snapshot(const json_t *answer);

/* Whether any of a ranking's rows or a timeline's lines has a "namespace" member. */
bool answer_has_namespaces(const json_t *groups);

/* Whether they are in more than one. */
bool answer_spans_namespaces(const json_t *groups);
