#include "cli/ci/folder_layout.h"

#include "lib/base/error.h"

#define FAILED_RUN_FILE "(^|/)[0-9]{3,9}\\.failed\\.[^./]+\\.pb\\.gz$"
#define PROFILE_FILE "^[^.].*\\.(pb|pprof|prof|jfr|folded|collapsed)(\\.gz)?$"

static int by_text(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

GPtrArray *folder_list_names(const char *path, const char *pattern, GError **error)
{
    g_autoptr(GDir) folder = g_dir_open(path, 0, error);
    if (!folder)
        return NULL;
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; (name = g_dir_read_name(folder));)
        if (g_regex_match_simple(pattern, name, G_REGEX_RAW, 0))
            g_ptr_array_add(names, g_strdup(name));
    g_ptr_array_sort(names, by_text);
    return names;
}

static bool add_profile_paths(const char *path, GPtrArray *paths, GError **error)
{
    g_autofree char *runs = g_build_filename(path, RUNS, NULL);
    g_autoptr(GPtrArray) own = folder_list_names(runs, RUN_FILE, NULL);
    if (own && own->len)
        path = runs;
    g_autoptr(GPtrArray) names = folder_list_names(path, "^[^.]", error);
    for (unsigned i = 0; names && i < names->len; i++) {
        g_autofree char *entry = g_build_filename(path, names->pdata[i], NULL);
        if (g_file_test(entry, G_FILE_TEST_IS_DIR)) {
            if (!g_file_test(entry, G_FILE_TEST_IS_SYMLINK) &&
                !add_profile_paths(entry, paths, error))
                return false;
        } else if (g_regex_match_simple(PROFILE_FILE, names->pdata[i],
                                        G_REGEX_RAW | G_REGEX_CASELESS, 0)) {
            g_ptr_array_add(paths, g_steal_pointer(&entry));
        }
        if (paths->len > MAX_FOLDER_FILES)
            return fail_with(error, KILN_ERROR_LIMIT, "%s is past the limit of %d profile files",
                             path, MAX_FOLDER_FILES);
    }
    return names;
}

GPtrArray *folder_list_profiles(const char *path, GError **error)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    return add_profile_paths(path, paths, error) ? g_steal_pointer(&paths) : NULL;
}

bool folder_is_failed_run(const char *path)
{
    return g_regex_match_simple(FAILED_RUN_FILE, path, G_REGEX_RAW, 0);
}

const char *folder_merged_name(const char *run_name)
{
    return strchr(run_name, '.') + 1 + (folder_is_failed_run(run_name) ? strlen(FAILED) : 0);
}

unsigned folder_count_merged(const char *path)
{
    g_autofree char *parent = g_path_get_dirname(path), *name = g_path_get_basename(path);
    g_autofree char *runs_path = g_build_filename(parent, RUNS, NULL);
    g_autoptr(GPtrArray) runs = folder_list_names(runs_path, RUN_FILE, NULL);
    unsigned count = 0;
    for (unsigned i = 0; runs && i < runs->len; i++)
        count += g_str_equal(folder_merged_name(runs->pdata[i]), name);
    return count;
}
