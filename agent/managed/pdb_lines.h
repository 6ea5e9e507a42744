/* Lines from a portable PDB. */
#pragma once

#include <glib.h>

#include "agent/managed/metadata.h"

typedef struct {
    uint32_t line; /* 0 for a method with none */
    uint32_t first_line;
} MethodLines;

/* For an offset in the IL of the method at `row`. It sets `file`, if there is a line. */
MethodLines pdb_lines_find(const Metadata *pdb, uint32_t row, uint32_t il_offset, GString *file);
