#include "cli/ci/folder.h"

#include <errno.h>
#include <unistd.h>

#include "cli/ci/run_report.h"
#include "cli/ci/runs.h"
#include "cli/frame/out_file.h"
#include "cli/frame/report.h"
#include "lib/base/error.h"
#include "lib/formats/format.h"
#include "lib/formats/pprof.h"

#define RUNS "runs"
#define REPORT "report.html"
#define RUN_FILE "^[0-9]{3,9}\\.[^.]+\\.pb\\.gz$"
#define PROFILE_FILE "^[^.].*\\.(pb|pprof|prof|jfr|folded|collapsed)(\\.gz)?$"
#define MAX_TYPE_BYTES 100

struct Folder {
    char *path, *runs_path;
    GPtrArray *to_replace; /* names in runs/ */
    unsigned last_number;
    GPtrArray *profiles; /* of all runs and types */
    GPtrArray *wholes;
};

static int by_text(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* The names in a folder that match, sorted. */
static GPtrArray *list_names(const char *path, const char *pattern, GError **error)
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
    g_autoptr(GPtrArray) own = list_names(runs, RUN_FILE, NULL);
    if (own && own->len)
        path = runs;
    g_autoptr(GPtrArray) names = list_names(path, "^[^.]", error);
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

static bool load_run(Folder *folder, const char *name, GError **error)
{
    g_autofree char *path = g_build_filename(folder->runs_path, name, NULL);
    g_autoptr(ProfileFile) file = format_load(path, error);
    if (!file)
        return false;
    g_ptr_array_add(folder->profiles, g_ptr_array_steal_index(file->profiles, 0));
    folder->last_number = MAX(folder->last_number, (unsigned)g_ascii_strtoull(name, NULL, 10));
    return true;
}

Folder *folder_open(const char *path, bool append, GError **error)
{
    g_autoptr(Folder) folder = g_new0(Folder, 1);
    folder->path = g_strdup(path);
    folder->runs_path = g_build_filename(path, RUNS, NULL);
    folder->profiles = profile_array_new();
    folder->wholes = profile_array_new();
    if (g_mkdir_with_parents(folder->runs_path, 0777) != 0 || access(folder->runs_path, W_OK)) {
        fail_with(error, KILN_ERROR_FAILED, "cannot write to %s: %s", path, g_strerror(errno));
        return NULL;
    }

    g_autofree char *report = g_build_filename(path, REPORT, NULL);
    g_autoptr(GPtrArray) earlier = list_names(folder->runs_path, RUN_FILE, error);
    if (!earlier || !out_file_check(report, error))
        return NULL;
    for (unsigned i = 0; append && i < earlier->len; i++)
        if (!load_run(folder, earlier->pdata[i], error))
            return NULL;
    if (!append && earlier->len) {
        report_note("This replaces the runs in %s; --append would add to them.", path);
        folder->to_replace = g_steal_pointer(&earlier);
    }
    return g_steal_pointer(&folder);
}

void folder_free(Folder *folder)
{
    g_clear_pointer(&folder->to_replace, g_ptr_array_unref);
    g_ptr_array_unref(folder->profiles);
    g_ptr_array_unref(folder->wholes);
    g_free(folder->runs_path);
    g_free(folder->path);
    g_free(folder);
}

static void remove_earlier_runs(Folder *folder)
{
    for (unsigned i = 0; folder->to_replace && i < folder->to_replace->len; i++) {
        const char *name = folder->to_replace->pdata[i];
        g_autofree char *run = g_build_filename(folder->runs_path, name, NULL);
        g_autofree char *merged = g_build_filename(folder->path, strchr(name, '.') + 1, NULL);
        unlink(run);
        unlink(merged);
    }
    g_clear_pointer(&folder->to_replace, g_ptr_array_unref);
}

static bool write_bytes(const char *folder, const char *name, GBytes *bytes, GError **error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return out_file_write(path, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), error);
}

/* A pushed type's name is anybody's text. */
static bool write_profile(const char *folder, const char *prefix, const Profile *profile,
                          GError **error)
{
    g_autofree char *type = g_strndup(profile->type.name, MAX_TYPE_BYTES);
    g_strcanon(type, LABEL_NAME_CHARACTERS "-", '_');
    g_autofree char *name = g_strconcat(prefix, *type ? type : "_", ".pb.gz", NULL);
    g_autoptr(GBytes) bytes = pprof_encode(profile);
    return write_bytes(folder, name, bytes, error);
}

static Profile *copy_of(const Profile *profile)
{
    Profile *copy = profile_new_like(profile, profile->table);
    g_array_append_vals(copy->samples, profile->samples->data, profile->samples->len);
    return copy;
}

bool folder_add_run(Folder *folder, const GPtrArray *profiles, GError **error)
{
    remove_earlier_runs(folder);
    /* The command may have cleaned the folder away, as mvn clean does. */
    g_mkdir_with_parents(folder->runs_path, 0777);
    g_autofree char *prefix = g_strdup_printf("%03u.", ++folder->last_number);
    for (unsigned i = 0; i < profiles->len; i++) {
        if (!write_profile(folder->runs_path, prefix, profiles->pdata[i], error))
            return false;
        g_ptr_array_add(folder->profiles, copy_of(profiles->pdata[i]));
    }
    return true;
}

void folder_show_whole(Folder *folder, const Profile *profile)
{
    g_ptr_array_add(folder->wholes, copy_of(profile));
}

/* The borrowed profiles that are of the same type as `like`. */
static GPtrArray *of_type(const GPtrArray *profiles, const Profile *like)
{
    GPtrArray *found = g_ptr_array_new();
    for (unsigned i = 0; i < profiles->len; i++) {
        Profile *profile = profiles->pdata[i];
        if (g_str_equal(profile->type.name, like->type.name) &&
            g_str_equal(profile->type.unit, like->type.unit))
            g_ptr_array_add(found, profile);
    }
    return found;
}

static Profile *merge(const GPtrArray *runs)
{
    const Profile *first = runs->pdata[0];
    return profiles_sum(runs, first->type.kind == TYPE_SNAPSHOT ? 1.0 / runs->len : 1);
}

static bool finish_type(Folder *folder, const Profile *like, HtmlReport *report, GError **error)
{
    g_autoptr(GPtrArray) runs = of_type(folder->profiles, like);
    g_autoptr(GPtrArray) wholes = of_type(folder->wholes, like);
    g_autoptr(Profile) merged = merge(runs);
    g_autoptr(Profile) whole = wholes->len ? merge(wholes) : NULL;
    g_autofree char *spread =
        g_str_equal(like->type.name, "cpu") ? profiles_describe_spread(runs) : NULL;
    if (spread) {
        report_warning("%s", spread);
        profile_warn(merged, "%s", spread);
    }
    run_report_add(report, merged, runs->len, whole);
    return write_profile(folder->path, "", merged, error);
}

bool folder_finish(Folder *folder, const char *title, GError **error)
{
    g_autoptr(HtmlReport) report = html_report_new(title);
    const Profile *cpu = profiles_find(folder->profiles, "cpu");
    if (cpu && !finish_type(folder, cpu, report, error))
        return false;
    for (unsigned i = 0; i < folder->profiles->len; i++) {
        const Profile *profile = folder->profiles->pdata[i];
        bool first = profile == profiles_find(folder->profiles, profile->type.name);
        if (first && profile != cpu && !finish_type(folder, profile, report, error))
            return false;
    }
    g_autoptr(GBytes) page = html_report_encode(report);
    if (!write_bytes(folder->path, REPORT, page, error))
        return false;
    report_note("Wrote the profiles and " REPORT " to %s", folder->path);
    return true;
}
