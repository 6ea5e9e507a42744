/* Collects the rows of one function after another, in the order of their addresses. It interns the
 * rules, merges equal neighbours and marks the gaps. */
#pragma once

#include <glib.h>

#include "bpf/unwind_rule.h"
#include "lib/profile/intern.h"

#define UNWIND_MAX_ROWS (4u << 20)

/* A shorter gap is alignment, which never runs. Marking it would cost two rows a function. */
#define MIN_GAP 16

typedef struct {
    GArray *rows;        /* of struct unwind_row */
    InternArray rules;   /* of struct unwind_rule */
    uint64_t start, end; /* of the current function */
    bool overflowed;
} RowWriter;

void row_writer_init(RowWriter *writer);
void row_writer_clear(RowWriter *writer);

/* Starts a function, less any part of it that earlier ones covered. False if nothing is left. */
bool row_writer_begin(RowWriter *writer, uint64_t start, uint64_t end);

/* The rule from `address` on. It replaces the last row, unless that one starts earlier. */
void row_writer_add(RowWriter *writer, uint64_t address, struct unwind_rule rule);

/* Ends the last function. */
void row_writer_finish(RowWriter *writer);
