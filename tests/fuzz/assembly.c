/* Everything that the parser child does with .NET's files. An input is an assembly or a single-file
 * program, and what follows the last "BSJB" in it also serves as the PDB beside that. */
#include "agent/managed/il_bounds.h"
#include "agent/managed/managed_names.h"
#include "agent/managed/method_offset.h"
#include "agent/symbols/frame_codec.h"
#include "agent/unwind/unwind_table.h"

#define METHODS 48
#define PLACES 64

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_table(GBytes *bytes)
{
    g_autoptr(ManagedFile) file = managed_file_new(bytes);
    g_autoptr(UnwindTable) table = unwind_table_build(NULL, NULL, file, NULL);
    if (!table)
        return;
    size_t row_count, rule_count;
    const struct unwind_row *rows = unwind_table_rows(table, &row_count);
    unwind_table_rules(table, &rule_count);
    for (size_t i = 0; i < row_count; i++)
        g_assert(rows[i].rule < rule_count && (!i || rows[i].address > rows[i - 1].address));
}

static void name(ManagedNames *names, uint64_t offset, GByteArray *frames)
{
    SourceChain chain;
    managed_names_find(names, offset, &chain);
    frame_codec_write(frames, &chain);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t pdb_start = size > 4 ? size - 4 : 0;
    while (pdb_start && memcmp(data + pdb_start, "BSJB", 4) != 0)
        pdb_start--;
    g_autoptr(GBytes) file = g_bytes_new_static(data, size);
    g_autoptr(GBytes) pdb = g_bytes_new_from_bytes(file, pdb_start, size - pdb_start);
    ElfSummary summary = {.exports[EXPORT_g_dacTable].address = 1};
    managed_summarize(file, &summary);
    managed_summarize(pdb, &summary);
    check_table(file);

    uint32_t il_offset;
    il_bounds_find((Span){data, size}, size & 1, size, &il_offset);

    g_autoptr(ManagedNames) names = managed_names_new(file, pdb);
    g_autoptr(GByteArray) frames = g_byte_array_new();
    for (uint32_t i = 0; names && i < METHODS; i++)
        name(names, method_offset_pack((MethodOffset){size / 2 * (i & 1), i / 2, i}), frames);
    for (size_t i = 0; names && i < PLACES; i++)
        name(names, size * i / PLACES, frames);
    return 0;
}
