#include "agent/elf/dwarf_lines.h"

#include <dwarf.h>

#include "agent/elf/sorted.h"

#define ROWS_BETWEEN_MARKS 32

struct DwarfLines {
    LineProgram program;
    GArray *marks; /* of LineRow, sorted: the first of each sequence, and some after it */
    GStringChunk *paths;
};

/* Marks the sequence that `row` starts, and moves to its end. */
static void mark_sequence(DwarfLines *lines, LineRow *row)
{
    guint before = lines->marks->len;
    uint64_t start = row->address, previous = start;
    g_array_append_val(lines->marks, *row);
    for (unsigned unmarked = 0; !row->ends_sequence && line_program_step(&lines->program, row);
         previous = row->address) {
        if (++unmarked >= ROWS_BETWEEN_MARKS && row->address > previous && !row->ends_sequence) {
            g_array_append_val(lines->marks, *row);
            unmarked = 0;
        }
    }
    /* For code that it discarded, the linker leaves a start of 0 or one that wraps round. */
    if (!start || row->address <= start)
        g_array_set_size(lines->marks, before);
}

DwarfLines *dwarf_lines_new(Dwarf_Die *unit, const LineSections *sections, GStringChunk *paths)
{
    DwarfLines *lines = g_new(DwarfLines, 1);
    lines->marks = g_array_new(false, false, sizeof(LineRow));
    lines->paths = paths;
    Dwarf_Attribute attribute;
    Dwarf_Word offset = UINT64_MAX;
    dwarf_formudata(dwarf_attr(unit, DW_AT_stmt_list, &attribute), &offset);
    line_program_open(&lines->program, sections, offset,
                      dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute)));
    for (LineRow row = LINE_ROW_START; line_program_step(&lines->program, &row);)
        mark_sequence(lines, &row);
    g_array_sort(lines->marks, sorted_compare);
    return lines;
}

void dwarf_lines_free(DwarfLines *lines)
{
    line_program_clear(&lines->program);
    g_array_unref(lines->marks);
    g_free(lines);
}

const char *dwarf_lines_file(const DwarfLines *lines, uint64_t number)
{
    if (number >= lines->program.files->len)
        return NULL;
    const LineFile *file = &g_array_index(lines->program.files, LineFile, number);
    if (!file->name || !file->folder || file->name[0] == '/')
        return file->name;
    g_autofree char *path = g_strconcat(file->folder, "/", file->name, NULL);
    return g_string_chunk_insert_const(lines->paths, path);
}

void dwarf_lines_place(const DwarfLines *lines, uint64_t address, SourceFrame *frame)
{
    const LineRow *marks = (const LineRow *)lines->marks->data;
    size_t count = sorted_count_up_to(marks, lines->marks->len, sizeof(LineRow), 8, address);
    if (!count)
        return;
    LineRow row = marks[count - 1], next = row;
    while (!row.ends_sequence && line_program_step(&lines->program, &next) &&
           next.address <= address)
        row = next;
    if (!row.ends_sequence) {
        frame->file = dwarf_lines_file(lines, row.file);
        frame->line = row.line;
    }
}
