/* ECMA-335 II.22 and II.24. Tables lie end to end, and a column's width depends on how many rows
 * it can refer to, so finding any table takes the shape of all before it. */
#include "agent/managed/metadata.h"

#include <glib.h>

#define SIGNATURE 0x424a5342
#define MAX_STREAMS 16
#define ALL_TABLES 64
#define METHOD_POINTERS 0x05 /* only metadata that is being edited has them */
#define HAS_EXTRA_WORD 0x40

/* A column is one of these, or the number of the table that it refers to. */
enum {
    U16 = ALL_TABLES,
    U32,
    STRING,
    GUID,
    BLOB,
    TYPE_DEF_OR_REF,
    HAS_CONSTANT,
    HAS_ATTRIBUTE,
    HAS_MARSHAL,
    HAS_SECURITY,
    MEMBER_PARENT,
    HAS_SEMANTICS,
    METHOD_DEF_OR_REF,
    FORWARDED,
    IMPLEMENTATION,
    ATTRIBUTE_TYPE,
    SCOPE,
    TYPE_OR_METHOD,
    COLUMN_KIND_COUNT,
};

#define T(table) (1ULL << (table))

/* For a column that refers to one of several tables: the bits that say which, and the tables. */
static const struct {
    unsigned bits;
    uint64_t tables;
} CHOICES[COLUMN_KIND_COUNT] = {
    [TYPE_DEF_OR_REF] = {2, T(0x01) | T(0x02) | T(0x1b)},
    [HAS_CONSTANT] = {2, T(0x04) | T(0x08) | T(0x17)},
    [HAS_ATTRIBUTE] = {5, T(0x00) | T(0x01) | T(0x02) | T(0x04) | T(0x06) | T(0x08) | T(0x09) |
                              T(0x0a) | T(0x0e) | T(0x11) | T(0x14) | T(0x17) | T(0x1a) | T(0x1b) |
                              T(0x20) | T(0x23) | T(0x26) | T(0x27) | T(0x28) | T(0x2a) | T(0x2b) |
                              T(0x2c)},
    [HAS_MARSHAL] = {1, T(0x04) | T(0x08)},
    [HAS_SECURITY] = {2, T(0x02) | T(0x06) | T(0x20)},
    [MEMBER_PARENT] = {3, T(0x01) | T(0x02) | T(0x06) | T(0x1a) | T(0x1b)},
    [HAS_SEMANTICS] = {1, T(0x14) | T(0x17)},
    [METHOD_DEF_OR_REF] = {1, T(0x06) | T(0x0a)},
    [FORWARDED] = {1, T(0x04) | T(0x06)},
    [IMPLEMENTATION] = {2, T(0x23) | T(0x26) | T(0x27)},
    [ATTRIBUTE_TYPE] = {3, T(0x06) | T(0x0a)},
    [SCOPE] = {2, T(0x00) | T(0x01) | T(0x1a) | T(0x23)},
    [TYPE_OR_METHOD] = {1, T(0x02) | T(0x06)},
};

static const uint8_t SHAPES[METADATA_TABLE_COUNT][MAX_COLUMNS] = {
    [0x00] = {U16, STRING, GUID, GUID, GUID},
    [0x01] = {SCOPE, STRING, STRING},
    [TABLE_TYPE_DEF] = {U32, STRING, STRING, TYPE_DEF_OR_REF, 0x04, TABLE_METHOD_DEF},
    [0x03] = {0x04},
    [0x04] = {U16, STRING, BLOB},
    [METHOD_POINTERS] = {TABLE_METHOD_DEF},
    [TABLE_METHOD_DEF] = {U32, U16, U16, STRING, BLOB, 0x08},
    [0x07] = {0x08},
    [0x08] = {U16, U16, STRING},
    [0x09] = {TABLE_TYPE_DEF, TYPE_DEF_OR_REF},
    [0x0a] = {MEMBER_PARENT, STRING, BLOB},
    [0x0b] = {U16, HAS_CONSTANT, BLOB},
    [0x0c] = {HAS_ATTRIBUTE, ATTRIBUTE_TYPE, BLOB},
    [0x0d] = {HAS_MARSHAL, BLOB},
    [0x0e] = {U16, HAS_SECURITY, BLOB},
    [0x0f] = {U16, U32, TABLE_TYPE_DEF},
    [0x10] = {U32, 0x04},
    [0x11] = {BLOB},
    [0x12] = {TABLE_TYPE_DEF, 0x14},
    [0x13] = {0x14},
    [0x14] = {U16, STRING, TYPE_DEF_OR_REF},
    [0x15] = {TABLE_TYPE_DEF, 0x17},
    [0x16] = {0x17},
    [0x17] = {U16, STRING, BLOB},
    [0x18] = {U16, TABLE_METHOD_DEF, HAS_SEMANTICS},
    [0x19] = {TABLE_TYPE_DEF, METHOD_DEF_OR_REF, METHOD_DEF_OR_REF},
    [0x1a] = {STRING},
    [0x1b] = {BLOB},
    [0x1c] = {U16, FORWARDED, STRING, 0x1a},
    [0x1d] = {U32, 0x04},
    [0x1e] = {U32, U32},
    [0x1f] = {U32},
    [TABLE_ASSEMBLY] = {U32, U16, U16, U16, U16, U32, BLOB, STRING, STRING},
    [0x21] = {U32},
    [0x22] = {U32, U32, U32},
    [0x23] = {U16, U16, U16, U16, U32, BLOB, STRING, STRING, BLOB},
    [0x24] = {U32, 0x23},
    [0x25] = {U32, U32, U32, 0x23},
    [0x26] = {U32, STRING, BLOB},
    [0x27] = {U32, U32, STRING, STRING, IMPLEMENTATION},
    [0x28] = {U32, U32, STRING, IMPLEMENTATION},
    [TABLE_NESTED_CLASS] = {TABLE_TYPE_DEF, TABLE_TYPE_DEF},
    [TABLE_GENERIC_PARAM] = {U16, U16, TYPE_OR_METHOD, STRING},
    [0x2b] = {METHOD_DEF_OR_REF, BLOB},
    [0x2c] = {TABLE_GENERIC_PARAM, TYPE_DEF_OR_REF},
    [TABLE_DOCUMENT] = {BLOB, GUID, BLOB, GUID},
    [TABLE_METHOD_DEBUG] = {TABLE_DOCUMENT, BLOB},
};

static unsigned column_width(unsigned kind, const uint32_t *counts, unsigned wide_heaps)
{
    if (!kind)
        return 0;
    if (kind == U16 || kind == U32)
        return kind == U16 ? 2 : 4;
    if (kind >= STRING && kind <= BLOB)
        return wide_heaps >> (kind - STRING) & 1 ? 4 : 2;
    uint64_t tables = kind < ALL_TABLES ? T(kind) : CHOICES[kind].tables;
    for (; tables; tables &= tables - 1)
        if (counts[__builtin_ctzll(tables)] >> (16 - CHOICES[kind].bits))
            return 4;
    return 2;
}

static bool read_tables(Metadata *metadata, Span stream)
{
    unsigned wide_heaps = span_uint(stream, 6, 1);
    uint64_t present = span_uint(stream, 8, 8);
    Cursor cursor = cursor_at(stream, 24);
    uint32_t counts[ALL_TABLES];
    for (unsigned table = 0; table < ALL_TABLES; table++)
        counts[table] = present & T(table) ? cursor_uint(&cursor, 4) : 0;
    cursor_take(&cursor, wide_heaps & HAS_EXTRA_WORD ? 4 : 0);

    for (unsigned table = 0; table < METADATA_TABLE_COUNT; table++) {
        uint8_t *starts = metadata->tables[table].starts;
        for (unsigned i = 0; i < MAX_COLUMNS; i++)
            starts[i + 1] = starts[i] + column_width(SHAPES[table][i], counts, wide_heaps);
        metadata->tables[table].count = counts[table];
        metadata->tables[table].rows =
            cursor_take(&cursor, (uint64_t)counts[table] * starts[MAX_COLUMNS]);
    }
    return !cursor.failed && !counts[METHOD_POINTERS];
}

bool metadata_open(Metadata *metadata, Span bytes)
{
    *metadata = (Metadata){0};
    if (span_uint(bytes, 0, 4) != SIGNATURE)
        return false;
    Cursor cursor = cursor_at(bytes, 16 + span_uint(bytes, 12, 4) + 2);
    unsigned count = cursor_uint(&cursor, 2);
    Span tables = {0};
    for (unsigned i = 0; i < MIN(count, MAX_STREAMS); i++) {
        uint64_t offset = cursor_uint(&cursor, 4);
        Span stream = span_slice(bytes, offset, cursor_uint(&cursor, 4));
        const char *name = cursor_string(&cursor);
        cursor_take(&cursor, 3 - strlen(name) % 4);
        if (g_str_equal(name, "#~"))
            tables = stream;
        else if (g_str_equal(name, "#Strings"))
            metadata->strings = stream;
        else if (g_str_equal(name, "#Blob"))
            metadata->blobs = stream;
        else if (g_str_equal(name, "#Pdb") && stream.size >= PDB_ID_BYTES)
            metadata->pdb_id = span_slice(stream, 0, PDB_ID_BYTES);
    }
    if (read_tables(metadata, tables))
        return true;
    *metadata = (Metadata){0};
    return false;
}

uint32_t metadata_number(const Metadata *metadata, MetadataColumn column, uint32_t row)
{
    const uint8_t *starts = metadata->tables[column >> 4].starts;
    unsigned start = starts[column & 15];
    if (!row || row > metadata->tables[column >> 4].count)
        return 0;
    return span_uint(metadata->tables[column >> 4].rows,
                     (uint64_t)(row - 1) * starts[MAX_COLUMNS] + start,
                     starts[(column & 15) + 1] - start);
}

const char *metadata_string(const Metadata *metadata, MetadataColumn column, uint32_t row)
{
    const char *text = span_string(metadata->strings, metadata_number(metadata, column, row));
    return text ? text : "";
}

Span metadata_blob(const Metadata *metadata, uint32_t offset)
{
    Cursor cursor = cursor_at(metadata->blobs, offset);
    return cursor_take(&cursor, cursor_compressed(&cursor));
}

uint32_t metadata_search(const Metadata *metadata, MetadataColumn column, uint32_t value)
{
    uint32_t low = 0;
    for (uint32_t high = metadata->tables[column >> 4].count; low < high;) {
        uint32_t middle = high - (high - low) / 2;
        if (metadata_number(metadata, column, middle) <= value)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

static uint32_t read_compressed(Cursor *cursor, unsigned *bits)
{
    uint32_t value = cursor_uint(cursor, 1);
    *bits = value < 0x80 ? 7 : value < 0xc0 ? 14 : 29;
    for (unsigned i = 0; i < *bits / 8; i++)
        value = value << 8 | cursor_uint(cursor, 1);
    return value & ((1U << *bits) - 1);
}

uint32_t cursor_compressed(Cursor *cursor)
{
    unsigned bits;
    return read_compressed(cursor, &bits);
}

int32_t cursor_compressed_signed(Cursor *cursor)
{
    unsigned bits;
    uint32_t value = read_compressed(cursor, &bits);
    return (int32_t)(value >> 1) - (value & 1 ? 1 << (bits - 1) : 0);
}
