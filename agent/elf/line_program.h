/* Runs the program by which DWARF describes a unit's lines. libdw can only run all of it at once,
 * at 130 bytes a row, and link-time optimisation makes units of millions of rows. */
#pragma once

#include <glib.h>

#include "agent/elf/cursor.h"

typedef struct {
    Span lines, line_strings, strings; /* .debug_line, .debug_line_str and .debug_str */
} LineSections;

/* Either may be NULL. */
typedef struct {
    const char *folder, *name;
} LineFile;

typedef struct {
    Span instructions;
    Span operand_counts; /* of the standard opcodes, from 1 */
    uint8_t instruction_size, line_range;
    int8_t line_base;
    GArray *files; /* of LineFile, by number */
} LineProgram;

/* A row, which is also all that is needed to go on from it. */
typedef struct {
    uint64_t address;
    uint32_t next; /* an offset into the instructions */
    uint32_t file, line;
    bool ends_sequence;
} LineRow;

/* What comes before the first row. */
#define LINE_ROW_START ((LineRow){.ends_sequence = true})

/* A header that cannot be read gives a program with no rows. The strings are the sections'. */
void line_program_open(LineProgram *program, const LineSections *sections, uint64_t offset,
                       const char *build_folder);
void line_program_clear(LineProgram *program);

/* Moves to the next row. False if there is none. */
bool line_program_step(const LineProgram *program, LineRow *row);
