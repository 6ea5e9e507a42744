/* A file that holds .NET code: an assembly, or a single-file program, which is an ELF file with
 * assemblies after it. All of this folder reads untrusted bytes, and but for il_bounds.h it runs
 * only in the parser child. */
#pragma once

#include <glib.h>

#include "agent/elf/summary.h"
#include "agent/managed/assembly.h"

/* Precompiled code has its file offset and this as its ELF address, which is past a host's own. */
#define MANAGED_ADDRESS_BIAS (64 << 20)

typedef struct {
    GBytes *bytes;
    GArray *assemblies; /* of Assembly, in the file's order; never empty */
} ManagedFile;

/* All of a file, mapped; NULL if that fails. */
GBytes *managed_file_map(int fd);

/* Takes a reference. NULL if `bytes` is NULL or has no assembly. */
ManagedFile *managed_file_new(GBytes *bytes);
void managed_file_free(ManagedFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ManagedFile, managed_file_free)

/* Where bytes that are in the file start. */
uint64_t managed_file_offset(const ManagedFile *file, Span part);

/* Adds to `summary` what the bytes have of .NET's: assemblies, or a portable PDB. An assembly and
 * its PDB get one build id, and a debug link between them. False if they have neither. */
bool managed_summarize(GBytes *bytes, ElfSummary *summary);
