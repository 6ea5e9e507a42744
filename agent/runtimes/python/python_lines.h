/* Reads CPython's tables from instructions to lines, in each of their three formats. */
#pragma once

#include "agent/elf/cursor.h"

typedef struct {
    unsigned minor;
    uint32_t first_line;
    Span bytes; /* untrusted, and perhaps cut short */
    bool cut;
} PythonLines;

/* The line of the instruction with this index, or 0 if it has none. */
uint32_t python_line(const PythonLines *lines, uint32_t position);
