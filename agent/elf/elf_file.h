/* An ELF file's sections and segments as bounded spans, which last as long as the file. Everything
 * in this folder reads untrusted bytes, and runs only in the parser child. */
#pragma once

#include <gelf.h>
#include <glib.h>

#include "agent/elf/cursor.h"
#include "agent/elf/reach.h"

typedef struct ElfFile ElfFile;

/* A section or a segment. One that is missing, or has no bytes in the file, is empty. */
typedef struct {
    Span bytes;
    uint64_t address;
} ElfRange;

/* Both give NULL for anything but a little-endian ELF file. The file is mapped, so `fd` may be
 * closed afterwards. `bytes` is taken over, and must come from g_malloc. */
ElfFile *elf_file_open(int fd);
ElfFile *elf_file_take(void *bytes, size_t size);

void elf_file_free(ElfFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ElfFile, elf_file_free)

Elf *elf_file_handle(const ElfFile *file);
Span elf_file_bytes(const ElfFile *file);
const GElf_Ehdr *elf_file_header(const ElfFile *file);
const GElf_Phdr *elf_file_segments(const ElfFile *file, size_t *count);
Span elf_file_build_id(const ElfFile *file);

/* The section's name, or "", and its header. */
const char *elf_file_describe(const ElfFile *file, Elf_Scn *section, GElf_Shdr *header);

/* NULL unless a section of this name has bytes in the file. */
Elf_Scn *elf_file_find(const ElfFile *file, const char *name);

/* The bytes as stored, which for a debug section may be compressed. */
ElfRange elf_file_section(const ElfFile *file, const char *name);

/* The memory that reading this section takes: its full size if it is compressed, otherwise 0. */
uint64_t elf_file_inflated_size(const ElfFile *file, Elf_Scn *section);

/* Has libelf give a section that is marked as compressed, by zlib or zstd, in full from now on.
 * Check its size first. False if it is damaged. */
bool elf_file_inflate(const ElfFile *file, Elf_Scn *section);

/* The whole segment that is loaded over `address`. */
ElfRange elf_file_segment_at(const ElfFile *file, uint64_t address);

/* What is loaded at `address`, up to the end of its segment. */
Span elf_file_at(const ElfFile *file, uint64_t address);

/* The address at which the byte at `offset` in the file is loaded. */
/* `reach` is that of the offset's segment. */
bool elf_file_address_of(const ElfFile *file, uint64_t offset, uint64_t *address, Reach *reach);

/* The 64-bit pointer at `address`, as it is after relocation to base 0. */
uint64_t elf_file_pointer_at(const ElfFile *file, uint64_t address);

/* The address of a pointer whose relocation sets it to `target`, or 0. */
uint64_t elf_file_relocation_to(const ElfFile *file, uint64_t target);
