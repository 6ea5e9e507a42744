/* Finds the code in the text of /proc/PID/maps.
 *
 * To get huge pages, some programs copy their code into other memory at the same address. That is
 * reported as the file's, since the mappings around it say which part of the file it was. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* A mapping as /proc and perf events give it. */
typedef struct {
    uint64_t start, end, offset;
    uint64_t device, inode;
    const char *path;
} MappingReport;

typedef struct {
    uint64_t start, end, offset;
    MappingReport file; /* the same mapping; for a copy, one beside it */
} CodeLine;

/* Sorted, disjoint CodeLines, which point into `text`. That is cut into lines. `program` is the
 * path of the process's executable, or NULL. */
GArray *maps_text_code(char *text, const char *program);

/* The mapping of any kind that holds `address`. It too points into `text`, and cuts that. */
bool maps_text_find(char *text, uint64_t address, MappingReport *mapping);

/* Whether no file on a disk is behind the mapping, so that it could hold such a copy. */
bool maps_text_is_memory(const MappingReport *mapping);
