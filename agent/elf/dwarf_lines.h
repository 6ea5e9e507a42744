/* One unit's line table, copied out of libdw into about an eighth of the memory. */
#pragma once

#include <elfutils/libdw.h>
#include <glib.h>

#include "agent/elf/source_frame.h"

typedef struct DwarfLines DwarfLines;

/* File names are interned in `paths`. Adds the number of rows that libdw now holds to `*rows_read`.
 */
DwarfLines *dwarf_lines_new(Dwarf_Die *unit, GStringChunk *paths, size_t *rows_read);
void dwarf_lines_free(DwarfLines *lines);

/* The file with this number, or NULL. */
const char *dwarf_lines_file(const DwarfLines *lines, uint64_t number);

/* Sets the frame's file and line, if the table covers `address`. */
void dwarf_lines_place(const DwarfLines *lines, uint64_t address, SourceFrame *frame);
