#include "agent/sampler/table_pack.h"

#include <glib.h>
#include <string.h>

G_STATIC_ASSERT(sizeof(struct unwind_rule) == TABLE_RULE_WORDS * sizeof(uint32_t));
G_STATIC_ASSERT(UNWIND_MAX_RULES <= 1 << TABLE_RULE_BITS);

static uint32_t page_of(const struct unwind_row *row)
{
    return row->address >> TABLE_PAGE_BITS;
}

static size_t round_up_divide(size_t value, size_t unit)
{
    return (value + unit - 1) / unit;
}

static struct table_header lay_out(const UnwindRows *table)
{
    struct table_header header = {.first_page = page_of(table->rows)};
    header.page_count = page_of(&table->rows[table->row_count - 1]) - header.first_page + 1;
    header.rows_start = TABLE_LINE_WORDS + header.page_count + 1;
    header.rules_start =
        round_up_divide(header.rows_start + table->row_count, TABLE_RULE_WORDS) * TABLE_RULE_WORDS;
    return header;
}

size_t table_line_count(const UnwindRows *table)
{
    if (!table->row_count || table->row_count > G_MAXINT32 || table->rule_count > UNWIND_MAX_RULES)
        return 0;
    for (size_t i = 0; i < table->row_count; i++) {
        const struct unwind_row *row = &table->rows[i];
        if (row->rule >= table->rule_count || (i && row->address <= row[-1].address))
            return 0;
    }
    size_t words = lay_out(table).rules_start + table->rule_count * TABLE_RULE_WORDS;
    return round_up_divide(words, TABLE_LINE_WORDS);
}

void table_pack(const UnwindRows *table, struct table_line *lines)
{
    uint32_t *words = (uint32_t *)lines;
    struct table_header header = lay_out(table);
    memcpy(words, &header, sizeof header);

    size_t row = 0;
    for (uint32_t page = 0; page <= header.page_count; page++) {
        words[TABLE_LINE_WORDS + page] = header.rows_start + row;
        for (; row < table->row_count && page_of(&table->rows[row]) == header.first_page + page;
             row++)
            words[header.rows_start + row] =
                table->rows[row].address << TABLE_RULE_BITS | table->rows[row].rule;
    }
    memcpy(words + header.rules_start, table->rules, table->rule_count * sizeof *table->rules);
}
