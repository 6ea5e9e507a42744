#include "agent/elf/summarize.h"

#include "agent/elf/dwarf_names.h"
#include "agent/elf/go_table.h"
#include "agent/elf/symbol_index.h"

static void write_build_id(char *out, Span id)
{
    for (size_t i = 0; id.size <= MAX_BUILD_ID_BYTES && i < id.size; i++)
        g_snprintf(out + 2 * i, 3, "%02x", id.data[i]);
}

static void read_links(const ElfFile *file, ElfSummary *summary)
{
    /* A file name, padding to four bytes, and that file's CRC. */
    Span link = elf_file_section(file, ".gnu_debuglink").bytes;
    Cursor cursor = {.rest = link};
    size_t length =
        g_strlcpy(summary->debug_link, cursor_string(&cursor), sizeof summary->debug_link);
    summary->debug_link_crc = span_uint(link, (length + 4) & ~(size_t)3, 4);

    /* A path and a build id. */
    cursor = (Cursor){.rest = elf_file_section(file, ".gnu_debugaltlink").bytes};
    g_strlcpy(summary->shared_debug_path, cursor_string(&cursor),
              sizeof summary->shared_debug_path);
    write_build_id(summary->shared_debug_build_id, cursor.rest);
}

SymbolProblem elf_summarize(const ElfFile *file, ElfSummary *summary)
{
    memset(summary, 0, sizeof *summary);
    size_t count;
    const GElf_Phdr *segments = elf_file_segments(file, &count);
    for (size_t i = 0; i < count && summary->segment_count < MAX_LOAD_SEGMENTS; i++)
        if (segments[i].p_type == PT_LOAD && (segments[i].p_flags & PF_X))
            summary->segments[summary->segment_count++] =
                (LoadSegment){segments[i].p_offset, segments[i].p_vaddr, segments[i].p_filesz};

    GoTable go;
    summary->is_go = go_table_open(&go, file);
    summary->has_dwarf = dwarf_names_present(file);
    write_build_id(summary->build_id, elf_file_build_id(file));
    read_links(file, summary);
    symbol_index_read_exports(file, summary->exports);

    bool lost_sections =
        elf_file_header(file)->e_shoff && !elf_nextscn(elf_file_handle(file), NULL);
    return lost_sections ? PROBLEM_DAMAGED : PROBLEM_NONE;
}
