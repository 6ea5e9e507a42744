#include "collector/store/embedded/replacement.h"

#include <errno.h>
#include <glib/gstdio.h>

#include "collector/store/embedded/sealed_file.h"

#define OLD '-'
#define NEW '+'

static char *record_path(const Folder *folder)
{
    return g_build_filename(folder_path(folder), "replacing", NULL);
}

static void add_lines(GString *text, char sign, const GPtrArray *partitions)
{
    for (unsigned i = 0; i < partitions->len; i++) {
        g_autofree char *path = partition_path(partitions->pdata[i], PARTITION_READY);
        g_string_append_printf(text, "%c%s\n", sign, strrchr(path, '/') + 1);
    }
}

static bool all_exist(const Folder *folder, char **lines, char sign)
{
    for (char **line = lines; *line; line++) {
        g_autofree char *path = g_build_filename(folder_path(folder), *line + 1, NULL);
        if (**line == sign && !g_file_test(path, G_FILE_TEST_EXISTS))
            return false;
    }
    return true;
}

static bool delete_all(const Folder *folder, char **lines, char sign, GError **error)
{
    for (char **line = lines; *line; line++) {
        g_autoptr(Partition) partition = partition_from_name(folder_path(folder), *line + 1);
        if (**line == sign && partition &&
            !partition_move(partition, PARTITION_READY, PARTITION_DELETED, error))
            return false;
    }
    return true;
}

bool replacement_finish(Folder *folder, GError **error)
{
    g_autofree char *path = record_path(folder);
    g_auto(GStrv) lines = sealed_file_load(path);
    if (!lines)
        return fail_with(error, KILN_ERROR_FAILED,
                         "%s is damaged: delete it and the files that it marks with %c, or with %c "
                         "if any of the latter is missing",
                         path, OLD, NEW);
    if (!*lines)
        return true;
    bool cut_short = !all_exist(folder, lines, NEW) && all_exist(folder, lines, OLD);
    return folder_sync(folder, error) && delete_all(folder, lines, cut_short ? NEW : OLD, error) &&
           folder_sync(folder, error) &&
           (g_unlink(path) == 0 || fail_with(error, KILN_ERROR_UNAVAILABLE, "cannot delete %s: %s",
                                             path, g_strerror(errno))) &&
           folder_sync(folder, error);
}

bool replacement_commit(Folder *folder, const GPtrArray *replaced, const GPtrArray *made,
                        GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    add_lines(text, OLD, replaced);
    add_lines(text, NEW, made);
    g_autofree char *path = record_path(folder);
    if (!replacement_finish(folder, error))
        return false;
    bool moved = sealed_file_save(path, text, error) && folder_sync(folder, error);
    for (unsigned i = 0; moved && i < made->len; i++)
        moved = partition_move(made->pdata[i], PARTITION_UNFINISHED, PARTITION_READY, error);
    if (!moved)
        replacement_finish(folder, NULL);
    return moved;
}
