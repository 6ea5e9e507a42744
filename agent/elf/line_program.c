#include "agent/elf/line_program.h"

#include <dwarf.h>

#define FIRST_VERSION 2
#define LAST_VERSION 5

typedef struct {
    const LineSections *sections;
    Cursor cursor;
    size_t offset_size;
} Header;

/* Sets `text` or `number`, as the form has. */
static void read_value(Header *header, uint64_t form, const char **text, uint64_t *number)
{
    Cursor *cursor = &header->cursor;
    switch (form) {
    case DW_FORM_string:
        *text = cursor_string(cursor);
        break;
    case DW_FORM_line_strp:
        *text =
            span_string(header->sections->line_strings, cursor_uint(cursor, header->offset_size));
        break;
    case DW_FORM_strp:
        *text = span_string(header->sections->strings, cursor_uint(cursor, header->offset_size));
        break;
    case DW_FORM_udata:
        *number = cursor_uleb(cursor);
        break;
    case DW_FORM_data1:
    case DW_FORM_data2:
        *number = cursor_uint(cursor, form == DW_FORM_data1 ? 1 : 2);
        break;
    case DW_FORM_data4:
    case DW_FORM_data8:
        *number = cursor_uint(cursor, form == DW_FORM_data4 ? 4 : 8);
        break;
    case DW_FORM_data16:
        cursor_take(cursor, 16);
        break;
    case DW_FORM_block:
        cursor_take(cursor, cursor_uleb(cursor));
        break;
    default:
        *cursor = (Cursor){.failed = true};
    }
}

static void add_entry(GArray *entries, const GArray *folders, uint64_t folder, const char *name)
{
    LineFile entry = {.name = name};
    if (folders && folder < folders->len)
        entry.folder = g_array_index(folders, LineFile, folder).name;
    g_array_append_val(entries, entry);
}

/* Version 5's list of folders, or with `folders` its list of files. It starts with its columns. */
static void read_described_list(Header *header, GArray *entries, const GArray *folders)
{
    Cursor *cursor = &header->cursor;
    unsigned column_count = cursor_uint(cursor, 1);
    Cursor first_column = *cursor;
    for (unsigned i = 0; i < 2 * column_count; i++)
        cursor_uleb(cursor);
    for (uint64_t left = cursor_uleb(cursor); left && column_count && !cursor->failed; left--) {
        Cursor column = first_column;
        const char *name = NULL;
        uint64_t folder = 0;
        for (unsigned i = 0; i < column_count; i++) {
            uint64_t content = cursor_uleb(&column), number = 0;
            const char *text = NULL;
            read_value(header, cursor_uleb(&column), &text, &number);
            name = content == DW_LNCT_path ? text : name;
            folder = content == DW_LNCT_directory_index ? number : folder;
        }
        add_entry(entries, folders, folder, name);
    }
}

/* Before version 5 both lists start at 1, and end with an empty name. */
static void read_plain_lists(Cursor *cursor, GArray *folders, GArray *files,
                             const char *build_folder)
{
    add_entry(folders, NULL, 0, build_folder);
    for (const char *name; *(name = cursor_string(cursor));)
        add_entry(folders, NULL, 0, name);
    add_entry(files, NULL, 0, NULL);
    for (const char *name; *(name = cursor_string(cursor));) {
        add_entry(files, folders, cursor_uleb(cursor), name);
        cursor_uleb(cursor); /* its time */
        cursor_uleb(cursor); /* its size */
    }
}

void line_program_open(LineProgram *program, const LineSections *sections, uint64_t offset,
                       const char *build_folder)
{
    *program = (LineProgram){.files = g_array_new(false, false, sizeof(LineFile))};
    Header header = {sections, cursor_at(sections->lines, offset), 4};
    Cursor *cursor = &header.cursor;
    uint64_t length = cursor_uint(cursor, 4);
    if (length == UINT32_MAX)
        length = cursor_uint(cursor, header.offset_size = 8);
    *cursor = (Cursor){.rest = cursor_take(cursor, length)};

    unsigned version = cursor_uint(cursor, 2);
    if (version < FIRST_VERSION || version > LAST_VERSION)
        return;
    cursor_take(cursor, version >= 5 ? 2 : 0); /* the sizes of addresses and segments */
    uint64_t header_length = cursor_uint(cursor, header.offset_size);
    Span instructions = span_slice(cursor->rest, header_length, UINT32_MAX);
    program->instruction_size = cursor_uint(cursor, 1);
    cursor_take(cursor, version >= 4 ? 2 : 1); /* operations an instruction; what is a statement */
    program->line_base = (int8_t)cursor_uint(cursor, 1);
    program->line_range = cursor_uint(cursor, 1);
    program->operand_counts = cursor_take(cursor, cursor_uint(cursor, 1) - 1);

    g_autoptr(GArray) folders = g_array_new(false, false, sizeof(LineFile));
    if (version >= 5) {
        read_described_list(&header, folders, NULL);
        read_described_list(&header, program->files, folders);
    } else {
        read_plain_lists(cursor, folders, program->files, build_folder);
    }
    if (!cursor->failed && program->line_range)
        program->instructions = instructions;
}

void line_program_clear(LineProgram *program)
{
    g_array_unref(program->files);
}

/* Each run_* returns whether its instruction completes a row. */
static bool run_extended(Cursor *cursor, LineRow *row)
{
    Span operands = cursor_take(cursor, cursor_uleb(cursor));
    unsigned opcode = span_uint(operands, 0, 1);
    if (opcode == DW_LNE_set_address)
        row->address = span_uint(operands, 1, MIN(operands.size - 1, sizeof(uint64_t)));
    row->ends_sequence = opcode == DW_LNE_end_sequence;
    return row->ends_sequence;
}

static uint64_t special_advance(const LineProgram *program, unsigned opcode)
{
    uint64_t instructions = (opcode - program->operand_counts.size - 1) / program->line_range;
    return instructions * program->instruction_size;
}

static bool run_standard(const LineProgram *program, unsigned opcode, Cursor *cursor, LineRow *row)
{
    switch (opcode) {
    case DW_LNS_copy:
        return true;
    case DW_LNS_advance_pc:
        row->address += cursor_uleb(cursor) * program->instruction_size;
        break;
    case DW_LNS_advance_line:
        row->line += (uint32_t)cursor_sleb(cursor);
        break;
    case DW_LNS_set_file:
        row->file = cursor_uleb(cursor);
        break;
    case DW_LNS_const_add_pc:
        row->address += special_advance(program, UINT8_MAX);
        break;
    case DW_LNS_fixed_advance_pc:
        row->address += cursor_uint(cursor, 2);
        break;
    default:
        for (unsigned left = program->operand_counts.data[opcode - 1]; left; left--)
            cursor_uleb(cursor);
    }
    return false;
}

static bool run_special(const LineProgram *program, unsigned opcode, LineRow *row)
{
    row->address += special_advance(program, opcode);
    row->line +=
        program->line_base + (opcode - program->operand_counts.size - 1) % program->line_range;
    return true;
}

bool line_program_step(const LineProgram *program, LineRow *row)
{
    Cursor cursor = cursor_at(program->instructions, row->next);
    if (row->ends_sequence)
        *row = (LineRow){.file = 1, .line = 1};
    bool complete = false;
    while (!complete && cursor.rest.size) {
        unsigned opcode = cursor_uint(&cursor, 1);
        if (opcode > program->operand_counts.size)
            complete = run_special(program, opcode, row);
        else if (opcode)
            complete = run_standard(program, opcode, &cursor, row);
        else
            complete = run_extended(&cursor, row);
    }
    row->next = program->instructions.size - cursor.rest.size;
    return complete;
}
