#include "cli/ci/side.h"

#include "cli/ci/commits.h"
#include "cli/ci/folder_layout.h"
#include "cli/ci/runs.h"
#include "cli/frame/report.h"
#include "cli/remote/answer.h"
#include "cli/source/empty.h"
#include "cli/source/load.h"
#include "lib/base/text.h"
#include "lib/formats/declared_type.h"
#include "lib/formats/format.h"

#define LISTED_RUNS 5000

static void file_free(void *file)
{
    profile_file_free(file);
}

static bool any_has_type(const GPtrArray *files, const char *type)
{
    for (unsigned i = 0; i < files->len; i++)
        if (profile_file_pick(files->pdata[i], type, NULL))
            return true;
    return false;
}

static const char *usual_type(const GPtrArray *files)
{
    if (any_has_type(files, PROFILE_TYPE_CPU.name))
        return PROFILE_TYPE_CPU.name;
    return profile_file_pick(files->pdata[0], NULL, NULL)->type.name;
}

static bool fail_without_type(const Side *side, const GPtrArray *files, const char *type,
                              GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (unsigned i = 0; i < files->len; i++) {
        const GPtrArray *profiles = ((ProfileFile *)files->pdata[i])->profiles;
        for (unsigned j = 0; j < profiles->len; j++) {
            const char *name = ((Profile *)profiles->pdata[j])->type.name;
            if (!g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
                g_ptr_array_add(names, (char *)name);
        }
    }
    g_autofree char *list = text_join(", ", names);
    return fail_with(error, KILN_ERROR_NOT_FOUND, "%s has no type \"%s\"; --type takes: %s",
                     side->name, type, list);
}

/* Each file that has the type is a run. */
static bool take_from_files(Side *side, const GPtrArray *files, const char *type, GError **error)
{
    type = type ? type : usual_type(files);
    bool is_declared = !any_has_type(files, type);
    for (unsigned i = 0; i < files->len; i++) {
        ProfileFile *file = files->pdata[i];
        unsigned index = 0;
        Profile *run = is_declared ? declared_type_pick(file, type, file->is_untyped ? error : NULL)
                                   : profile_file_pick(file, type, NULL);
        if (!run && is_declared && file->is_untyped)
            return false;
        if (g_ptr_array_find(file->profiles, run, &index))
            g_ptr_array_add(side->runs, g_ptr_array_steal_index(file->profiles, index));
    }
    if (side->runs->len > MAX_SIDE_RUNS)
        return fail_with(error, KILN_ERROR_LIMIT, "%s is past the limit of %d runs", side->name,
                         MAX_SIDE_RUNS);
    return side->runs->len || fail_without_type(side, files, type, error);
}

/* A run that failed did other work than those that passed. */
static void drop_failed_runs(Side *side, GPtrArray *paths)
{
    unsigned failed = 0;
    for (unsigned i = 0; i < paths->len; i++)
        failed += folder_is_failed_run(paths->pdata[i]);
    if (!failed)
        return;
    bool is_all = failed == paths->len;
    g_ptr_array_add(side->warnings, g_strdup(is_all ? "all its runs failed, and may be incomplete"
                                                    : "its failed runs are left out"));
    for (unsigned i = paths->len; !is_all && i-- > 0;)
        if (folder_is_failed_run(paths->pdata[i]))
            g_ptr_array_remove_index(paths, i);
}

static bool load_folder(Side *side, const char *path, const char *type, GError **error)
{
    side->name = g_strdup(path);
    g_autoptr(GPtrArray) paths = folder_list_profiles(path, error);
    if (!paths)
        return false;
    if (!paths->len)
        return fail_with(error, KILN_ERROR_NOT_FOUND,
                         "%s holds no profile (.pb.gz, .pprof, .prof, .jfr or .folded)", path);
    drop_failed_runs(side, paths);
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(file_free);
    for (unsigned i = 0; i < paths->len; i++) {
        ProfileFile *file = format_load(paths->pdata[i], error);
        if (!file)
            return false;
        g_ptr_array_add(files, file);
    }
    return take_from_files(side, files, type, error);
}

static bool load_file(Side *side, const Source *source, const char *type, GError **error)
{
    side->name = source_name(source);
    g_autoptr(GBytes) bytes = source_read(source, error);
    if (!bytes)
        return false;
    ProfileFile *file = format_decode(bytes, error);
    if (!file) {
        g_prefix_error(error, "%s: ", side->name);
        return false;
    }
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(file_free);
    g_ptr_array_add(files, file);
    return take_from_files(side, files, type, error);
}

static Profile *fetch_run(const Source *source, const char *id, GError **error)
{
    g_autoptr(Selector) selector = selector_new();
    selector_add_equal(selector, "id", id);
    Source one = {source->args,         source->remote,       SOURCE_QUERY,
                  .selector = selector, .type = source->type, .wants_sample_labels = true};
    return source_fetch(&one, error);
}

static bool check_one(const char *text, const json_t *listed, const char *label, GError **error)
{
    g_autofree char *path = g_strconcat("labels.", label, NULL);
    const char *first = answer_text(json_array_get(listed, 0), path);
    size_t index;
    const json_t *run;
    json_array_foreach (listed, index, run)
        if (!g_str_equal(answer_text(run, path), first))
            return fail_with(error, KILN_ERROR_FAILED,
                             "%s has runs of more than one %s; add %s=\"%s\" or another", text,
                             label, label, first);
    return true;
}

/* One commit can have runs of several suites. */
static void warn_unless_alike(Side *side, const json_t *first, const json_t *other)
{
    static const char *const MAY_DIFFER[] = {"id", LABEL_BRANCH, LABEL_COMMIT_TIME, NULL};
    const char *name;
    json_t *value;
    json_object_foreach (json_at(first, "labels"), name, value) {
        if (g_strv_contains(MAY_DIFFER, name) ||
            json_equal(value, json_object_get(json_at(other, "labels"), name)))
            continue;
        g_autofree char *warning = g_strdup_printf(
            "its runs differ in the label %s; add it to the selector if they are not alike", name);
        if (!g_ptr_array_find_with_equal_func(side->warnings, warning, g_str_equal, NULL))
            g_ptr_array_add(side->warnings, g_steal_pointer(&warning));
    }
}

static bool load_stored(Side *side, Source *source, GError **error)
{
    g_autoptr(GString) path = query_path(source, "profiles", QUERY_PROFILES);
    query_append_number(path, "limit", LISTED_RUNS);
    g_autoptr(json_t) answer = remote_request_json(source->remote, path->str, NULL, error);
    const json_t *listed = json_at(answer, "profiles"), *stored;
    if (!answer || !check_one(source->text, listed, "service", error) ||
        !check_one(source->text, listed, "namespace", error))
        return false;
    if (!json_array_size(listed)) {
        empty_explain(source, error);
        return false;
    }
    g_autoptr(json_t) runs =
        commits_newest_runs(listed, selector_find(source->selector, LABEL_OUTCOME) ||
                                        selector_find(source->selector, "id"));
    const json_t *first = json_array_get(runs, 0);
    if (!first)
        return fail_with(error, KILN_ERROR_NOT_FOUND,
                         "every run of %s failed; to compare those, add " LABEL_OUTCOME
                         "=\"" OUTCOME_FAILED "\"",
                         source->text);

    source->type = answer_text(answer, "type");
    const char *commit = answer_text(first, "labels." LABEL_COMMIT);
    side->name = *commit ? g_strdup_printf("%s at commit %.12s", source->text, commit)
                         : g_strdup(source->text);
    size_t index;
    json_array_foreach (runs, index, stored) {
        if (index == MAX_STORED_RUNS)
            break;
        warn_unless_alike(side, first, stored);
        warn_unless_alike(side, stored, first);
        Profile *run = fetch_run(source, answer_text(stored, "id"), error);
        if (!run)
            return false;
        g_ptr_array_add(side->runs, run);
    }
    return true;
}

static bool load(Side *side, const Args *args, Remote *remote, const char *text, const char *type,
                 GError **error)
{
    if (g_file_test(text, G_FILE_TEST_IS_DIR))
        return load_folder(side, text, type, error);
    if (*text && !strpbrk(text, "={:") && !g_str_equal(text, "-") &&
        !g_file_test(text, G_FILE_TEST_EXISTS))
        return fail_with(error, KILN_ERROR_NOT_FOUND, "%s: no such folder or file", text);
    unsigned merged = folder_count_merged(text);
    if (merged > 1)
        return fail_with(error, KILN_ERROR_FAILED,
                         "%s merges %u runs; give its folder, which has each of them", text,
                         merged);

    g_autoptr(Source) source = source_new(args, remote, text, error);
    if (!source)
        return false;
    source->type = type;
    return source->kind == SOURCE_QUERY ? load_stored(side, source, error)
                                        : load_file(side, source, type, error);
}

static bool prepare_runs(Side *side, const GRegex *processes, GError **error)
{
    if (!profiles_share_unit(side->runs, error)) {
        g_prefix_error(error, "%s: ", side->name);
        return false;
    }
    bool has_samples = false;
    for (unsigned i = 0; i < side->runs->len; i++) {
        Profile *run = side->runs->pdata[i];
        if (processes && !processes_keep(run, processes, error)) {
            g_prefix_error(error, "%s: ", side->name);
            return false;
        }
        has_samples |= profile_total(run) > 0;
    }
    return has_samples || fail_with(error, KILN_ERROR_FAILED, "%s has no samples of type %s",
                                    side->name, ((Profile *)side->runs->pdata[0])->type.name);
}

Side *side_load(const Args *args, Remote *remote, const char *text, const char *type,
                const GRegex *processes, GError **error)
{
    g_autoptr(Side) side = g_new0(Side, 1);
    side->runs = profile_array_new();
    side->warnings = g_ptr_array_new_with_free_func(g_free);
    return load(side, args, remote, text, type, error) && prepare_runs(side, processes, error)
               ? g_steal_pointer(&side)
               : NULL;
}

void side_free(Side *side)
{
    g_ptr_array_unref(side->runs);
    g_ptr_array_unref(side->warnings);
    g_free(side->name);
    g_free(side);
}
