/* What the agent needs to know about a file before anything is resolved. */
#pragma once

#include "agent/symbols/elf/elf_file.h"
#include "agent/symbols/problem.h"
#include "agent/symbols/protocol.h"

/* Fills in the summary, even where it returns a problem. */
SymbolProblem elf_summarize(const ElfFile *file, ElfSummary *summary);
