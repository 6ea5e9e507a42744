/* Names the code of one file of assemblies. */
#pragma once

#include "agent/elf/source_frame.h"
#include "agent/managed/managed_file.h"

typedef struct ManagedNames ManagedNames;

/* Takes references. `pdb` may be NULL. The result is NULL if `file` has no assembly. */
ManagedNames *managed_names_new(GBytes *file, GBytes *pdb);
void managed_names_free(ManagedNames *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ManagedNames, managed_names_free)

/* For a file offset, or one of method_offset.h. The chain is empty if that has no name. False if
 * it is in no assembly. */
bool managed_names_find(ManagedNames *names, uint64_t offset, SourceChain *chain);
