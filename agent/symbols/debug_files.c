#include "agent/symbols/debug_files.h"

#include <unistd.h>

#include "agent/files/handle.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"

typedef struct {
    Parser *parser;
    int root_fd;
    bool saw_mismatch;
} Search;

/* What a candidate has to be: a file with this build id, or without one, with this CRC. */
typedef struct {
    const char *build_id;
    uint32_t crc;
} Wanted;

void debug_files_close(DebugFiles *files)
{
    if (files->debug_fd >= 0)
        close(files->debug_fd);
    if (files->shared_debug_fd >= 0)
        close(files->shared_debug_fd);
    *files = NO_DEBUG_FILES;
}

/* A build id goes into paths and URLs. */
static void keep_hex(char *text, size_t size)
{
    text[size - 1] = '\0';
    text[strspn(text, "0123456789abcdef")] = '\0';
}

SymbolProblem debug_files_inspect(Parser *parser, int fd, ElfSummary *summary)
{
    ParseRequest request = {PARSE_INSPECT};
    g_auto(ParseReply) reply = parser_call(parser, &request, FILE_SET_OF(fd));
    *summary = (ElfSummary){0};
    if (reply.bytes.size != sizeof *summary)
        return reply.problem ? reply.problem : PROBLEM_PARSER_CRASHED;

    memcpy(summary, reply.bytes.data, sizeof *summary);
    summary->segment_count = MIN(summary->segment_count, MAX_LOAD_SEGMENTS);
    summary->debug_link[sizeof summary->debug_link - 1] = '\0';
    summary->shared_debug_path[sizeof summary->shared_debug_path - 1] = '\0';
    keep_hex(summary->build_id, sizeof summary->build_id);
    keep_hex(summary->shared_debug_build_id, sizeof summary->shared_debug_build_id);
    return reply.problem;
}

static int find_in_root(int root_fd, const char *path)
{
    int handle = handle_find(root_fd, path);
    FileStatus status;
    if (handle < 0 || (handle_status(handle, &status) && status.size > 0))
        return handle;
    close(handle);
    return -1;
}

static bool is_wanted(Parser *parser, int fd, Wanted wanted, ElfSummary *summary)
{
    if (debug_files_inspect(parser, fd, summary))
        return false;
    if (wanted.build_id[0])
        return g_str_equal(wanted.build_id, summary->build_id);
    ParseRequest request = {PARSE_CHECKSUM};
    g_auto(ParseReply) reply = parser_call(parser, &request, FILE_SET_OF(fd));
    return reply.bytes.size && span_uint(reply.bytes, 0, 4) == wanted.crc;
}

/* Opens the first of `paths` that is the wanted file, and gives its summary and position. */
static int open_first(Search *search, const GPtrArray *paths, Wanted wanted, ElfSummary *summary,
                      guint *position)
{
    for (*position = 0; *position < paths->len; ++*position) {
        int fd = find_in_root(search->root_fd, paths->pdata[*position]);
        if (fd < 0)
            continue;
        if (is_wanted(search->parser, fd, wanted, summary))
            return fd;
        search->saw_mismatch = true;
        close(fd);
    }
    return -1;
}

static GPtrArray *paths_by_build_id(const char *build_id)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    if (strlen(build_id) > 2)
        g_ptr_array_add(paths, g_strdup_printf(DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", build_id,
                                               build_id + 2));
    return paths;
}

static GPtrArray *debug_file_paths(const char *path, const ElfSummary *binary)
{
    GPtrArray *paths = paths_by_build_id(binary->build_id);
    const char *link = binary->debug_link;
    if (!link[0])
        return paths;
    g_autofree char *directory = g_path_get_dirname(path);
    g_autofree char *name = g_path_get_basename(path);
    if (!g_str_equal(name, link))
        g_ptr_array_add(paths, g_build_filename(directory, link, NULL));
    g_ptr_array_add(paths, g_build_filename(directory, ".debug", link, NULL));
    g_ptr_array_add(paths, g_build_filename(DEBUG_DIRECTORY, directory, link, NULL));
    return paths;
}

/* `owner` is the file at `path`, whose DWARF refers to the shared one. */
static int open_shared(Search *search, const char *path, const ElfSummary *owner)
{
    if (!owner->shared_debug_build_id[0])
        return -1;
    g_autoptr(GPtrArray) paths = paths_by_build_id(owner->shared_debug_build_id);
    g_autofree char *directory = g_path_get_dirname(path);
    const char *link = owner->shared_debug_path;
    g_ptr_array_add(paths, g_build_filename(link[0] == '/' ? "/" : directory, link, NULL));
    ElfSummary summary;
    guint position;
    return open_first(search, paths, (Wanted){owner->shared_debug_build_id}, &summary, &position);
}

DebugFiles debug_files_search(Parser *parser, int root_fd, const char *path,
                              const ElfSummary *binary)
{
    Search search = {parser, root_fd};
    DebugFiles found = NO_DEBUG_FILES;
    /* Go's pclntab has all that its DWARF would give, and needs no memory. */
    if (binary->is_go)
        return found;

    g_autoptr(GPtrArray) paths = debug_file_paths(path, binary);
    ElfSummary debug_file;
    guint position = 0;
    if (!binary->has_dwarf)
        found.debug_fd =
            open_first(&search, paths, (Wanted){binary->build_id, binary->debug_link_crc},
                       &debug_file, &position);

    bool separate = found.debug_fd >= 0;
    const ElfSummary *owner = separate ? &debug_file : binary;
    found.has_dwarf = owner->has_dwarf;
    found.shared_debug_fd = open_shared(&search, separate ? paths->pdata[position] : path, owner);
    found.saw_mismatch = search.saw_mismatch && !separate;
    return found;
}
