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
    bool has_no_bound; /* only a terminator says where it ends */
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

/* The table in .eh_frame_hdr, by which the program's own unwinder finds entries. */
typedef struct {
    uint64_t address, first_entry;
    Span rows;
    size_t count; /* 0 if the file has no such table */
} CfiIndex;

CfiIndex cfi_index(const ElfFile *file);

/* The address of a row's entry. */
uint64_t cfi_index_entry(const CfiIndex *index, size_t row);

/* Both borrow from `file`, and are empty if it has no such section. */
CfiSection cfi_eh_frame(const ElfFile *file);
CfiSection cfi_debug_frame(const ElfFile *file);

/* Reads the entry at `*offset`, and moves that to the next one. */
CfiRead cfi_read(CfiSection *section, uint64_t *offset, CfiEntry *entry);

/* Reads the function's entry that is loaded at `address`. `section` is from cfi_eh_frame, and moves
 * to wherever that is. */
bool cfi_read_loaded(CfiSection *section, const ElfFile *file, uint64_t address, CfiEntry *entry);
