/* Files, lines and inlined calls from DWARF. Only the units that are asked about are read, and a
 * compact index of each is kept until the whole is freed. */
#pragma once

#include "agent/elf/elf_file.h"
#include "agent/elf/source_frame.h"

/* Compressed sections have to be held in memory; others are only mapped. */
#define MAX_INFLATED_DEBUG_BYTES ((uint64_t)40 << 20)

typedef struct DwarfNames DwarfNames;

bool dwarf_names_present(const ElfFile *file);

/* What opening the file's DWARF would inflate. */
uint64_t dwarf_names_inflated_size(const ElfFile *file);

/* NULL if the DWARF cannot be read. `shared` is the file that .gnu_debugaltlink names (dwz's
 * output), or NULL. Both must outlive the result. */
DwarfNames *dwarf_names_new(const ElfFile *file, const ElfFile *shared);
void dwarf_names_free(DwarfNames *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DwarfNames, dwarf_names_free)

/* False if no unit covers `address`. Assembly has lines, but may have no function name. */
bool dwarf_names_find(DwarfNames *names, uint64_t address, SourceChain *chain);
