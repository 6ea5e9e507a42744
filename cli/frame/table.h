/* Rows of text, written as aligned columns or as CSV. Cells may hold anybody's text: it is made
 * safe for a terminal and, in CSV, for a spreadsheet. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct Table Table;

/* `columns` is the headings, joined by commas. One that starts with ">" holds numbers, which are
 * aligned to the right: "NAME,>SELF". */
Table *table_new(const char *columns);
void table_free(Table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)

/* Each adds the next cell; a row ends with its last column. NULL is an empty cell, and table_take
 * frees the text. */
void table_text(Table *table, const char *text);
void table_take(Table *table, char *text);
void table_cell(Table *table, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Aligned columns, with "-" for an empty cell. */
void table_write(const Table *table, GString *out);
void table_write_csv(const Table *table, GString *out);

/* To standard output. */
void table_print(const Table *table);
void table_print_csv(const Table *table);
