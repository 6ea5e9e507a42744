/* Decides which of the frames that share a name are one function. docs/reference/functions.md has
 * the rules. */
#pragma once

#include "lib/profile/stack_table.h"

/* A name as one build, or one copy of a script, has it. Its strings are borrowed. */
typedef struct {
    const char *name, *symbol;
    const char *path; /* clean; "" where unknown */
    const char *key;  /* the path's source_path_key */
    const char *binary, *build_id;
    uint32_t start_line;
    FrameKind kind;
    bool is_library;
    bool is_astray; /* all of its lines are; see line_is_astray */

    uint64_t program;    /* the same for all of one build, or one program's scripts */
    unsigned sides;      /* a bit for each side of a comparison that has it */
    unsigned file_sides; /* and for each that has any function in a file of this name */
    GArray *callers;     /* of uint32_t, one for each name; NULL unless comparing */

    uint32_t function; /* the result: the same for one function, and below the count */
    bool is_guest;     /* the result: its file is not where its function is defined */
} Sighting;

/* Whether a line is too far from its function's first to be in the same file. Debug information
 * gives the file of the line, which may have been included in the function or inlined into it. */
bool line_is_astray(uint32_t line, uint32_t start_line);

/* Whether it is one function in whatever file. A Go name holds its package's path, and only "main"
 * is the name of many packages. */
bool name_is_global(const char *name, const char *path);

/* Fills in the results for one name's sightings, and reorders them. Their order does not matter. */
void sightings_resolve(Sighting **sightings, uint32_t count);
