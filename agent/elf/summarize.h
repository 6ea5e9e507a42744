/* Makes the ElfSummary of a file. */
#pragma once

#include "agent/elf/elf_file.h"
#include "agent/elf/problem.h"
#include "agent/elf/summary.h"

/* Fills in the summary, even where it returns a problem. */
SymbolProblem elf_summarize(const ElfFile *file, ElfSummary *summary);
