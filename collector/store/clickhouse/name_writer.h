/* Makes the rows of `names` that profiles need: each once a day for each service, as far as it
 * remembers. One thread at a time may use it. */
#pragma once

#include "collector/store/clickhouse/content.h"

/* Where a profile's names are kept. */
typedef struct {
    uint64_t service;
    uint32_t day;  /* of the partition: the profile's own, or that of an upload's arrival */
    uint32_t hour; /* the profile's own */
    bool upload;
} Shelf;

typedef struct NameWriter NameWriter;

/* Appends to `rows`, which it borrows. */
NameWriter *name_writer_new(GString *rows);
void name_writer_free(NameWriter *writer);

/* Call when rows that it made are not stored. */
void name_writer_forget(NameWriter *writer);

/* These return the hash. A label set's is that of what label_limit.h leaves of it. */
uint64_t name_writer_series(NameWriter *writer, Shelf shelf, const Series *series);
uint64_t name_writer_stack(NameWriter *writer, Shelf shelf, Hasher *hasher, StackId stack);
uint64_t name_writer_label_set(NameWriter *writer, Shelf shelf, Hasher *hasher, LabelSetId set);
