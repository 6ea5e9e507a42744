/* Rows in ClickHouse's RowBinary format: numbers as the machine has them, and a varint before each
 * string or array. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "collector/store/hasher.h"

G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);

#define PUT(out, Type, value) g_string_append_len(out, (const char *)&(Type){value}, sizeof(Type))

void put_length(GString *out, uint64_t length);
void put_bytes(GString *out, const void *bytes, size_t length);

/* An answer. Read every column of each row, in order, for as long as rows_remain. */
typedef struct {
    char *bytes;
    const char *at, *end;
    size_t count;
} Rows;

/* Takes `bytes`. `columns` has a letter for each column: n for a number of 8 bytes, s for a string.
 * NULL if the bytes are not such rows. */
Rows *rows_new(char *bytes, size_t size, const char *columns);
void rows_free(Rows *rows);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rows, rows_free)

/* NULL has no rows. */
static inline bool rows_remain(const Rows *rows)
{
    return rows && rows->at < rows->end;
}

uint64_t rows_unsigned(Rows *rows);
int64_t rows_signed(Rows *rows);
double rows_real(Rows *rows);
Slice rows_bytes(Rows *rows);
char *rows_text(Rows *rows);
