#include "agent/process/maps_text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* Of segments, and so the most by which one is later in memory than in its file. */
#define LARGEST_ALIGNMENT (2 << 20)

typedef struct {
    MappingReport mapping;
    bool executable;
    bool loaded; /* as the loader maps a part of a binary */
} Line;

/* Huge pages and memfds show as files that have been deleted. So does a binary that was. */
bool maps_text_is_memory(const MappingReport *mapping)
{
    const char *path = mapping->path;
    if (!mapping->inode)
        return path[0] != '[' || g_str_has_prefix(path, "[anon");
    return g_str_has_suffix(path, " (deleted)");
}

static bool parse_line(const char *text, Line *line)
{
    const char *permissions = strchr(text, ' ');
    /* What cannot be read is a gap, whose offset says nothing. */
    if (!permissions || strnlen(permissions, 5) < 5 || g_str_has_prefix(permissions, " ---"))
        return false;
    MappingReport *mapping = &line->mapping;
    unsigned major_number, minor_number;
    int path_start = 0;
    // NOLINTNEXTLINE(cert-err34-c): the kernel writes these numbers
    sscanf(text, "%" SCNx64 "-%" SCNx64 " %*s %" SCNx64 " %x:%x %" SCNu64 " %n", &mapping->start,
           &mapping->end, &mapping->offset, &major_number, &minor_number, &mapping->inode,
           &path_start);
    if (!path_start)
        return false;
    mapping->device = makedev(major_number, minor_number);
    mapping->path = text + path_start;
    line->executable = permissions[3] == 'x';
    line->loaded = mapping->inode && permissions[4] == 'p';
    return line->executable || line->loaded;
}

bool maps_text_find(char *text, uint64_t address, MappingReport *mapping)
{
    for (char *rest = text, *line_text; (line_text = strsep(&rest, "\n"));) {
        const char *dash = strchr(line_text, '-');
        if (!dash || g_ascii_strtoull(dash + 1, NULL, 16) <= address)
            continue;
        Line line = {0};
        parse_line(line_text, &line);
        *mapping = line.mapping;
        return mapping->path && mapping->start <= address;
    }
    return false;
}

static bool same_file(const Line *a, const Line *b)
{
    return a->mapping.inode == b->mapping.inode && a->mapping.device == b->mapping.device;
}

/* What an address of the mapping has to be lessened by to give its offset in the file. */
static uint64_t shift_of(const Line *line)
{
    return line->mapping.start - line->mapping.offset;
}

/* The shift of the code from `start` to `end`, which is between two parts of one file. */
static bool shift_between(const Line *below, const Line *above, uint64_t start, uint64_t end,
                          uint64_t *shift)
{
    uint64_t page = sysconf(_SC_PAGESIZE);
    if (shift_of(below) == shift_of(above) || (below->executable && below->mapping.end == start)) {
        *shift = shift_of(below);
        return true;
    }
    if (above->executable && above->mapping.start == end) {
        *shift = shift_of(above);
        return true;
    }
    /* lld and mold pack segments in the file, and put each equally much later in memory. */
    *shift = shift_of(below) + (shift_of(above) - shift_of(below)) / 2;
    uint64_t shared_below = (below->mapping.end - shift_of(below)) - (start - *shift);
    uint64_t shared_above = (end - *shift) - above->mapping.offset;
    return *shift % page == 0 && shared_below <= page && shared_above <= page;
}

/* The same for code that was the start of the program's file, as is usual on arm64. */
static bool shift_at_head(const Line *above, const Line *last, uint64_t start, uint64_t end,
                          uint64_t *shift)
{
    *shift = above->executable ? shift_of(above) : start;
    if (above->executable)
        return above->mapping.start == end && above->mapping.offset >= end - start;
    if (above < last && above[1].executable && same_file(above, above + 1))
        return false; /* the program's code is still in its place */
    return shift_of(above) - start <= LARGEST_ALIGNMENT &&
           end - start <= above->mapping.offset + sysconf(_SC_PAGESIZE);
}

/* The code of a deleted binary looks like memory too, but has the rest of its file beside it. */
static bool could_be_copy(const Line *line, const Line *first, const Line *last)
{
    bool has_rest =
        (line > first && line[-1].loaded && same_file(line - 1, line) && !line[-1].executable) ||
        (line < last && line[1].loaded && same_file(line + 1, line) && !line[1].executable);
    return line->executable && maps_text_is_memory(&line->mapping) && !has_rest;
}

/* How many lines from `line` on are a copy, and of which file. */
static guint find_copy(const GArray *lines, const Line *line, const char *program, CodeLine *copy)
{
    const Line *first = (const Line *)lines->data, *last = first + lines->len - 1, *above = line;
    const Line *below = line > first ? line - 1 : NULL;
    if (below && could_be_copy(below, first, last))
        return 0;
    while (above <= last && could_be_copy(above, first, last))
        above++;
    if (above == line || above > last || !above->loaded)
        return 0;

    uint64_t start = line->mapping.start, end = above[-1].mapping.end, shift;
    bool found = below && below->loaded && same_file(below, above)
                     ? shift_between(below, above, start, end, &shift)
                     : !g_strcmp0(above->mapping.path, program) &&
                           shift_at_head(above, last, start, end, &shift);
    if (!found)
        return 0;
    *copy = (CodeLine){start, end, start - shift, above->mapping};
    return above - line;
}

GArray *maps_text_code(char *text, const char *program)
{
    g_autoptr(GArray) lines = g_array_new(false, false, sizeof(Line));
    uint64_t end = 0;
    for (char *rest = text, *line_text; (line_text = strsep(&rest, "\n"));) {
        Line line;
        /* The file is not read atomically, so lines can overlap. */
        if (parse_line(line_text, &line) && line.mapping.start >= end) {
            g_array_append_val(lines, line);
            end = line.mapping.end;
        }
    }

    GArray *code = g_array_new(false, false, sizeof(CodeLine));
    for (guint i = 0, taken; i < lines->len; i += MAX(taken, 1)) {
        const Line *line = &g_array_index(lines, Line, i);
        const MappingReport *own = &line->mapping;
        CodeLine found = {own->start, own->end, own->offset, *own};
        taken = find_copy(lines, line, program, &found);
        if (line->executable)
            g_array_append_val(code, found);
    }
    return code;
}
