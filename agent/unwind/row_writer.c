#include "agent/unwind/row_writer.h"

static const struct unwind_rule NO_INFO = {.kind = UNWIND_NO_INFO};

void row_writer_init(RowWriter *writer)
{
    *writer = (RowWriter){
        .rows = g_array_new(false, false, sizeof(struct unwind_row)),
        .rules = INTERN_ARRAY_OF(struct unwind_rule),
    };
}

void row_writer_clear(RowWriter *writer)
{
    g_array_unref(writer->rows);
    intern_clear(&writer->rules);
}

static const struct unwind_row *last_row(const RowWriter *writer)
{
    guint count = writer->rows->len;
    return count ? &g_array_index(writer->rows, struct unwind_row, count - 1) : NULL;
}

static void append(RowWriter *writer, uint64_t address, const struct unwind_rule *rule)
{
    if (writer->rows->len == UNWIND_MAX_ROWS || writer->rules.count == UNWIND_MAX_RULES) {
        writer->overflowed = true;
        return;
    }
    struct unwind_row row = {(uint32_t)address, intern_add(&writer->rules, rule)};
    const struct unwind_row *last = last_row(writer);
    if (last && last->address >= row.address) {
        row.address = last->address;
        g_array_set_size(writer->rows, writer->rows->len - 1);
        last = last_row(writer);
    }
    if (!last || last->rule != row.rule)
        g_array_append_val(writer->rows, row);
}

bool row_writer_begin(RowWriter *writer, uint64_t start, uint64_t end)
{
    start = MAX(start, writer->end);
    if (start >= end || end > UINT32_MAX || writer->overflowed)
        return false;
    if (writer->rows->len && start - writer->end >= MIN_GAP)
        append(writer, writer->end, &NO_INFO);
    writer->start = start;
    writer->end = end;
    return true;
}

void row_writer_add(RowWriter *writer, uint64_t address, struct unwind_rule rule)
{
    if (address < writer->end)
        append(writer, MAX(address, writer->start), &rule);
}

void row_writer_finish(RowWriter *writer)
{
    if (writer->rows->len)
        append(writer, writer->end, &NO_INFO);
}
