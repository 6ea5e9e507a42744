#include "cli/frame/table.h"

#include <stdio.h>

#include "cli/frame/terminal.h"
#include "lib/base/csv.h"
#include "lib/base/text.h"

#define GAP 2

typedef struct {
    bool numeric;
    unsigned width;
} Column;

struct Table {
    Column *columns;
    unsigned column_count;
    GPtrArray *cells; /* printable text, row by row; the first row is the headings */
};

Table *table_new(const char *columns)
{
    g_auto(GStrv) headings = g_strsplit(columns, ",", -1);
    Table *table = g_new0(Table, 1);
    table->column_count = g_strv_length(headings);
    table->columns = g_new0(Column, table->column_count);
    table->cells = g_ptr_array_new_with_free_func(g_free);
    for (unsigned i = 0; i < table->column_count; i++) {
        table->columns[i].numeric = headings[i][0] == '>';
        table_text(table, headings[i] + table->columns[i].numeric);
    }
    return table;
}

void table_free(Table *table)
{
    g_ptr_array_unref(table->cells);
    g_free(table->columns);
    g_free(table);
}

void table_text(Table *table, const char *text)
{
    char *cell = text_printable(text ? text : "");
    Column *column = &table->columns[table->cells->len % table->column_count];
    unsigned width = terminal_text_width(cell);
    column->width = MAX(column->width, width);
    g_ptr_array_add(table->cells, cell);
}

void table_take(Table *table, char *text)
{
    table_text(table, text);
    g_free(text);
}

void table_cell(Table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    table_take(table, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

static void write_row(const Table *table, char *const *cells, GString *line)
{
    for (unsigned i = 0; i < table->column_count; i++) {
        const Column *column = &table->columns[i];
        const char *cell = *cells[i] ? cells[i] : "-";
        int padding = MAX(0, (int)column->width - (int)terminal_text_width(cell));
        int before = (i ? GAP : 0) + (column->numeric ? padding : 0);
        int after = column->numeric || i + 1 == table->column_count ? 0 : padding;
        g_string_append_printf(line, "%*s%s%*s", before, "", cell, after, "");
    }
}

void table_write(const Table *table, GString *out)
{
    for (unsigned i = 0; i + table->column_count <= table->cells->len; i += table->column_count) {
        write_row(table, (char *const *)table->cells->pdata + i, out);
        g_string_append_c(out, '\n');
    }
}

void table_write_csv(const Table *table, GString *out)
{
    for (unsigned i = 0; i < table->cells->len; i++) {
        unsigned column = i % table->column_count;
        if (table->columns[column].numeric)
            g_string_append(out, table->cells->pdata[i]);
        else
            csv_append_text(out, table->cells->pdata[i]);
        g_string_append_c(out, column + 1 == table->column_count ? '\n' : ',');
    }
}

void table_print(const Table *table)
{
    g_autoptr(GString) out = g_string_new(NULL);
    table_write(table, out);
    fputs(out->str, stdout);
}

void table_print_csv(const Table *table)
{
    g_autoptr(GString) out = g_string_new(NULL);
    table_write_csv(table, out);
    fputs(out->str, stdout);
}
