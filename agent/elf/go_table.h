/* Go's pclntab, which every Go binary keeps, stripped or not: its functions, and the tables that
 * give a value for each of their instructions. All four layouts since Go 1.2 are read in place, for
 * 64-bit binaries. */
#pragma once

#include "agent/elf/elf_file.h"

/* The first Go release that wrote each layout. */
typedef enum {
    GO_1_2,
    GO_1_16,
    GO_1_18,
    GO_1_20,
} GoLayout;

typedef struct {
    const ElfFile *file;
    GoLayout layout;
    uint32_t instruction_size;
    uint32_t function_count;
    uint64_t text; /* what function entries are relative to */
    Span names, units, files, values;
    Span function_index, functions;
    Span function_data;        /* holds the inline trees, from Go 1.18 on */
    unsigned inline_tree_slot; /* among a function's data; 0 before Go 1.13 */
} GoTable;

#define GO_FLAG_TOP_FRAME 1 /* has no caller */
#define GO_FLAG_WRITES_SP 2 /* moves to another stack */

typedef struct {
    uint64_t entry, end;
    const char *name; /* never NULL */
    uint32_t start_line;
    uint32_t unit;
    uint8_t flags; /* 0 before Go 1.17 */
    /* Offsets of value tables; 0 where there is none. */
    uint32_t frame_sizes, files, lines, inline_indexes;
    Span inline_tree;
} GoFunction;

/* Walks a value table: `value` holds from `start` up to `end`. */
typedef struct {
    uint64_t start, end;
    int32_t value;
    Cursor cursor;
    uint32_t instruction_size;
    bool begun;
} GoValues;

/* False if `file` has no table. The table borrows from the file, and needs no freeing. */
bool go_table_open(GoTable *table, const ElfFile *file);

/* Functions are numbered in the order of their addresses. */
bool go_table_function(const GoTable *table, uint32_t number, GoFunction *function);
bool go_table_function_at(const GoTable *table, uint64_t address, GoFunction *function);

GoValues go_values(const GoTable *table, const GoFunction *function, uint32_t offset);
bool go_values_next(GoValues *values);
