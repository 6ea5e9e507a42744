/* The tables and heaps of ECMA-335 metadata, which assemblies and portable PDBs both have. All of
 * it is untrusted: what is out of range reads as 0 or as empty. Rows count from 1. */
#pragma once

#include "agent/elf/cursor.h"

typedef enum {
    TABLE_TYPE_DEF = 0x02,
    TABLE_METHOD_DEF = 0x06,
    TABLE_ASSEMBLY = 0x20,
    TABLE_NESTED_CLASS = 0x29,
    TABLE_GENERIC_PARAM = 0x2a,
    TABLE_DOCUMENT = 0x30,
    TABLE_METHOD_DEBUG = 0x31,
    METADATA_TABLE_COUNT,
} MetadataTable;

/* A table and one of its columns. */
#define METADATA_COLUMN(table, index) ((table) << 4 | (index))
typedef enum {
    TYPE_NAME = METADATA_COLUMN(TABLE_TYPE_DEF, 1),
    TYPE_NAMESPACE = METADATA_COLUMN(TABLE_TYPE_DEF, 2),
    TYPE_FIRST_METHOD = METADATA_COLUMN(TABLE_TYPE_DEF, 5),
    METHOD_NAME = METADATA_COLUMN(TABLE_METHOD_DEF, 3),
    ASSEMBLY_MAJOR_VERSION = METADATA_COLUMN(TABLE_ASSEMBLY, 1),
    ASSEMBLY_NAME = METADATA_COLUMN(TABLE_ASSEMBLY, 7),
    NESTED_TYPE = METADATA_COLUMN(TABLE_NESTED_CLASS, 0),
    NESTED_IN = METADATA_COLUMN(TABLE_NESTED_CLASS, 1),
    PARAMETER_OWNER = METADATA_COLUMN(TABLE_GENERIC_PARAM, 2),
    PARAMETER_NAME = METADATA_COLUMN(TABLE_GENERIC_PARAM, 3),
    DOCUMENT_NAME = METADATA_COLUMN(TABLE_DOCUMENT, 0),
    METHOD_DOCUMENT = METADATA_COLUMN(TABLE_METHOD_DEBUG, 0),
    METHOD_SEQUENCE_POINTS = METADATA_COLUMN(TABLE_METHOD_DEBUG, 1),
} MetadataColumn;

#define MAX_COLUMNS 9
#define PDB_ID_BYTES 20

/* It borrows the bytes that it was opened on. */
typedef struct {
    Span strings, blobs;
    Span pdb_id; /* empty in an assembly */
    struct {
        Span rows;
        uint32_t count;
        uint8_t starts[MAX_COLUMNS + 1]; /* of each column in a row; the last is the row's size */
    } tables[METADATA_TABLE_COUNT];
} Metadata;

/* On failure the metadata is empty. */
bool metadata_open(Metadata *metadata, Span bytes);

uint32_t metadata_number(const Metadata *metadata, MetadataColumn column, uint32_t row);
const char *metadata_string(const Metadata *metadata, MetadataColumn column, uint32_t row);
Span metadata_blob(const Metadata *metadata, uint32_t offset);

/* In a sorted column, the last row whose number is at most `value`, or 0. */
uint32_t metadata_search(const Metadata *metadata, MetadataColumn column, uint32_t value);

/* The compressed numbers of signatures and blobs. */
uint32_t cursor_compressed(Cursor *cursor);
int32_t cursor_compressed_signed(Cursor *cursor);
