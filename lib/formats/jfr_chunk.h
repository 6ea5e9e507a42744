/* One chunk of a JFR file: its events, and their fields by name, read in place. A field that is
 * missing or damaged gives an absent value, whose own fields are absent too. */
#pragma once

#include "lib/formats/jfr_metadata.h"

#define JFR_MAGIC "FLR" /* and its NUL */

typedef struct JfrChunk JfrChunk;

typedef struct {
    const JfrClass *type; /* NULL if the value is absent */
    const uint8_t *at;
    uint32_t constant; /* for a value from a pool, a dense id from 1 to cache by; else 0 */
} JfrValue;

typedef struct {
    int64_t start, duration; /* in nanoseconds */
    int64_t ticks_per_second;
} JfrTimes;

/* Reads the chunk at the start of `file` and moves past it, or to the end if it is cut off. */
JfrChunk *jfr_chunk_read(JfrInput *file, GError **error);
void jfr_chunk_free(JfrChunk *chunk);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JfrChunk, jfr_chunk_free)

const JfrMetadata *jfr_chunk_metadata(const JfrChunk *chunk);
JfrTimes jfr_chunk_times(const JfrChunk *chunk);

/* Fails if reading took far more steps than the chunk's size explains. Values are absent from
 * that point on. */
bool jfr_chunk_check(const JfrChunk *chunk, GError **error);

/* Steps through the events of described classes. `offset` starts at 0. */
bool jfr_chunk_next_event(const JfrChunk *chunk, size_t *offset, JfrValue *event);

/* Follows a key into its pool. */
JfrValue jfr_field(JfrChunk *chunk, JfrValue value, const char *name);

/* 0 if absent. */
int64_t jfr_integer(JfrChunk *chunk, JfrValue value, const char *name);

/* A string field, or one that holds a single string, as a symbol does. It is "" if absent, and
 * lasts until the next call. */
const char *jfr_text(JfrChunk *chunk, JfrValue value, const char *name);

/* Calls `visit` for each element of an array field. */
void jfr_each(JfrChunk *chunk, JfrValue value, const char *name,
              void (*visit)(JfrValue element, void *data), void *data);
