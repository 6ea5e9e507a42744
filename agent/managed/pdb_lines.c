/* The format is in the runtime's design note PortablePdb-Metadata. */
#include "agent/managed/pdb_lines.h"

#define MAX_PATH_BYTES 4096

/* A separator, and then the blob of each part. */
static void write_document(const Metadata *pdb, uint32_t document, GString *file)
{
    Cursor cursor = {.rest = metadata_blob(pdb, metadata_number(pdb, DOCUMENT_NAME, document))};
    char separator = (char)cursor_uint(&cursor, 1);
    g_string_truncate(file, 0);
    for (unsigned i = 0; cursor.rest.size && file->len < MAX_PATH_BYTES; i++) {
        Span part = span_slice(metadata_blob(pdb, cursor_compressed(&cursor)), 0, MAX_PATH_BYTES);
        if (i && separator)
            g_string_append_c(file, separator);
        if (part.size)
            g_string_append_len(file, (const char *)part.data, (gssize)part.size);
    }
}

/* Code that the compiler has hidden goes to the line before it, or else to the first. */
MethodLines pdb_lines_find(const Metadata *pdb, uint32_t row, uint32_t il_offset, GString *file)
{
    Cursor cursor = {.rest = metadata_blob(pdb, metadata_number(pdb, METHOD_SEQUENCE_POINTS, row))};
    cursor_compressed(&cursor); /* its locals */
    uint32_t document = metadata_number(pdb, METHOD_DOCUMENT, row), found_in = 0;
    if (!document)
        document = cursor_compressed(&cursor);

    MethodLines found = {0};
    uint32_t offset = 0, line = 0;
    for (bool first = true; cursor.rest.size; first = false) {
        uint32_t step = cursor_compressed(&cursor);
        if (!step && !first) {
            document = cursor_compressed(&cursor);
            continue;
        }
        offset += step;
        uint32_t lines = cursor_compressed(&cursor), columns = cursor_compressed(&cursor);
        if (!lines && !columns)
            continue;
        line += line ? (uint32_t)cursor_compressed_signed(&cursor) : cursor_compressed(&cursor);
        cursor_compressed(&cursor); /* its column */
        if (cursor.failed || (found.line && offset > il_offset))
            break;
        found = (MethodLines){line, found.line ? found.first_line : line};
        found_in = document;
    }
    if (found.line)
        write_document(pdb, found_in, file);
    return found;
}
