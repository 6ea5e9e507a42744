#include "agent/process/address_space.h"

#include <string.h>

/* Shared memory and huge pages have paths too. .NET maps the code that it generates twice, so that
 * no page is both writable and executable. */
static bool holds_generated_code(const char *path)
{
    static const char *const STARTS[] = {"/dev/zero", "/anon_hugepage", "/SYSV",
                                         "/memfd:doublemapper"};
    for (size_t i = 0; i < G_N_ELEMENTS(STARTS); i++)
        if (g_str_has_prefix(path, STARTS[i]))
            return true;
    return false;
}

static void mapped_file_clear(void *data)
{
    MappedFile *file = data;
    g_clear_pointer(&file->binary, binary_unref);
}

static MappedFile *mapped_file_new(const MappingReport *report)
{
    const char *path = report->path;
    bool is_file = report->inode && path[0] == '/' && !holds_generated_code(path);
    if (!is_file && strcmp(path, VDSO_PATH) != 0)
        return NULL;

    size_t length = strlen(path);
    if (g_str_has_suffix(path, " (deleted)"))
        length -= strlen(" (deleted)");
    MappedFile *file = g_rc_box_alloc0(sizeof *file + length + 1);
    file->device = report->device;
    file->inode = report->inode;
    file->start = report->start;
    file->end = report->end;
    memcpy(file->path, path, length);
    return file;
}

static Mapping mapping_new(const MappingReport *report)
{
    return (Mapping){report->start, report->end, report->offset, mapped_file_new(report)};
}

static Mapping mapping_part(const Mapping *whole, uint64_t start, uint64_t end)
{
    MappedFile *file = whole->file ? g_rc_box_acquire(whole->file) : NULL;
    return (Mapping){start, end, whole->offset + (start - whole->start), file};
}

static AddressSpace *allocate(size_t capacity, uint64_t *serials)
{
    AddressSpace *space = g_rc_box_alloc0(sizeof *space + capacity * sizeof(Mapping));
    space->serial = space->files_serial = ++*serials;
    return space;
}

/* A JIT maps code in many small pieces, which stay few once neighbours are joined. */
static void append(AddressSpace *space, Mapping mapping)
{
    Mapping *last = space->count ? &space->mappings[space->count - 1] : NULL;
    if (last && !last->file && !mapping.file && last->end == mapping.start)
        last->end = mapping.end;
    else
        space->mappings[space->count++] = mapping;
}

AddressSpace *address_space_new(uint64_t *serials)
{
    return allocate(0, serials);
}

AddressSpace *address_space_parse(const char *maps, const char *program, uint64_t *serials)
{
    g_autofree char *text = g_strdup(maps);
    g_autoptr(GArray) code = maps_text_code(text, program);
    AddressSpace *space = allocate(code->len, serials);
    for (unsigned i = 0; i < code->len; i++) {
        const CodeLine *line = &g_array_index(code, CodeLine, i);
        append(space,
               (Mapping){line->start, line->end, line->offset, mapped_file_new(&line->file)});
    }
    return space;
}

/* A copy may be made a piece at a time, so the next piece can be beside what is known. */
bool address_space_may_have_moved(const AddressSpace *space, const MappingReport *report)
{
    const Mapping *under = address_space_find(space, report->start);
    const Mapping *below = under ? under : address_space_find(space, report->start - 1);
    return maps_text_is_memory(report) && below && below->file &&
           below->file->inode != report->inode;
}

AddressSpace *address_space_with(AddressSpace *space, const MappingReport *report,
                                 uint64_t *serials)
{
    Mapping added = mapping_new(report);
    const Mapping *under = address_space_find(space, added.start);
    if (!added.file && under && !under->file && added.end <= under->end)
        return address_space_ref(space);

    AddressSpace *result = allocate(space->count + 2, serials);
    const Mapping *end = space->mappings + space->count;
    for (const Mapping *old = space->mappings; old < end && old->start < added.start; old++)
        append(result, mapping_part(old, old->start, MIN(old->end, added.start)));
    append(result, added);

    bool files_changed = added.file;
    for (const Mapping *old = space->mappings; old < end; old++) {
        files_changed |= old->file && old->start < added.end && old->end > added.start;
        if (old->end > added.end)
            append(result, mapping_part(old, MAX(old->start, added.end), old->end));
    }
    if (!files_changed)
        result->files_serial = space->files_serial;
    return result;
}

AddressSpace *address_space_ref(AddressSpace *space)
{
    return g_rc_box_acquire(space);
}

static void address_space_clear(void *data)
{
    AddressSpace *space = data;
    for (unsigned i = 0; i < space->count; i++)
        if (space->mappings[i].file)
            g_rc_box_release_full(space->mappings[i].file, mapped_file_clear);
}

void address_space_unref(AddressSpace *space)
{
    g_rc_box_release_full(space, address_space_clear);
}

const Mapping *address_space_find(const AddressSpace *space, uint64_t address)
{
    unsigned low = 0, high = space->count;
    while (low < high) {
        unsigned middle = (low + high) / 2;
        const Mapping *mapping = &space->mappings[middle];
        if (address < mapping->start)
            high = middle;
        else if (address >= mapping->end)
            low = middle + 1;
        else
            return mapping;
    }
    return NULL;
}
