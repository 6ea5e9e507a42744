/* Finds the ELF symbol that covers an address. Names stay in the mapped files, so the index costs
 * 16 bytes a function. An address that no symbol covers has no name: the nearest is never used. */
#pragma once

#include "agent/elf/elf_file.h"
#include "agent/elf/exports.h"
#include "agent/elf/reach.h"

typedef struct SymbolIndex SymbolIndex;

/* Indexes .symtab, .dynsym, MiniDebugInfo and the PLT of `binary`, and .symtab of `debug_file`,
 * which may be NULL. Both must outlive the index. */
SymbolIndex *symbol_index_new(const ElfFile *binary, const ElfFile *debug_file);
void symbol_index_free(SymbolIndex *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SymbolIndex, symbol_index_free)

/* The name, which lasts until the next call, or NULL. Either answer holds within `reach`. */
const char *symbol_index_find(SymbolIndex *index, uint64_t address, Reach *reach);

/* Sets those that the file defines. */
void symbol_index_read_exports(const ElfFile *file, Export exports[EXPORT_COUNT]);
