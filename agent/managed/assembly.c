/* ECMA-335 II.25, and the runtime's design note PE-COFF. */
#include "agent/managed/assembly.h"

#include <glib.h>
#define ZLIB_CONST
#include <zlib.h>

#define DOS_SIGNATURE 0x5a4d
#define PE_SIGNATURE 0x4550
#define PE32_PLUS 0x20b
#define READY_TO_RUN_SIGNATURE 0x525452
#define EMBEDDED_SIGNATURE 0x4244504d
#define MAX_SECTIONS 96
#define SECTION_BYTES 40
#define DEBUG_ENTRY_BYTES 28
#define MAX_DEBUG_ENTRIES 32
#define PORTABLE_PDB_MARK 0x504d
#define MAX_EMBEDDED_PDB_BYTES (16 << 20)

/* ReadyToRun mixes the system into the machine's number. */
#define ON_LINUX(machine) ((machine) ^ 0x7b79)
#define MACHINE_X86_64 0x8664
#define MACHINE_ARM64 0xaa64

enum {
    DIRECTORY_DEBUG = 6,
    DIRECTORY_CLI = 14,
    CLI_METADATA = 8,
    CLI_NATIVE_HEADER = 64,
    DEBUG_CODE_VIEW = 2,
    DEBUG_EMBEDDED_PDB = 17,
};

typedef struct {
    uint32_t rva, size, offset;
} Section;

static Section section_at(const Assembly *assembly, size_t at)
{
    Span header = span_from(assembly->sections, at);
    return (Section){span_uint(header, 12, 4), span_uint(header, 16, 4), span_uint(header, 20, 4)};
}

Span assembly_at(const Assembly *assembly, uint32_t rva)
{
    for (size_t at = 0; at < assembly->sections.size; at += SECTION_BYTES) {
        Section section = section_at(assembly, at);
        if (rva - section.rva < section.size)
            return span_from(span_slice(assembly->bytes, section.offset, section.size),
                             rva - section.rva);
    }
    return (Span){0};
}

uint32_t assembly_rva_of(const Assembly *assembly, uint64_t offset)
{
    for (size_t at = 0; at < assembly->sections.size; at += SECTION_BYTES) {
        Section section = section_at(assembly, at);
        if (offset - section.offset < section.size)
            return section.rva + (offset - section.offset);
    }
    return 0;
}

/* What the RVA and size at `offset` in `header` stand for. */
static Span directory(const Assembly *assembly, Span header, uint64_t offset)
{
    return span_slice(assembly_at(assembly, span_uint(header, offset, 4)), 0,
                      span_uint(header, offset + 4, 4));
}

bool assembly_open(Assembly *assembly, Span bytes)
{
    *assembly = (Assembly){bytes};
    Span header = span_from(bytes, span_uint(bytes, 0x3c, 4));
    if (span_uint(bytes, 0, 2) != DOS_SIGNATURE || span_uint(header, 0, 4) != PE_SIGNATURE)
        return false;
    Span optional = span_slice(header, 24, span_uint(header, 20, 2));
    assembly->sections = span_slice(header, 24 + optional.size,
                                    MIN(span_uint(header, 6, 2), MAX_SECTIONS) * SECTION_BYTES);
    Span directories = span_from(optional, span_uint(optional, 0, 2) == PE32_PLUS ? 112 : 96);
    Span cli = directory(assembly, directories, 8ULL * DIRECTORY_CLI);
    assembly->debug = span_slice(directory(assembly, directories, 8ULL * DIRECTORY_DEBUG), 0,
                                 (uint64_t)MAX_DEBUG_ENTRIES * DEBUG_ENTRY_BYTES);
    assembly->metadata = directory(assembly, cli, CLI_METADATA);

    unsigned machine = span_uint(header, 4, 2);
    Span native = assembly_at(assembly, span_uint(cli, CLI_NATIVE_HEADER, 4));
    assembly->is_arm64 = machine == ON_LINUX(MACHINE_ARM64);
    if ((assembly->is_arm64 || machine == ON_LINUX(MACHINE_X86_64)) &&
        span_uint(native, 0, 4) == READY_TO_RUN_SIGNATURE)
        assembly->native = native;
    return assembly->metadata.size;
}

/* The data of the first entry of this type, and its time stamp. Windows' own PDBs are passed over.
 */
static Span debug_entry(const Assembly *assembly, unsigned type, uint32_t *stamp)
{
    for (size_t at = 0; at < assembly->debug.size; at += DEBUG_ENTRY_BYTES) {
        Span entry = span_from(assembly->debug, at);
        *stamp = span_uint(entry, 4, 4);
        if (span_uint(entry, 12, 4) == type &&
            (type != DEBUG_CODE_VIEW || span_uint(entry, 10, 2) == PORTABLE_PDB_MARK))
            return span_slice(assembly->bytes, span_uint(entry, 24, 4), span_uint(entry, 16, 4));
    }
    return (Span){0};
}

const char *assembly_pdb_name(const Assembly *assembly, uint8_t id[PDB_ID_BYTES])
{
    uint32_t stamp;
    Span entry = debug_entry(assembly, DEBUG_CODE_VIEW, &stamp);
    const char *path = span_string(entry, 24);
    if (!path)
        return NULL;
    memcpy(id, entry.data + 4, PDB_ID_BYTES - sizeof stamp);
    memcpy(id + PDB_ID_BYTES - sizeof stamp, &stamp, sizeof stamp);
    const char *name = path + strlen(path);
    while (name > path && name[-1] != '/' && name[-1] != '\\')
        name--;
    return name;
}

Span assembly_inflate_pdb(const Assembly *assembly)
{
    uint32_t stamp;
    Span entry = debug_entry(assembly, DEBUG_EMBEDDED_PDB, &stamp), packed = span_from(entry, 8);
    uint32_t size = span_uint(entry, 4, 4);
    if (span_uint(entry, 0, 4) != EMBEDDED_SIGNATURE || size > MAX_EMBEDDED_PDB_BYTES)
        return (Span){0};
    g_autofree uint8_t *bytes = g_try_malloc(size);
    z_stream stream = {
        .next_in = packed.data, .avail_in = packed.size, .next_out = bytes, .avail_out = size};
    bool whole = bytes && inflateInit2(&stream, -MAX_WBITS) == Z_OK &&
                 inflate(&stream, Z_FINISH) == Z_STREAM_END && !stream.avail_out;
    inflateEnd(&stream);
    return whole ? (Span){g_steal_pointer(&bytes), size} : (Span){0};
}
