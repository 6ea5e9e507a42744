#include "agent/elf/dwarf_lines.h"

#include <stdbool.h>

#include "agent/elf/sorted.h"

#define NO_FILE UINT32_MAX

/* Holds up to the next row. */
typedef struct {
    uint32_t address;
    uint32_t file; /* NO_FILE after the end of a sequence */
    uint32_t line;
} Row;

struct DwarfLines {
    Row *rows;
    size_t row_count;
    const char **files;
    size_t file_count;
};

static void copy_files(DwarfLines *lines, Dwarf_Die *unit, GStringChunk *paths)
{
    Dwarf_Files *files;
    size_t count;
    if (dwarf_getsrcfiles(unit, &files, &count) != 0)
        return;
    lines->files = g_new(const char *, count);
    lines->file_count = count;
    for (size_t i = 0; i < count; i++) {
        const char *path = dwarf_filesrc(files, i, NULL, NULL);
        lines->files[i] = path ? g_string_chunk_insert_const(paths, path) : NULL;
    }
}

static bool read_row(Dwarf_Line *source, Row *row)
{
    Dwarf_Addr address;
    Dwarf_Files *files;
    size_t file;
    int line;
    bool ends;
    if (dwarf_lineaddr(source, &address) != 0 || address > UINT32_MAX ||
        dwarf_lineendsequence(source, &ends) != 0 || dwarf_lineno(source, &line) != 0)
        return false;
    if (ends || dwarf_line_file(source, &files, &file) != 0)
        *row = (Row){address, NO_FILE};
    else
        *row = (Row){address, file, line};
    return true;
}

DwarfLines *dwarf_lines_new(Dwarf_Die *unit, GStringChunk *paths, size_t *rows_read)
{
    DwarfLines *lines = g_new0(DwarfLines, 1);
    Dwarf_Lines *source;
    size_t count, kept = 0;
    if (dwarf_getsrclines(unit, &source, &count) != 0)
        return lines;
    copy_files(lines, unit, paths);
    *rows_read += count + lines->file_count;

    Row *rows = g_new(Row, count), row;
    for (size_t i = 0; i < count; i++) {
        if (!read_row(dwarf_onesrcline(source, i), &row))
            continue;
        if (kept && rows[kept - 1].address == row.address)
            kept--;
        if (!kept || rows[kept - 1].file != row.file || rows[kept - 1].line != row.line)
            rows[kept++] = row;
    }
    lines->rows = g_renew(Row, rows, kept);
    lines->row_count = kept;
    return lines;
}

void dwarf_lines_free(DwarfLines *lines)
{
    g_free(lines->rows);
    g_free(lines->files);
    g_free(lines);
}

const char *dwarf_lines_file(const DwarfLines *lines, uint64_t number)
{
    return number < lines->file_count ? lines->files[number] : NULL;
}

void dwarf_lines_place(const DwarfLines *lines, uint64_t address, SourceFrame *frame)
{
    size_t count = sorted_count_up_to(lines->rows, lines->row_count, sizeof(Row), 4, address);
    if (count) {
        frame->file = dwarf_lines_file(lines, lines->rows[count - 1].file);
        frame->line = lines->rows[count - 1].line;
    }
}
