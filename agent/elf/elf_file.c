#include "agent/elf/elf_file.h"

#include <elfutils/libdwelf.h>
#include <zstd.h>

#define MAX_SEGMENTS 256
#define COMPRESSED_BY_ZSTD 2 /* ELFCOMPRESS_ZSTD */

struct ElfFile {
    Elf *elf;
    GPtrArray *owned; /* memory that `elf` points into */
    Span bytes;
    GElf_Ehdr header;
    GElf_Phdr *segments;
    size_t segment_count;
    size_t section_names;
};

static void read_segments(ElfFile *file)
{
    size_t count = 0;
    if (elf_getphdrnum(file->elf, &count) != 0)
        return;
    count = MIN(count, MAX_SEGMENTS);
    file->segments = g_new(GElf_Phdr, count);
    for (size_t i = 0; i < count; i++)
        if (gelf_getphdr(file->elf, (int)i, &file->segments[file->segment_count]))
            file->segment_count++;
}

static ElfFile *wrap(Elf *elf, void *owned)
{
    g_autoptr(ElfFile) file = g_new0(ElfFile, 1);
    file->elf = elf;
    file->owned = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(file->owned, owned);
    if (!elf || elf_kind(elf) != ELF_K_ELF || !gelf_getehdr(elf, &file->header) ||
        file->header.e_ident[EI_DATA] != ELFDATA2LSB)
        return NULL;

    file->bytes.data = (const uint8_t *)elf_rawfile(elf, &file->bytes.size);
    if (!file->bytes.data)
        return NULL;
    elf_getshdrstrndx(elf, &file->section_names);
    read_segments(file);
    return g_steal_pointer(&file);
}

ElfFile *elf_file_open(int fd)
{
    elf_version(EV_CURRENT);
    ElfFile *file = wrap(elf_begin(fd, ELF_C_READ_MMAP, NULL), NULL);
    if (file)
        elf_cntl(file->elf, ELF_C_FDDONE);
    return file;
}

ElfFile *elf_file_take(void *bytes, size_t size)
{
    elf_version(EV_CURRENT);
    return wrap(elf_memory(bytes, size), bytes);
}

void elf_file_free(ElfFile *file)
{
    elf_end(file->elf);
    g_ptr_array_unref(file->owned);
    g_free(file->segments);
    g_free(file);
}

Elf *elf_file_handle(const ElfFile *file)
{
    return file->elf;
}

Span elf_file_bytes(const ElfFile *file)
{
    return file->bytes;
}

const GElf_Ehdr *elf_file_header(const ElfFile *file)
{
    return &file->header;
}

const GElf_Phdr *elf_file_segments(const ElfFile *file, size_t *count)
{
    *count = file->segment_count;
    return file->segments;
}

Span elf_file_build_id(const ElfFile *file)
{
    const void *id = NULL;
    ssize_t size = dwelf_elf_gnu_build_id(file->elf, &id);
    return size > 0 ? (Span){id, size} : (Span){0};
}

const char *elf_file_describe(const ElfFile *file, Elf_Scn *section, GElf_Shdr *header)
{
    if (!gelf_getshdr(section, header)) {
        *header = (GElf_Shdr){0};
        return "";
    }
    const char *name = elf_strptr(file->elf, file->section_names, header->sh_name);
    return name ? name : "";
}

Elf_Scn *elf_file_find(const ElfFile *file, const char *name)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (g_str_equal(elf_file_describe(file, section, &header), name) &&
            header.sh_type != SHT_NOBITS)
            return section;
    return NULL;
}

ElfRange elf_file_section(const ElfFile *file, const char *name)
{
    GElf_Shdr header;
    if (!gelf_getshdr(elf_file_find(file, name), &header))
        return (ElfRange){0};
    return (ElfRange){span_slice(file->bytes, header.sh_offset, header.sh_size), header.sh_addr};
}

uint64_t elf_file_inflated_size(const ElfFile *file, Elf_Scn *section)
{
    GElf_Shdr header;
    if (g_str_has_prefix(elf_file_describe(file, section, &header), ".zdebug"))
        return GUINT64_FROM_BE(span_uint(span_from(file->bytes, header.sh_offset), 4, 8));

    GElf_Chdr compression;
    bool compressed = (header.sh_flags & SHF_COMPRESSED) && gelf_getchdr(section, &compression);
    return compressed ? compression.ch_size : 0;
}

/* libelf learnt zstd only in 0.189, so the section is made to look as if it had been stored plain.
 */
static bool inflate_zstd(const ElfFile *file, Elf_Scn *section, GElf_Shdr *header, size_t size)
{
    size_t skipped = gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT);
    Span packed = span_from(span_slice(file->bytes, header->sh_offset, header->sh_size), skipped);
    Elf_Data *raw = elf_rawdata(section, NULL), *data = elf_getdata(section, NULL);
    g_autofree void *bytes = g_try_malloc(size);
    if (!raw || !data || !bytes || ZSTD_decompress(bytes, size, packed.data, packed.size) != size)
        return false;
    raw->d_buf = data->d_buf = bytes;
    raw->d_size = data->d_size = size;
    raw->d_type = data->d_type = ELF_T_BYTE;
    g_ptr_array_add(file->owned, g_steal_pointer(&bytes));
    header->sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
    return gelf_update_shdr(section, header);
}

bool elf_file_inflate(const ElfFile *file, Elf_Scn *section)
{
    GElf_Shdr header;
    GElf_Chdr compression;
    if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_COMPRESSED))
        return true;
    if (gelf_getchdr(section, &compression) && compression.ch_type == COMPRESSED_BY_ZSTD)
        return inflate_zstd(file, section, &header, compression.ch_size);
    return elf_compress(section, 0, 0) >= 0;
}

ElfRange elf_file_segment_at(const ElfFile *file, uint64_t address)
{
    for (size_t i = 0; i < file->segment_count; i++) {
        const GElf_Phdr *segment = &file->segments[i];
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return (ElfRange){span_slice(file->bytes, segment->p_offset, segment->p_filesz),
                              segment->p_vaddr};
    }
    return (ElfRange){0};
}

Span elf_file_at(const ElfFile *file, uint64_t address)
{
    ElfRange segment = elf_file_segment_at(file, address);
    return span_from(segment.bytes, address - segment.address);
}

bool elf_file_address_of(const ElfFile *file, uint64_t offset, uint64_t *address, Reach *reach)
{
    for (size_t i = 0; i < file->segment_count; i++) {
        const GElf_Phdr *segment = &file->segments[i];
        if (segment->p_type == PT_LOAD && offset - segment->p_offset < segment->p_filesz) {
            *address = segment->p_vaddr + (offset - segment->p_offset);
            *reach =
                reach_between(segment->p_offset, offset, segment->p_offset + segment->p_filesz - 1);
            return true;
        }
    }
    return false;
}

/* The field at `wanted` of the first relocation without a symbol whose field at `key` has `value`,
 * or 0. The fields are offsets into Elf64_Rela. */
static uint64_t search_relocations(const ElfFile *file, size_t key, uint64_t value, size_t wanted)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA)
            continue;
        Cursor cursor = {.rest = span_slice(file->bytes, header.sh_offset, header.sh_size)};
        for (Span entry; (entry = cursor_take(&cursor, sizeof(Elf64_Rela))).size;)
            if (span_uint(entry, key, 8) == value &&
                !ELF64_R_SYM(span_uint(entry, offsetof(Elf64_Rela, r_info), 8)))
                return span_uint(entry, wanted, 8);
    }
    return 0;
}

uint64_t elf_file_pointer_at(const ElfFile *file, uint64_t address)
{
    /* Some linkers store the value in place; lld leaves 0 there and only writes a relocation. */
    uint64_t stored = span_uint(elf_file_at(file, address), 0, 8);
    return stored ? stored
                  : search_relocations(file, offsetof(Elf64_Rela, r_offset), address,
                                       offsetof(Elf64_Rela, r_addend));
}

uint64_t elf_file_relocation_to(const ElfFile *file, uint64_t target)
{
    return search_relocations(file, offsetof(Elf64_Rela, r_addend), target,
                              offsetof(Elf64_Rela, r_offset));
}
