#include <unistd.h>
#include <xxhash.h>

#include "agent/symbols/binary_private.h"

/* Each container's overlay mount gives the files of a shared layer a device number of its own, so
 * there it is left out. The change time, which no process can set, still tells files apart. */
uint64_t file_identity(const FileStatus *status, bool in_overlay, uint64_t seed)
{
    const uint64_t fields[] = {in_overlay ? 0 : status->device, status->inode, status->size,
                               status->modified, status->changed};
    return XXH3_64bits_withSeed(fields, sizeof fields, seed);
}

Binary *binary_new(struct Symbolizer *symbolizer, const char *path)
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

bool binary_is_file(const Binary *binary, int fd)
{
    FileStatus status;
    return handle_status(fd, &status) &&
           file_identity(&status, false, 0) == file_identity(&binary->status, false, 0);
}

Binary *binary_ref(Binary *binary)
{
    binary->references++;
    return binary;
}

void binary_free(Binary *binary)
{
    if (binary->fd >= 0)
        close(binary->fd);
    debug_files_close(&binary->debug);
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

bool binary_changed(const Binary *binary)
{
    FileStatus now;
    return handle_status(binary->fd, &now) &&
           (now.size != binary->status.size || now.modified != binary->status.modified);
}
