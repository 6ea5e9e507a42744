#include "agent/unwind/cfi_entry.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#define MAX_INFLATED_BYTES ((uint64_t)32 << 20)
#define INDEX_ROW_BYTES 8
#define TERMINATOR_BYTES 4

/* A number in the format that the low half of a DW_EH_PE encoding gives. */
static uint64_t read_number(Cursor *cursor, uint8_t encoding)
{
    switch (encoding & 0x0f) {
    case DW_EH_PE_uleb128:
        return cursor_uleb(cursor);
    case DW_EH_PE_sleb128:
        return cursor_sleb(cursor);
    case DW_EH_PE_udata2:
        return cursor_uint(cursor, 2);
    case DW_EH_PE_sdata2:
        return (int16_t)cursor_uint(cursor, 2);
    case DW_EH_PE_udata4:
        return cursor_uint(cursor, 4);
    case DW_EH_PE_sdata4:
        return (int32_t)cursor_uint(cursor, 4);
    default:
        return cursor_uint(cursor, 8);
    }
}

/* `cursor` reads from inside `range`. */
static uint64_t read_address(Cursor *cursor, uint8_t encoding, ElfRange range)
{
    uint64_t here = range.address + ((uintptr_t)cursor->rest.data - (uintptr_t)range.bytes.data);
    uint64_t value = read_number(cursor, encoding);
    return (encoding & 0x70) == DW_EH_PE_pcrel ? here + value : value;
}

CfiIndex cfi_index(const ElfFile *file)
{
    size_t count;
    const GElf_Phdr *segments = elf_file_segments(file, &count);
    for (size_t i = 0; i < count; i++) {
        if (segments[i].p_type != PT_GNU_EH_FRAME)
            continue;
        ElfRange header = {elf_file_at(file, segments[i].p_vaddr), segments[i].p_vaddr};
        uint8_t count_encoding = span_uint(header.bytes, 2, 1);
        Cursor cursor = cursor_at(header.bytes, 4);
        CfiIndex index = {.address = header.address};
        index.first_entry = read_address(&cursor, span_uint(header.bytes, 1, 1), header);
        if (cursor.failed)
            continue;
        if (count_encoding != DW_EH_PE_omit &&
            span_uint(header.bytes, 3, 1) == (DW_EH_PE_datarel | DW_EH_PE_sdata4)) {
            uint64_t stated = read_number(&cursor, count_encoding);
            index.count = MIN(stated, cursor.rest.size / INDEX_ROW_BYTES);
            index.rows = cursor.rest;
        }
        return index;
    }
    return (CfiIndex){0};
}

uint64_t cfi_index_entry(const CfiIndex *index, size_t row)
{
    return index->address + (int32_t)span_uint(index->rows, row * INDEX_ROW_BYTES + 4, 4);
}

CfiSection cfi_eh_frame(const ElfFile *file)
{
    ElfRange range = elf_file_section(file, ".eh_frame");
    uint64_t loaded = range.bytes.size ? 0 : cfi_index(file).first_entry;
    return (CfiSection){
        .range = loaded ? (ElfRange){elf_file_at(file, loaded), loaded} : range,
        .is_eh_frame = true,
        .has_no_bound = loaded,
        .ident = elf_file_header(file)->e_ident,
    };
}

CfiSection cfi_debug_frame(const ElfFile *file)
{
    CfiSection result = {.ident = elf_file_header(file)->e_ident};
    Elf_Scn *section = elf_file_find(file, ".debug_frame");
    uint64_t inflated = section ? elf_file_inflated_size(file, section) : 0;
    if (inflated > MAX_INFLATED_BYTES || !elf_file_inflate(file, section))
        return result;
    Elf_Data *data = elf_getdata(section, NULL);
    if (data && data->d_buf)
        result.range.bytes = (Span){data->d_buf, data->d_size};
    return result;
}

static int next_entry(const CfiSection *section, uint64_t offset, Dwarf_Off *next,
                      Dwarf_CFI_Entry *entry)
{
    Elf_Data data = {.d_buf = (void *)section->range.bytes.data,
                     .d_size = section->range.bytes.size};
    *next = offset;
    if (offset >= data.d_size)
        return 1;
    return dwarf_next_cfi(section->ident, &data, section->is_eh_frame, offset, next, entry);
}

static Span between(const uint8_t *start, const uint8_t *end)
{
    return start < end ? (Span){start, end - start} : (Span){0};
}

static bool read_common(CfiSection *section, uint64_t offset)
{
    if (section->has_common && section->common.offset == offset)
        return true;
    Dwarf_CFI_Entry entry;
    Dwarf_Off next;
    if (next_entry(section, offset, &next, &entry) != 0 || !dwarf_cfi_cie_p(&entry))
        return false;

    const Dwarf_CIE *cie = &entry.cie;
    CfiCommon common = {
        .offset = offset,
        .instructions = between(cie->initial_instructions, cie->initial_instructions_end),
        .code_alignment = cie->code_alignment_factor,
        .data_alignment = cie->data_alignment_factor,
        .return_register = cie->return_address_register,
        .has_augmentation_data = cie->augmentation[0] == 'z',
    };
    /* The size is not checked against the section, but the instructions follow the data. */
    Cursor data = {.rest = between(cie->augmentation_data, cie->initial_instructions_end)};
    for (const char *letter = cie->augmentation; *letter; letter++) {
        if (*letter == 'R')
            common.address_encoding = cursor_uint(&data, 1);
        else if (*letter == 'L')
            cursor_uint(&data, 1);
        else if (*letter == 'P')
            read_number(&data, cursor_uint(&data, 1));
        else if (*letter == 'S')
            common.signal_frame = true;
    }
    section->common = common;
    section->has_common = true;
    return true;
}

CfiRead cfi_read(CfiSection *section, uint64_t *offset, CfiEntry *entry)
{
    Dwarf_CFI_Entry raw;
    Dwarf_Off next;
    /* Linkers and optimisers leave one after each part that they join. */
    Span length = span_slice(section->range.bytes, *offset, TERMINATOR_BYTES);
    if (length.size == TERMINATOR_BYTES && !span_uint(length, 0, TERMINATOR_BYTES)) {
        *offset += TERMINATOR_BYTES;
        return section->has_no_bound ? CFI_END : CFI_OTHER;
    }
    int status = next_entry(section, *offset, &next, &raw);
    if (status > 0 || next <= *offset)
        return CFI_END;
    *offset = next;
    if (status < 0 || dwarf_cfi_cie_p(&raw) || !read_common(section, raw.fde.CIE_pointer))
        return CFI_OTHER;

    Cursor cursor = {.rest = between(raw.fde.start, raw.fde.end)};
    entry->common = &section->common;
    entry->start = read_address(&cursor, entry->common->address_encoding, section->range);
    entry->end = entry->start + read_number(&cursor, entry->common->address_encoding);
    if (entry->common->has_augmentation_data)
        cursor_take(&cursor, cursor_uleb(&cursor));
    entry->instructions = cursor.rest;
    /* The linker leaves the address 0 in entries for code that it discarded. */
    return !cursor.failed && entry->start && entry->start < entry->end ? CFI_FUNCTION : CFI_OTHER;
}

bool cfi_read_loaded(CfiSection *section, const ElfFile *file, uint64_t address, CfiEntry *entry)
{
    ElfRange segment = elf_file_segment_at(file, address);
    section->has_common &= segment.address == section->range.address;
    section->range = segment;
    uint64_t offset = address - segment.address;
    return cfi_read(section, &offset, entry) == CFI_FUNCTION;
}
