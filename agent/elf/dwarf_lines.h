/* One unit's files and lines. Only a few rows are kept, and a lookup runs on from the nearest. */
#pragma once

#include <elfutils/libdw.h>

#include "agent/elf/line_program.h"
#include "agent/elf/source_frame.h"

typedef struct DwarfLines DwarfLines;

/* File names are interned in `paths`. That and the sections' bytes must outlive the result. */
DwarfLines *dwarf_lines_new(Dwarf_Die *unit, const LineSections *sections, GStringChunk *paths);
void dwarf_lines_free(DwarfLines *lines);

/* The file with this number, or NULL. */
const char *dwarf_lines_file(const DwarfLines *lines, uint64_t number);

/* Sets the frame's file and line, if the table covers `address`. */
void dwarf_lines_place(const DwarfLines *lines, uint64_t address, SourceFrame *frame);
