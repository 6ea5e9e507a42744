/* A small file beside a partition, which tells what the partition cannot once it is damaged. It is
 * written after each commit and never synced, so it may be behind, but never ahead. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define WITNESS_SUFFIX "-witness"

typedef struct {
    /* SQLite takes damage in its log for the torn end of a write, and drops all that follows. That
     * leaves fewer commits than this. 0 while there is no log. */
    int64_t commits;
    int64_t imports_from, imports_to; /* which queries to warn, should the file be lost */
} Witness;

/* What its file holds. */
GString *witness_text(Witness witness);

/* `path` is the partition's. One that has nothing to tell is removed. */
void witness_save(const char *path, Witness witness);

/* All 0 if there is none; false if it is damaged. */
bool witness_load(const char *path, Witness *witness);
