/* The subfolder's name says how far it has come. */
#include "collector/store/embedded/restore.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "collector/store/embedded/partition.h"
#include "lib/base/archive.h"

#define UNPACKING "restore.tmp"
#define STAGED "restore"
#define MOVING "restore.moving" /* the files that it replaces are gone */

#define READ_BYTES (1 << 20)

static bool fail_at(const char *doing, const char *path, GError **error)
{
    return fail_with(error, KILN_ERROR_FAILED, "cannot %s %s: %s", doing, path, g_strerror(errno));
}

static bool sync_path(const char *path, GError **error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool synced = (fd >= 0 && fsync(fd) == 0) || fail_at("sync", path, error);
    if (fd >= 0)
        close(fd);
    return synced;
}

static bool rename_durably(const char *from, const char *to, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(to);
    return (g_rename(from, to) == 0 || fail_at("rename", from, error)) && sync_path(parent, error);
}

static GPtrArray *names_in(const char *path)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));)
        g_ptr_array_add(names, g_strdup(name));
    return names;
}

static void delete_files_in(const char *path)
{
    g_autoptr(GPtrArray) names = names_in(path);
    for (unsigned i = 0; i < names->len; i++) {
        g_autofree char *file = g_build_filename(path, names->pdata[i], NULL);
        g_unlink(file);
    }
}

static int64_t end_of_files_in(const char *path)
{
    int64_t end = 0;
    g_autoptr(GPtrArray) names = names_in(path);
    for (unsigned i = 0; i < names->len; i++) {
        g_autoptr(Partition) partition = partition_from_name(path, names->pdata[i]);
        end = partition ? MAX(end, partition_end(partition)) : end;
    }
    return end;
}

static bool is_thinned_across(const Partition *file, int64_t time)
{
    return file->is_thinned && file->start < time && time < partition_end(file);
}

typedef struct {
    const char *folder;
    char *path;
    FILE *file;
} Unpacking;

static bool end_file(Unpacking *unpacking, GError **error)
{
    FILE *file = g_steal_pointer(&unpacking->file);
    bool written = !file || (fflush(file) == 0 && fsync(fileno(file)) == 0) ||
                   fail_at("write", unpacking->path, error);
    if (file)
        fclose(file);
    g_clear_pointer(&unpacking->path, g_free);
    return written;
}

static bool begin_file(const char *name, void *data, GError **error)
{
    Unpacking *unpacking = data;
    if (!end_file(unpacking, error))
        return false;
    unpacking->path = g_build_filename(unpacking->folder, name, NULL);
    unpacking->file = fopen(unpacking->path, "wbxe");
    return unpacking->file || fail_at("write", unpacking->path, error);
}

static bool write_content(const char *bytes, size_t length, void *data, GError **error)
{
    Unpacking *unpacking = data;
    return fwrite(bytes, 1, length, unpacking->file) == length ||
           fail_at("write", unpacking->path, error);
}

static bool unpack(const char *folder, FILE *input, GError **error)
{
    Unpacking unpacking = {folder};
    g_autoptr(ArchiveReader) reader =
        archive_reader_new((ArchiveVisitor){begin_file, write_content, &unpacking});
    g_autofree char *bytes = g_malloc(READ_BYTES);
    bool unpacked = true;
    for (size_t length; unpacked && (length = fread(bytes, 1, READ_BYTES, input));)
        unpacked = archive_read(reader, bytes, length, error);
    unpacked = unpacked && (!ferror(input) || fail_at("read", "the backup", error)) &&
               archive_check_end(reader, error);
    return end_file(&unpacking, unpacked ? error : NULL) && unpacked && sync_path(folder, error);
}

/* The version's file has then done its work. */
static bool check_version(const char *folder, GError **error)
{
    g_autofree char *path = g_build_filename(folder, VERSION_FILE, NULL);
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL) ||
        g_ascii_strtoll(text, NULL, 10) != STORE_FORMAT_VERSION)
        return fail_with(error, KILN_ERROR_CONFLICT,
                         "it is not of format version %d: restore it with the Kiln that made it",
                         STORE_FORMAT_VERSION);
    return g_unlink(path) == 0 || fail_at("delete", path, error);
}

/* Such a file's rows cannot be divided: keeping it would count the backup's hours twice, and
 * deleting it would lose the later ones. */
static bool check_none_thinned_across(const char *folder, int64_t until, GError **error)
{
    g_autoptr(GString) files = g_string_new(NULL);
    int64_t end = until;
    g_autoptr(GPtrArray) names = names_in(folder);
    for (unsigned i = 0; i < names->len; i++) {
        g_autoptr(Partition) file = partition_from_name(folder, names->pdata[i]);
        if (file && file->facts.state == PARTITION_READY && is_thinned_across(file, until)) {
            g_string_append_printf(files, "%s%s", files->len ? ", " : "", (char *)names->pdata[i]);
            end = MAX(end, partition_end(file));
        }
    }
    if (!files->len)
        return true;
    g_autofree char *from = time_format(until), *to = time_format(end);
    return fail_with(error, KILN_ERROR_CONFLICT,
                     "it ends at %s, and the store has thinned its last hours together with those "
                     "until %s, which would be lost. Restore a later backup, or into an empty "
                     "folder; or, to give those hours up, stop the collector and move %s out of %s",
                     from, to, files->str, folder);
}

static bool stage(const char *folder, const char *unpacking, FILE *input, int64_t *until,
                  GError **error)
{
    g_autofree char *staged = g_build_filename(folder, STAGED, NULL);
    if (g_file_test(staged, G_FILE_TEST_EXISTS))
        return fail_with(error, KILN_ERROR_CONFLICT,
                         "another is waiting in %s: restart the collector, or delete that folder",
                         staged);
    delete_files_in(unpacking);
    if (!unpack(unpacking, input, error) || !check_version(unpacking, error))
        return false;
    *until = end_of_files_in(unpacking);
    return check_none_thinned_across(folder, *until, error) &&
           rename_durably(unpacking, staged, error);
}

/* -1 if another process has it. */
static int lock_path(const char *path)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) == 0)
        return fd;
    close(fd);
    return -1;
}

static void discard(const char *unpacking)
{
    delete_files_in(unpacking);
    g_rmdir(unpacking);
}

bool restore_stage(const char *folder, FILE *input, int64_t *until, GError **error)
{
    g_autofree char *unpacking = g_build_filename(folder, UNPACKING, NULL);
    if (g_mkdir_with_parents(unpacking, 0750) != 0)
        return fail_at("make", unpacking, error);
    int lock = lock_path(unpacking);
    if (lock < 0)
        return fail_with(error, KILN_ERROR_CONFLICT, "another restore is writing to %s", unpacking);
    bool staged = stage(folder, unpacking, input, until, error);
    if (!staged) {
        g_prefix_error(error, "the backup is not restored: ");
        discard(unpacking);
    }
    close(lock);
    return staged;
}

static bool delete_replaced(const char *folder, int64_t until, GError **error)
{
    g_autoptr(GPtrArray) names = names_in(folder);
    for (unsigned i = 0; i < names->len; i++) {
        g_autoptr(Partition) partition = partition_from_name(folder, names->pdata[i]);
        /* One that is set aside still has to warn of the later hours. */
        if (partition && partition->start < until && !is_thinned_across(partition, until) &&
            !partition_move(partition, partition->facts.state, PARTITION_DELETED, error))
            return false;
    }
    return sync_path(folder, error);
}

static bool move_up(const char *moving, const char *folder, GError **error)
{
    g_autoptr(GPtrArray) names = names_in(moving);
    for (unsigned i = 0; i < names->len; i++) {
        g_autofree char *from = g_build_filename(moving, names->pdata[i], NULL);
        g_autofree char *to = g_build_filename(folder, names->pdata[i], NULL);
        if (g_rename(from, to) != 0)
            return fail_at("rename", from, error);
    }
    g_message("the backup is restored");
    return sync_path(folder, error) && (g_rmdir(moving) == 0 || fail_at("delete", moving, error));
}

bool restore_finish(Folder *folder, GError **error)
{
    const char *path = folder_path(folder);
    g_autofree char *unpacking = g_build_filename(path, UNPACKING, NULL);
    g_autofree char *staged = g_build_filename(path, STAGED, NULL);
    g_autofree char *moving = g_build_filename(path, MOVING, NULL);
    int abandoned = lock_path(unpacking);
    if (abandoned >= 0) {
        discard(unpacking);
        close(abandoned);
    }
    if (g_file_test(moving, G_FILE_TEST_IS_DIR) && !move_up(moving, path, error))
        return false;
    if (!g_file_test(staged, G_FILE_TEST_IS_DIR))
        return true;

    /* The collector may have thinned more since. Were the backup left, it could take effect at some
     * later start, when nobody expects it. */
    int64_t until = end_of_files_in(staged);
    g_autoptr(GError) refusal = NULL;
    if (!check_none_thinned_across(path, until, &refusal)) {
        g_warning("the backup is not restored: %s", refusal->message);
        if (!rename_durably(staged, unpacking, error))
            return false;
        discard(unpacking);
        return true;
    }
    return folder_raise_version(folder, error) && delete_replaced(path, until, error) &&
           rename_durably(staged, moving, error) && move_up(moving, path, error);
}
