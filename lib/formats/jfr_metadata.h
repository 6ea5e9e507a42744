/* The classes of one JFR chunk. Every chunk describes its own events and constants. */
#pragma once

#include "lib/formats/jfr_input.h"

typedef enum {
    JFR_STRUCT,
    JFR_BYTE,
    JFR_VARINT,
    JFR_FLOAT,
    JFR_DOUBLE,
    JFR_STRING,
} JfrEncoding;

typedef struct JfrClass JfrClass;

typedef struct {
    const char *name;
    uint64_t class_id;
    const JfrClass *type; /* NULL if the chunk does not describe it */
    bool pooled;          /* the value is a key in the type's pool */
    bool array;
} JfrField;

struct JfrClass {
    uint64_t id;
    const char *name;
    JfrEncoding encoding;
    GArray *fields; /* of JfrField */
    unsigned index; /* dense, for tables that callers keep by class */
};

typedef struct JfrMetadata JfrMetadata;

/* Reads a metadata event from just after its type. NULL if it is damaged. */
JfrMetadata *jfr_metadata_read(JfrInput *input);
void jfr_metadata_free(JfrMetadata *metadata);

unsigned jfr_metadata_class_count(const JfrMetadata *metadata);

/* NULL if there is no such class. */
const JfrClass *jfr_metadata_class(const JfrMetadata *metadata, uint64_t id);
const JfrClass *jfr_metadata_class_named(const JfrMetadata *metadata, const char *name);
