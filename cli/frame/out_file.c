#include "cli/frame/out_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/error.h"

static bool is_standard_output(const char *path)
{
    return g_str_equal(path, "-") || g_str_equal(path, "/dev/stdout");
}

static bool fail_to_write(const char *path, int cause, GError **error)
{
    return fail_with(error, KILN_ERROR_FAILED, "cannot write %s: %s", path, g_strerror(cause));
}

bool out_file_check(const char *path, GError **error)
{
    if (is_standard_output(path))
        return true;
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && S_ISDIR(status.st_mode))
        return fail_to_write(path, EISDIR, error);
    if (exists ? access(path, W_OK) : errno != ENOENT)
        return fail_to_write(path, errno, error);
    if (exists && !S_ISREG(status.st_mode))
        return true;

    g_autofree char *target = realpath(path, NULL);
    g_autofree char *folder = g_path_get_dirname(target ? target : path);
    return access(folder, W_OK) == 0 || fail_to_write(path, errno, error);
}

static bool write_in_place(const char *path, const void *data, size_t size, GError **error)
{
    FILE *file = fopen(path, "wb");
    if (!file)
        return fail_to_write(path, errno, error);
    bool written = fwrite(data, 1, size, file) == size;
    return (fclose(file) == 0 && written) || fail_to_write(path, errno, error);
}

bool out_file_write(const char *path, const void *data, size_t size, GError **error)
{
    if (!size)
        data = "";
    if (is_standard_output(path)) {
        fwrite(data, 1, size, stdout); /* the frame checks the stream on the way out */
        return true;
    }
    if (!out_file_check(path, error))
        return false;

    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode))
        return write_in_place(path, data, size, error);

    g_autofree char *target = realpath(path, NULL);
    int mode = exists ? (int)(status.st_mode & 0777) : 0666;
    if (g_file_set_contents_full(target ? target : path, data, (gssize)size,
                                 G_FILE_SET_CONTENTS_CONSISTENT, mode, error))
        return true;
    g_prefix_error(error, "cannot write %s: ", path);
    return false;
}

struct OutStream {
    char *path;
    char *unfinished; /* NULL where it writes in place */
    FILE *file;
};

OutStream *out_stream_open(const char *path, GError **error)
{
    if (!out_file_check(path, error))
        return NULL;
    g_autofree char *target = realpath(path, NULL);
    g_autoptr(OutStream) stream = g_new0(OutStream, 1);
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (is_standard_output(path) || (exists && !S_ISREG(status.st_mode))) {
        stream->path = g_strdup(path);
        stream->file = is_standard_output(path) ? stdout : fopen(path, "wbe");
    } else {
        stream->path = g_strdup(target ? target : path);
        stream->unfinished = g_strconcat(stream->path, ".XXXXXX", NULL);
        int fd = g_mkstemp_full(stream->unfinished, O_WRONLY | O_CLOEXEC,
                                exists ? (int)(status.st_mode & 0777) : 0600);
        stream->file = fd < 0 ? NULL : fdopen(fd, "wb");
    }
    if (stream->file)
        return g_steal_pointer(&stream);
    fail_to_write(path, errno, error);
    return NULL;
}

bool out_stream_write(OutStream *stream, const void *data, size_t size, GError **error)
{
    return fwrite(data, 1, size, stream->file) == size || fail_to_write(stream->path, errno, error);
}

bool out_stream_finish(OutStream *stream, GError **error)
{
    if (fflush(stream->file) != 0 ||
        (stream->unfinished &&
         (fsync(fileno(stream->file)) != 0 || rename(stream->unfinished, stream->path) != 0)))
        return fail_to_write(stream->path, errno, error);
    g_clear_pointer(&stream->unfinished, g_free);
    return true;
}

void out_stream_free(OutStream *stream)
{
    if (stream->file && stream->unfinished)
        unlink(stream->unfinished);
    if (stream->file && stream->file != stdout)
        fclose(stream->file);
    g_free(stream->unfinished);
    g_free(stream->path);
    g_free(stream);
}
