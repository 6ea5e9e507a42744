/* Names the addresses of one binary from the best that it has: Go's pclntab, then DWARF for files,
 * lines and inlined calls, and symbols for the function itself. */
#pragma once

#include "agent/elf/elf_file.h"
#include "agent/elf/problem.h"
#include "agent/elf/source_frame.h"

typedef struct Resolver Resolver;

/* Takes over the files, of which the last two may be NULL. */
Resolver *resolver_new(ElfFile *binary, ElfFile *debug_file, ElfFile *shared_debug_file);
void resolver_free(Resolver *resolver);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Resolver, resolver_free)

/* Until this has succeeded, DWARF is ignored. */
SymbolProblem resolver_use_dwarf(Resolver *resolver);

/* What resolver_use_dwarf inflates. */
uint64_t resolver_inflated_size(const Resolver *resolver);

/* Every frame in the chain has a name. It is empty if the file offset has none. */
void resolver_find(Resolver *resolver, uint64_t offset, SourceChain *chain);
