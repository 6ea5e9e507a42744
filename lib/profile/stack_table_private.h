/* The inside of a StackTable, for stack_table.c and table_tail.c. */
#pragma once

#include "lib/profile/intern.h"
#include "lib/profile/stack_table.h"

typedef struct {
    const char *text;
    size_t length;
} Text;

struct StackTable {
    GStringChunk *text;
    size_t text_bytes;
    InternArray strings, functions, frames, stacks, label_sets;
};

/* Gives the string the next id, whether or not the table has it already. */
void stack_table_append_string(StackTable *table, const char *text, size_t length);
