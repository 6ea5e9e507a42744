/* Functions, files, lines and inlined calls from Go's pclntab. */
#pragma once

#include "agent/elf/go_table.h"
#include "agent/elf/source_frame.h"

/* False if `address` is not in a function that Go's compiler or assembler made. */
bool go_names_find(const GoTable *table, uint64_t address, SourceChain *chain);
