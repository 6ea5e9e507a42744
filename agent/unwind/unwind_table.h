/* Builds a binary's unwind table from .eh_frame, .debug_frame and Go's pclntab, all three where a
 * binary has them, and from the code itself where it has none. It reads untrusted bytes, so it runs
 * only in the parser child. */
#pragma once

#include "agent/elf/elf_file.h"
#include "agent/managed/managed_file.h"
#include "bpf/unwind_rule.h"

typedef struct UnwindTable UnwindTable;

/* Any of the files may be NULL; `managed` is the binary's .NET code. Fails for a machine other than
 * x86-64 and arm64 (KILN_ERROR_INVALID) and past the limits on rows and rules (KILN_ERROR_LIMIT).
 */
UnwindTable *unwind_table_build(const ElfFile *binary, const ElfFile *debug_file,
                                const ManagedFile *managed, GError **error);
void unwind_table_free(UnwindTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(UnwindTable, unwind_table_free)

const struct unwind_row *unwind_table_rows(const UnwindTable *table, size_t *count);
const struct unwind_rule *unwind_table_rules(const UnwindTable *table, size_t *count);
