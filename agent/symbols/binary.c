#include <errno.h>
#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

#include "agent/symbols/symbolizer_private.h"
#include "lib/base/error.h"
#include "lib/base/text.h"

/* Each container's overlay mount gives the files of a shared layer a device number of its own, so
 * there it is left out. The change time, which no process can set, still tells files apart. */
static uint64_t identify(const FileStatus *status, bool in_overlay, uint64_t seed)
{
    const uint64_t fields[] = {in_overlay ? 0 : status->device, status->inode, status->size,
                               status->modified, status->changed};
    return XXH3_64bits_withSeed(fields, sizeof fields, seed);
}

Binary *binary_new(Symbolizer *symbolizer, const char *path)
{
    Binary *binary = g_new(Binary, 1);
    *binary = (Binary){
        .symbolizer = symbolizer,
        .path = g_strdup(path),
        .fd = -1,
        .references = 1,
        .debug = NO_DEBUG_FILES,
        .source = NAMES_FROM_SYMBOLS,
        .asked = INTERN_ARRAY_OF(uint64_t),
        .opened_at = g_get_monotonic_time(),
    };
    return binary;
}

Binary *symbolizer_open(Symbolizer *symbolizer, const BinaryFile *file, GError **error)
{
    const char *path = file->path;
    FileStatus status;
    if (!handle_status(file->fd, &status)) {
        fail_with(error, KILN_ERROR_INVALID, "%s is not a regular file", path);
        return NULL;
    }
    uint64_t identity = identify(&status, file->in_overlay, symbolizer->seed);
    Binary *binary = g_hash_table_lookup(symbolizer->binaries, &identity);
    if (binary)
        return binary_ref(binary);

    int own_fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
    if (own_fd < 0) {
        fail_with(error, KILN_ERROR_UNAVAILABLE, "cannot keep %s open: %s", path,
                  g_strerror(errno));
        return NULL;
    }
    binary = binary_new(symbolizer, path);
    binary->fd = own_fd;
    binary->status = status;
    /* Frames carry the path, so those cached under another name for the file will not do. */
    binary->identity = identity;
    binary->key = XXH3_64bits_withSeed(path, strlen(path), identity);
    g_hash_table_insert(symbolizer->binaries, &binary->identity, binary);
    inspect_job_start(binary, file->root_fd >= 0 ? fcntl(file->root_fd, F_DUPFD_CLOEXEC, 0) : -1);
    return binary;
}

bool binary_is_file(const Binary *binary, int fd)
{
    FileStatus status;
    return handle_status(fd, &status) &&
           identify(&status, false, 0) == identify(&binary->status, false, 0);
}

Binary *binary_ref(Binary *binary)
{
    binary->references++;
    return binary;
}

void binary_unref(Binary *binary)
{
    if (--binary->references)
        return;
    g_atomic_int_set(&binary->released, true);
    g_hash_table_remove(binary->symbolizer->binaries, &binary->identity);
    while (g_ptr_array_remove_fast(binary->symbolizer->asking, binary))
        continue;
    resolve_job_forget(binary);
    binary_free_if_unused(binary);
}

void binary_free_if_unused(Binary *binary)
{
    if (binary->references || binary->job_count)
        return;
    if (binary->fd >= 0)
        close(binary->fd);
    debug_files_close(&binary->debug);
    __atomic_sub_fetch(&binary->symbolizer->downloaded_bytes, binary->downloaded_bytes,
                       __ATOMIC_RELAXED);
    intern_clear(&binary->asked);
    range_cache_clear(&binary->ranges);
    g_free(binary->segments);
    g_free(binary->build_id);
    g_free(binary->path);
    g_free(binary);
}

const char *binary_build_id(const Binary *binary)
{
    return binary->build_id ? binary->build_id : "";
}

const LoadSegment *binary_segments(const Binary *binary, size_t *count)
{
    *count = binary->segment_count;
    return binary->segments;
}

Export binary_export(const Binary *binary, ExportName name)
{
    return binary->exports[name];
}

FileSet binary_files(const Binary *binary)
{
    return (FileSet){{binary->fd, binary->debug.debug_fd, binary->debug.shared_debug_fd}};
}

void binary_set_debug_files(Binary *binary, DebugFiles *files)
{
    resolve_job_forget(binary);
    range_cache_clear(&binary->ranges);
    binary->debug = *files;
    *files = NO_DEBUG_FILES;
    binary->source = binary->debug.has_dwarf ? NAMES_FROM_DWARF : NAMES_FROM_SYMBOLS;
    FileStatus status;
    if (handle_status(binary->debug.debug_fd, &status))
        binary->key = identify(&status, false, binary->key);
}

void binary_count_problem(Binary *binary, SymbolProblem problem)
{
    if (!problem || (binary->counted_problems & (1u << problem)))
        return;
    binary->counted_problems |= 1u << problem;

    /* A container can make any number of bad files, so only the first few are logged. */
    const uint64_t logged = 10;
    g_autofree char *path = text_printable(binary->path);
    bool quiet = ++binary->symbolizer->problems[problem] > logged || problem == PROBLEM_NOT_ELF;
    g_log(G_LOG_DOMAIN, quiet ? G_LOG_LEVEL_DEBUG : G_LOG_LEVEL_MESSAGE, "%s: %s", path,
          symbol_problem_text(problem));
}

bool binary_changed(const Binary *binary)
{
    FileStatus now;
    return handle_status(binary->fd, &now) &&
           (now.size != binary->status.size || now.modified != binary->status.modified);
}
