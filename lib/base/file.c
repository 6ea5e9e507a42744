#include "lib/base/file.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#include "lib/base/error.h"
#include "lib/base/time.h"

#ifdef __APPLE__
#define st_mtim st_mtimespec
#endif

static bool read_all(FILE *file, GString *out, size_t limit, GError **error)
{
    struct stat status;
    bool too_large = fstat(fileno(file), &status) == 0 && (guint64)status.st_size > limit;
    char block[65536];
    for (size_t count; !too_large && (count = fread(block, 1, sizeof block, file));) {
        g_string_append_len(out, block, count);
        too_large = out->len > limit;
    }
    if (too_large)
        return fail_with(error, KILN_ERROR_LIMIT, "larger than the limit of %zu MiB", limit >> 20);
    return !ferror(file) || fail_with(error, KILN_ERROR_FAILED, "%s", g_strerror(errno));
}

GBytes *file_read_limited(const char *path, size_t limit, GError **error)
{
    FILE *file = g_str_equal(path, "-") ? stdin : fopen(path, "rb");
    if (!file) {
        fail_with(error, errno == ENOENT ? KILN_ERROR_NOT_FOUND : KILN_ERROR_FAILED, "%s: %s", path,
                  g_strerror(errno));
        return NULL;
    }
    g_autoptr(GString) out = g_string_new(NULL);
    bool read = read_all(file, out, limit, error);
    if (file != stdin)
        fclose(file);
    if (!read) {
        g_prefix_error(error, "%s: ", path);
        return NULL;
    }
    return g_string_free_to_bytes(g_steal_pointer(&out));
}

int64_t file_modified_at(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return 0;
    return CLAMP(status.st_mtim.tv_sec, 0, INT64_MAX / NS_PER_SECOND - 1) * NS_PER_SECOND +
           status.st_mtim.tv_nsec;
}
