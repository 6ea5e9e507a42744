#include "collector/store/clickhouse/rows.h"

void put_length(GString *out, uint64_t length)
{
    for (; length >= 0x80; length >>= 7)
        g_string_append_c(out, (char)(length | 0x80));
    g_string_append_c(out, (char)length);
}

void put_bytes(GString *out, const void *bytes, size_t length)
{
    put_length(out, length);
    g_string_append_len(out, bytes, (gssize)length);
}

/* UINT64_MAX for one that is cut short or too long. */
static uint64_t read_length(Rows *rows)
{
    uint64_t length = 0;
    for (unsigned shift = 0; shift < 64 && rows->at < rows->end; shift += 7) {
        uint8_t byte = *rows->at++;
        length |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return length;
    }
    return UINT64_MAX;
}

static bool skip_row(Rows *rows, const char *columns)
{
    for (const char *column = columns; *column; column++) {
        uint64_t length = *column == 's' ? read_length(rows) : sizeof(uint64_t);
        if (length > (uint64_t)(rows->end - rows->at))
            return false;
        rows->at += length;
    }
    return *columns;
}

Rows *rows_new(char *bytes, size_t size, const char *columns)
{
    g_autoptr(Rows) rows = g_new(Rows, 1);
    *rows = (Rows){bytes, bytes, bytes + size};
    for (; rows_remain(rows); rows->count++)
        if (!skip_row(rows, columns))
            return NULL;
    rows->at = bytes;
    return g_steal_pointer(&rows);
}

void rows_free(Rows *rows)
{
    g_free(rows->bytes);
    g_free(rows);
}

uint64_t rows_unsigned(Rows *rows)
{
    uint64_t number;
    memcpy(&number, rows->at, sizeof number);
    rows->at += sizeof number;
    return number;
}

int64_t rows_signed(Rows *rows)
{
    return (int64_t)rows_unsigned(rows);
}

double rows_real(Rows *rows)
{
    double number;
    memcpy(&number, &(uint64_t){rows_unsigned(rows)}, sizeof number);
    return number;
}

Slice rows_bytes(Rows *rows)
{
    uint64_t length = read_length(rows);
    rows->at += length;
    return (Slice){rows->at - length, length};
}

char *rows_text(Rows *rows)
{
    Slice slice = rows_bytes(rows);
    return g_strndup(slice.bytes, slice.length);
}
