/* Works out which folders of source files belong to one program, for code that has no build id to
 * say so, such as Python. Two files of one program are two files, however alike their paths are. */
#pragma once

#include "lib/profile/stack_table.h"

typedef struct Programs Programs;

Programs *programs_new(void);
void programs_free(Programs *programs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Programs, programs_free)

/* Learns from the stacks marked in `used`, which has their callers too. `sides` is a bit for the
 * side of a comparison. */
void programs_add(Programs *programs, const StackTable *table, const bool *used, unsigned sides);

/* After the last programs_add. */
void programs_finish(Programs *programs);

/* A number that the files of one program share, for a source_path_key that is no library's. */
uint32_t programs_find(Programs *programs, const char *key);
