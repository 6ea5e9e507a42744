/* The entries of .eh_frame and .debug_frame: which code each covers, and its instructions. */
#pragma once

#include "agent/elf/elf_file.h"

/* What functions share: a common information entry. */
typedef struct {
    uint64_t offset;
    Span instructions;
    uint64_t code_alignment;
    int64_t data_alignment;
    uint64_t return_register;
    uint8_t address_encoding;
    bool has_augmentation_data;
    bool signal_frame;
} CfiCommon;

typedef struct {
    ElfRange range;
    bool is_eh_frame;
    const unsigned char *ident;
    CfiCommon common; /* of the entry that was read last */
    bool has_common;
} CfiSection;

/* One function: a frame description entry. */
typedef struct {
    uint64_t start, end;
    Span instructions;
    const CfiCommon *common; /* lasts until the section's next read */
} CfiEntry;

typedef enum {
    CFI_FUNCTION,
    CFI_OTHER, /* a common entry, or one that makes no sense */
    CFI_END,
} CfiRead;

/* Both borrow from `file`, and are empty if it has no such section. */
CfiSection cfi_eh_frame(const ElfFile *file);
CfiSection cfi_debug_frame(const ElfFile *file);

/* Reads the entry at `*offset`, and moves that to the next one. */
CfiRead cfi_read(CfiSection *section, uint64_t *offset, CfiEntry *entry);
