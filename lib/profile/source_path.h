/* What the path of a source file says, apart from where it was built or installed. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* With "/" between its parts, and no "." or "..". What tools write for an unknown file
 * becomes "". Free it. */
char *source_path_clean(const char *path);

/* A clean path with its versions and hashes as "*". An installed library's file, for which it sets
 * `is_library`, also loses the folder that libraries are installed in. Free it. */
char *source_path_key(const char *path, bool *is_library);

/* The last `parts` parts of a path, or NULL if it has fewer. A leading "/" counts as one. */
const char *source_path_tail(const char *path, unsigned parts);

const char *source_path_base(const char *path);

/* Whether the file stands for its folder, as __init__.py does. */
bool source_path_is_index(const char *path);

/* Whether `tail` is the last whole parts of `path`, whatever their versions. */
bool source_path_ends_with(const char *path, const char *tail);

typedef enum {
    SOURCE_UNIT,   /* what a compiler is given: .c, .cc, .rs */
    SOURCE_HEADER, /* shared between units */
    SOURCE_OTHER,
} SourceRole;

SourceRole source_path_role(const char *path);
