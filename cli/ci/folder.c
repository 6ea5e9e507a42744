#include "cli/ci/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "cli/ci/folder_layout.h"
#include "cli/ci/run_report.h"
#include "cli/ci/runs.h"
#include "cli/frame/out_file.h"
#include "cli/frame/report.h"
#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/formats/format.h"
#include "lib/formats/pprof.h"

#define MAX_TYPE_BYTES 100

struct Folder {
    char *path, *runs_path, *recipe;
    int lock;
    GHashTable *summaries; /* the time of each merged file and report of earlier runs, by name */
    GPtrArray *to_replace; /* names in runs/ */
    unsigned last_number;
    GPtrArray *profiles; /* of all runs and types */
    GPtrArray *names;    /* of their files */
    GPtrArray *wholes;
};

static void note_summary(Folder *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder->path, name, NULL);
    int64_t time = file_modified_at(path);
    g_hash_table_insert(folder->summaries, g_strdup(name), g_memdup2(&time, sizeof time));
}

/* Whether the folder has a file of this name that no earlier run left there. */
static bool is_foreign(const Folder *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder->path, name, NULL);
    const int64_t *time = g_hash_table_lookup(folder->summaries, name);
    return g_file_test(path, G_FILE_TEST_EXISTS) && (!time || *time != file_modified_at(path));
}

static bool check_free(const Folder *folder, const char *name, GError **error)
{
    if (!is_foreign(folder, name))
        return true;
    fail_with(error, KILN_ERROR_FAILED, "%s has a %s that is not from ci run", folder->path, name);
    error_hint(error, "move it, or pass another --out-dir");
    return false;
}

static void check_recipe(const Folder *folder)
{
    g_autofree char *path = g_build_filename(folder->runs_path, RECIPE, NULL), *earlier = NULL;
    if (g_file_get_contents(path, &earlier, NULL, NULL) && !g_str_equal(earlier, folder->recipe))
        report_warning("this adds to runs that were made in another way, and a comparison takes "
                       "all as alike; the last was: %s",
                       earlier);
}

static bool load_run(Folder *folder, const char *name, GError **error)
{
    g_autofree char *path = g_build_filename(folder->runs_path, name, NULL);
    g_autoptr(ProfileFile) file = format_load(path, error);
    if (!file)
        return false;
    g_ptr_array_add(folder->profiles, g_ptr_array_steal_index(file->profiles, 0));
    g_ptr_array_add(folder->names, g_strdup(name));
    folder->last_number = MAX(folder->last_number, (unsigned)g_ascii_strtoull(name, NULL, 10));
    return true;
}

Folder *folder_open(const char *path, bool append, const char *recipe, GError **error)
{
    g_autoptr(Folder) folder = g_new0(Folder, 1);
    folder->path = g_strdup(path);
    folder->runs_path = g_build_filename(path, RUNS, NULL);
    folder->recipe = g_strdup(recipe);
    folder->lock = -1;
    folder->summaries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    folder->profiles = profile_array_new();
    folder->names = g_ptr_array_new_with_free_func(g_free);
    folder->wholes = profile_array_new();
    if (g_mkdir_with_parents(folder->runs_path, 0777) != 0 || access(folder->runs_path, W_OK)) {
        fail_with(error, KILN_ERROR_FAILED, "cannot write to %s: %s", path, g_strerror(errno));
        return NULL;
    }
    folder->lock = open(folder->runs_path, O_RDONLY | O_CLOEXEC);
    if (flock(folder->lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        fail_with(error, KILN_ERROR_FAILED, "another ci run is writing to %s", path);
        return NULL;
    }

    g_autofree char *report = g_build_filename(path, REPORT, NULL);
    g_autoptr(GPtrArray) earlier = folder_list_names(folder->runs_path, RUN_FILE, error);
    if (!earlier || !out_file_check(report, error))
        return NULL;
    for (unsigned i = 0; i < earlier->len; i++) {
        note_summary(folder, folder_merged_name(earlier->pdata[i]));
        note_summary(folder, REPORT);
    }
    if (!check_free(folder, REPORT, error) || !check_free(folder, "cpu.pb.gz", error))
        return NULL;
    if (append && earlier->len)
        check_recipe(folder);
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
    g_ptr_array_unref(folder->names);
    g_hash_table_unref(folder->summaries);
    if (folder->lock >= 0)
        close(folder->lock);
    g_free(folder->recipe);
    g_free(folder->runs_path);
    g_free(folder->path);
    g_free(folder);
}

static void remove_earlier_runs(Folder *folder)
{
    for (unsigned i = 0; folder->to_replace && i < folder->to_replace->len; i++) {
        const char *name = folder->to_replace->pdata[i];
        g_autofree char *run = g_build_filename(folder->runs_path, name, NULL);
        g_autofree char *merged = g_build_filename(folder->path, folder_merged_name(name), NULL);
        unlink(run);
        if (!is_foreign(folder, folder_merged_name(name)))
            unlink(merged);
    }
    g_clear_pointer(&folder->to_replace, g_ptr_array_unref);
}

static bool write_bytes(const char *folder, const char *name, GBytes *bytes, GError **error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return out_file_write(path, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), error);
}

/* The command, or an SDK's type, can take a name after the folder was checked. */
static bool write_summary(const Folder *folder, const char *name, GBytes *bytes, GError **error)
{
    g_autofree char *path = g_build_filename(folder->path, name, NULL);
    for (unsigned number = 1; is_foreign(folder, name); number++) {
        g_autofree char *aside = g_strdup_printf("%s.%u", path, number);
        if (g_file_test(aside, G_FILE_TEST_EXISTS))
            continue;
        if (rename(path, aside) != 0)
            return check_free(folder, name, error);
        report_warning("%s is not from ci run, and is now %s", path, aside);
    }
    return write_bytes(folder->path, name, bytes, error);
}

/* A pushed type's name is anybody's text. */
static char *file_name(const char *prefix, const Profile *profile)
{
    g_autofree char *type = g_strndup(profile->type.name, MAX_TYPE_BYTES);
    g_strcanon(type, LABEL_NAME_CHARACTERS "-", '_');
    return g_strconcat(prefix, *type ? type : "_", ".pb.gz", NULL);
}

/* Writes those that are missing. The command may clean the folder away, as mvn clean does. */
static bool write_runs(const Folder *folder, GError **error)
{
    g_mkdir_with_parents(folder->runs_path, 0777);
    for (unsigned i = 0; i < folder->names->len; i++) {
        g_autofree char *path = g_build_filename(folder->runs_path, folder->names->pdata[i], NULL);
        if (g_file_test(path, G_FILE_TEST_EXISTS))
            continue;
        g_autoptr(GBytes) bytes = pprof_encode(folder->profiles->pdata[i]);
        if (!write_bytes(folder->runs_path, folder->names->pdata[i], bytes, error))
            return false;
    }
    g_autoptr(GBytes) recipe = g_bytes_new(folder->recipe, strlen(folder->recipe));
    return write_bytes(folder->runs_path, RECIPE, recipe, error);
}

static Profile *copy_of(const Profile *profile)
{
    Profile *copy = profile_new_like(profile, profile->table);
    g_array_append_vals(copy->samples, profile->samples->data, profile->samples->len);
    return copy;
}

bool folder_add_run(Folder *folder, const GPtrArray *profiles, bool failed, GError **error)
{
    remove_earlier_runs(folder);
    g_autofree char *prefix =
        g_strdup_printf("%03u.%s", ++folder->last_number, failed ? FAILED : "");
    for (unsigned i = 0; i < profiles->len; i++) {
        g_ptr_array_add(folder->names, file_name(prefix, profiles->pdata[i]));
        g_ptr_array_add(folder->profiles, copy_of(profiles->pdata[i]));
    }
    return write_runs(folder, error);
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
        g_str_equal(like->type.name, PROFILE_TYPE_CPU.name) ? profiles_describe_spread(runs) : NULL;
    if (spread) {
        report_warning("%s", spread);
        profile_warn(merged, "%s", spread);
    }
    run_report_add(report, merged, runs->len, whole);
    g_autofree char *name = file_name("", merged);
    g_autoptr(GBytes) bytes = pprof_encode(merged);
    return write_summary(folder, name, bytes, error);
}

bool folder_finish(Folder *folder, const char *title, GError **error)
{
    if (!write_runs(folder, error))
        return false;
    g_autoptr(HtmlReport) report = html_report_new(title);
    const Profile *cpu = profiles_find(folder->profiles, PROFILE_TYPE_CPU.name);
    if (cpu && !finish_type(folder, cpu, report, error))
        return false;
    for (unsigned i = 0; i < folder->profiles->len; i++) {
        const Profile *profile = folder->profiles->pdata[i];
        bool first = profile == profiles_find(folder->profiles, profile->type.name);
        if (first && profile != cpu && !finish_type(folder, profile, report, error))
            return false;
    }
    g_autoptr(GBytes) page = html_report_encode(report);
    if (!write_summary(folder, REPORT, page, error))
        return false;
    report_note("Wrote the profiles and " REPORT " to %s", folder->path);
    return true;
}
