/* What one file holds: a profile for each of its types, all on one stack table. */
#pragma once

#include "lib/profile/profile.h"

/* The most that a file may hold, after decompression. */
#define MAX_PROFILE_BYTES ((size_t)256 << 20)
#define MAX_FILE_TYPES 64

/* A deeper stack keeps its innermost frames, under the root [truncated], with a warning. */
#define MAX_STACK_DEPTH 8192

typedef struct {
    GPtrArray *profiles;    /* of Profile, in the file's order; never empty once read */
    unsigned default_index; /* the one to show when no type is asked for */
    StackTable *table;
    bool is_untyped; /* it has one profile, and does not say what that counts */

    /* Lines or samples that could not be read. The profiles warn of them. */
    size_t skipped;
    size_t first_skipped_line; /* from 1; 0 in a format that has no lines */
} ProfileFile;

ProfileFile *profile_file_new(void);
void profile_file_free(ProfileFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProfileFile, profile_file_free)

/* Adds an empty profile, which the file owns. Its kind follows from its name, which gets a number
 * if the file has it already. The unit may be in any spelling. */
Profile *profile_file_add(ProfileFile *file, const char *type, const char *unit);

/* Adds a warning to each of the profiles. */
void profile_file_warn(ProfileFile *file, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Counts a line that could not be read. At the end, warn that they were not what is `expected`. */
void profile_file_skip(ProfileFile *file, size_t line);
void profile_file_warn_of_lines(ProfileFile *file, const char *expected);

/* The borrowed profile of this type, or the default one for NULL. An error lists the types. */
Profile *profile_file_pick(const ProfileFile *file, const char *type, GError **error);
