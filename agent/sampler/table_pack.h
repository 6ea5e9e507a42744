/* Packs a binary's unwind rows into the layout that bpf/native_table.h describes. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "bpf/native_table.h"

typedef struct {
    const struct unwind_row *rows;
    size_t row_count;
    const struct unwind_rule *rules;
    size_t rule_count;
} UnwindRows;

/* The packed size, or 0 if there are no rows or they break the contract of bpf/unwind_rule.h. They
 * come from a child that parses other people's files, so they are not trusted. */
size_t table_line_count(const UnwindRows *table);

/* `lines` is zeroed, and table_line_count long. */
void table_pack(const UnwindRows *table, struct table_line *lines);
