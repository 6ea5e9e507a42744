#include "agent/managed/managed_file.h"

#include <elf.h>

#define MAX_BUNDLED_FILES 8192
#define FIRST_COMPRESSING_BUNDLE 6
#define VERSION_MARK "@(#)Version "
#define UNOFFICIAL_VERSION "42.42"
#define CORE_LIBRARY "System.Private.CoreLib"

/* In the host's data, after the offset of the list of files (src/native/corehost/bundle). */
static const uint8_t BUNDLE_MARK[] = {
    0x8b, 0x12, 0x02, 0xb9, 0x6a, 0x61, 0x20, 0x38, 0x72, 0x7b, 0x93, 0x02, 0x14, 0xd7, 0xa0, 0x32,
    0x13, 0xf5, 0xb9, 0xe6, 0xef, 0xae, 0x33, 0x18, 0xee, 0x3b, 0x2d, 0xce, 0x24, 0xb3, 0x6a, 0xae};

static Span span_of(GBytes *bytes)
{
    return (Span){g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)};
}

GBytes *managed_file_map(int fd)
{
    g_autoptr(GMappedFile) mapped = fd >= 0 ? g_mapped_file_new_from_fd(fd, false, NULL) : NULL;
    return mapped ? g_mapped_file_get_bytes(mapped) : NULL;
}

/* Only a file that goes on after its section headers is searched. */
static Span find_bundle_list(Span file)
{
    if (file.size < sizeof(Elf64_Ehdr) || memcmp(file.data, ELFMAG, SELFMAG) != 0)
        return (Span){0};
    uint64_t end = span_uint(file, offsetof(Elf64_Ehdr, e_shoff), 8) +
                   span_uint(file, offsetof(Elf64_Ehdr, e_shnum), 2) * sizeof(Elf64_Shdr);
    const uint8_t *mark = end < MIN(file.size, MANAGED_ADDRESS_BIAS)
                              ? memmem(file.data, end, BUNDLE_MARK, sizeof BUNDLE_MARK)
                              : NULL;
    uint64_t offset = mark ? span_uint(file, mark - file.data - 8, 8) : 0;
    return offset ? span_from(file, offset) : (Span){0};
}

static int compare_places(const void *a, const void *b)
{
    const uint8_t *first = ((const Assembly *)a)->bytes.data;
    const uint8_t *second = ((const Assembly *)b)->bytes.data;
    return (first > second) - (first < second);
}

static void add_bundled(GArray *assemblies, Span file)
{
    Cursor list = {.rest = find_bundle_list(file)};
    uint32_t version = cursor_uint(&list, 8), count = cursor_uint(&list, 4);
    cursor_take(&list, cursor_uleb(&list)); /* its id */
    cursor_take(&list, 40);                 /* where two JSON files are, and flags */
    for (uint32_t i = 0; i < MIN(count, MAX_BUNDLED_FILES) && !list.failed; i++) {
        uint64_t offset = cursor_uint(&list, 8), size = cursor_uint(&list, 8);
        bool compressed = version >= FIRST_COMPRESSING_BUNDLE && cursor_uint(&list, 8);
        cursor_take(&list, 1);                  /* its type */
        cursor_take(&list, cursor_uleb(&list)); /* its path */
        Assembly assembly;
        if (!compressed && assembly_open(&assembly, span_slice(file, offset, size)))
            g_array_append_val(assemblies, assembly);
    }
    g_array_sort(assemblies, compare_places);
}

ManagedFile *managed_file_new(GBytes *bytes)
{
    if (!bytes)
        return NULL;
    g_autoptr(ManagedFile) file = g_new(ManagedFile, 1);
    *file = (ManagedFile){g_bytes_ref(bytes), g_array_new(false, false, sizeof(Assembly))};
    Assembly whole;
    if (assembly_open(&whole, span_of(bytes)))
        g_array_append_val(file->assemblies, whole);
    else
        add_bundled(file->assemblies, span_of(bytes));
    return file->assemblies->len ? g_steal_pointer(&file) : NULL;
}

void managed_file_free(ManagedFile *file)
{
    g_array_unref(file->assemblies);
    g_bytes_unref(file->bytes);
    g_free(file);
}

uint64_t managed_file_offset(const ManagedFile *file, Span part)
{
    return part.data - span_of(file->bytes).data;
}

static void set_pdb_id(ElfSummary *summary, const uint8_t *id)
{
    for (size_t i = 0; i < PDB_ID_BYTES; i++)
        g_snprintf(summary->build_id + 2 * i, 3, "%02x", id[i]);
}

static void set_version(ElfSummary *summary, uint64_t version)
{
    if (version)
        summary->exports[EXPORT_DotNetVersion] = (Export){MANAGED_ADDRESS_BIAS, .value = version};
}

/* Microsoft's builds of the runtime have it; distributions' may not. A core library always does,
 * but once it is trimmed or compressed, it is not mapped as code. */
static uint64_t stamped_version(Span file)
{
    file = span_slice(file, 0, MANAGED_ADDRESS_BIAS);
    const uint8_t *mark = memmem(file.data, file.size, VERSION_MARK, strlen(VERSION_MARK));
    const char *text = mark ? span_string(file, mark - file.data + strlen(VERSION_MARK)) : NULL;
    return text && !g_str_has_prefix(text, UNOFFICIAL_VERSION) ? g_ascii_strtoull(text, NULL, 10)
                                                               : 0;
}

bool managed_summarize(GBytes *bytes, ElfSummary *summary)
{
    if (!bytes || !g_bytes_get_size(bytes))
        return false;
    if (summary->exports[EXPORT_g_dacTable].address)
        set_version(summary, stamped_version(span_of(bytes)));
    Metadata metadata;
    if (metadata_open(&metadata, span_of(bytes)) && metadata.pdb_id.size) {
        set_pdb_id(summary, metadata.pdb_id.data);
        return true;
    }
    g_autoptr(ManagedFile) file = managed_file_new(bytes);
    if (!file)
        return false;

    const Assembly *assemblies = &g_array_index(file->assemblies, Assembly, 0);
    uint64_t start = managed_file_offset(file, assemblies->bytes);
    if (summary->segment_count < MAX_LOAD_SEGMENTS)
        summary->segments[summary->segment_count++] =
            (LoadSegment){start, start + MANAGED_ADDRESS_BIAS, g_bytes_get_size(bytes) - start};
    for (guint i = 0; i < file->assemblies->len; i++)
        if (metadata_open(&metadata, assemblies[i].metadata) &&
            g_str_equal(metadata_string(&metadata, ASSEMBLY_NAME, 1), CORE_LIBRARY))
            set_version(summary, metadata_number(&metadata, ASSEMBLY_MAJOR_VERSION, 1));

    uint8_t id[PDB_ID_BYTES];
    summary->is_assembly = !start;
    const char *pdb = summary->is_assembly ? assembly_pdb_name(assemblies, id) : NULL;
    if (pdb) {
        set_pdb_id(summary, id);
        g_strlcpy(summary->debug_link, pdb, sizeof summary->debug_link);
    }
    return true;
}
