/* Everything that the parser child does with a file. Input that is not ELF is wrapped as one
 * section of a minimal file, which reaches the Go, call-frame and instruction readers directly. */
#include "agent/elf/resolver.h"
#include "agent/elf/summarize.h"
#include "agent/symbols/frame_codec.h"
#include "agent/unwind/unwind_table.h"

#define BASE 0x10000

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

typedef struct {
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    Elf64_Shdr sections[3];
    char names[32];
} Wrapper;

static ElfFile *wrap(uint8_t choice, const uint8_t *data, size_t size)
{
    static const char *const names[] = {".gopclntab", ".eh_frame", ".debug_frame", ".text"};
    size_t total = sizeof(Wrapper) + size;
    Wrapper *file = g_malloc(total);
    *file = (Wrapper){
        .header = {.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                   .e_machine = choice & 4 ? EM_AARCH64 : EM_X86_64,
                   .e_entry = BASE + sizeof(Wrapper),
                   .e_phoff = offsetof(Wrapper, segment),
                   .e_shoff = offsetof(Wrapper, sections),
                   .e_phnum = 1,
                   .e_shnum = 3,
                   .e_shstrndx = 1},
        .segment = {.p_type = PT_LOAD, .p_flags = PF_X, .p_vaddr = BASE, .p_filesz = total},
        .sections[1] = {.sh_type = SHT_STRTAB,
                        .sh_offset = offsetof(Wrapper, names),
                        .sh_size = sizeof file->names},
        .sections[2] = {.sh_name = 1,
                        .sh_type = SHT_PROGBITS,
                        .sh_addr = BASE + sizeof(Wrapper),
                        .sh_offset = sizeof(Wrapper),
                        .sh_size = size},
    };
    g_strlcpy(file->names + 1, names[choice & 3], sizeof file->names - 1);
    memcpy(file + 1, data, size);
    return elf_file_take(file, total);
}

static void check_table(const ElfFile *file)
{
    g_autoptr(UnwindTable) table = unwind_table_build(file, NULL, NULL, NULL);
    if (!table)
        return;
    size_t row_count, rule_count;
    const struct unwind_row *rows = unwind_table_rows(table, &row_count);
    unwind_table_rules(table, &rule_count);
    for (size_t i = 0; i < row_count; i++)
        g_assert(rows[i].rule < rule_count && (!i || rows[i].address > rows[i - 1].address));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    ElfFile *file = data[0] == ELFMAG0 ? elf_file_take(g_memdup2(data, size), size)
                                       : wrap(data[0], data + 1, size - 1);
    if (!file)
        return 0;
    ElfSummary summary;
    elf_summarize(file, &summary);
    check_table(file);

    size_t end = MIN(elf_file_bytes(file).size, 4096);
    g_autoptr(Resolver) resolver = resolver_new(file, NULL, NULL);
    g_autoptr(GByteArray) frames = g_byte_array_new();
    resolver_use_dwarf(resolver);
    for (size_t offset = 0; offset < end; offset += 29) {
        SourceChain chain;
        resolver_find(resolver, offset, &chain);
        frame_codec_write(frames, &chain);
    }
    return 0;
}
