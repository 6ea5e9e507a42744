#include "collector/store/embedded/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

struct Folder {
    char *path;
    int fd;
    int version;
};

/* 0 for a file that is not there, and -1 for one that holds no number. */
static int64_t load_number(const Folder *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder->path, name, NULL);
    g_autofree char *text = NULL;
    g_autoptr(GError) error = NULL;
    if (!g_file_get_contents(path, &text, NULL, &error))
        return g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_NOENT) ? 0 : -1;
    gint64 number;
    return g_ascii_string_to_signed(g_strstrip(text), 10, 1, INT64_MAX, &number, NULL) ? number
                                                                                       : -1;
}

static bool save_number(const Folder *folder, const char *name, int64_t number, GError **error)
{
    g_autofree char *path = g_build_filename(folder->path, name, NULL);
    g_autofree char *text = g_strdup_printf("%" G_GINT64_FORMAT "\n", number);
    g_autoptr(GError) cause = NULL;
    return g_file_set_contents_full(path, text, -1,
                                    G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                    0644, &cause) ||
           fail_with(error, KILN_ERROR_FAILED, "%s", cause->message);
}

static bool check_version(Folder *folder, GError **error)
{
    int64_t version = load_number(folder, VERSION_FILE);
    if (version < 0)
        return fail_with(error, KILN_ERROR_INVALID, "%s/format-version cannot be read as a number",
                         folder->path);
    if (version > STORE_FORMAT_VERSION)
        return fail_with(error, KILN_ERROR_CONFLICT,
                         "%s holds format version %" G_GINT64_FORMAT ", and this collector reads "
                         "up to %d: run a newer Kiln, or use another --data-dir",
                         folder->path, version, STORE_FORMAT_VERSION);
    if (version && version < OLDEST_STORE_FORMAT_VERSION)
        return fail_with(error, KILN_ERROR_CONFLICT,
                         "%s holds format version %" G_GINT64_FORMAT ", and this collector reads "
                         "from %d on: use another --data-dir",
                         folder->path, version, OLDEST_STORE_FORMAT_VERSION);
    folder->version = (int)version;
    return version || folder_raise_version(folder, error);
}

bool folder_raise_version(Folder *folder, GError **error)
{
    if (g_atomic_int_get(&folder->version) < STORE_FORMAT_VERSION &&
        !save_number(folder, VERSION_FILE, STORE_FORMAT_VERSION, error))
        return false;
    g_atomic_int_set(&folder->version, STORE_FORMAT_VERSION);
    return true;
}

static bool lock(Folder *folder, GError **error)
{
    if (g_mkdir_with_parents(folder->path, 0750) == 0)
        folder->fd = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->fd >= 0 && access(folder->path, W_OK) == 0 &&
        flock(folder->fd, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (errno == EWOULDBLOCK)
        return fail_with(error, KILN_ERROR_CONFLICT,
                         "another collector is using %s: stop it, or use another --data-dir",
                         folder->path);
    return fail_with(error, KILN_ERROR_FAILED,
                     "cannot keep data in %s: %s; give --data-dir a folder that can be written",
                     folder->path, g_strerror(errno));
}

Folder *folder_open(const char *path, GError **error)
{
    Folder *folder = g_new(Folder, 1);
    *folder = (Folder){g_canonicalize_filename(path, NULL), -1};
    if (lock(folder, error) && check_version(folder, error))
        return folder;
    folder_close(folder);
    return NULL;
}

void folder_close(Folder *folder)
{
    if (folder->fd >= 0)
        close(folder->fd);
    g_free(folder->path);
    g_free(folder);
}

const char *folder_path(const Folder *folder)
{
    return folder->path;
}

bool folder_sync(const Folder *folder, GError **error)
{
    return fsync(folder->fd) == 0 || fail_with(error, KILN_ERROR_UNAVAILABLE, "cannot sync %s: %s",
                                               folder->path, g_strerror(errno));
}

bool folder_is_current(const Folder *folder)
{
    return g_atomic_int_get(&folder->version) == STORE_FORMAT_VERSION;
}

uint64_t folder_free_bytes(const Folder *folder)
{
    struct statvfs disk;
    return fstatvfs(folder->fd, &disk) == 0 ? (uint64_t)disk.f_bavail * disk.f_frsize : UINT64_MAX;
}
