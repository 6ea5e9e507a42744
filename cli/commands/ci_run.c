#include "cli/ci/folder.h"
#include "cli/ci/origin.h"
#include "cli/ci/runner.h"
#include "cli/ci/runs.h"
#include "cli/commands/commands.h"
#include "cli/frame/report.h"
#include "cli/recording/recorder.h"
#include "cli/remote/uploads.h"
#include "lib/formats/native.h"

#define MAX_REPEATS 1000

static bool check_usage(const Args *args, GError **error)
{
    if (args_count(args) > 0)
        return fail_with(error, KILN_ERROR_USAGE, "put -- before the command: ci run ... -- %s",
                         args_operand(args, 0));
    if (!args_rest(args) || !args_rest(args)[0])
        return fail_with(error, KILN_ERROR_USAGE, "say what to profile: ci run -- COMMAND");
    if (args_number(args, "repeat") < 1 || args_number(args, "repeat") > MAX_REPEATS)
        return fail_with(error, KILN_ERROR_USAGE, "--repeat must be from 1 to %d", MAX_REPEATS);
    return !args_given(args, "collector") || args_given(args, "upload") ||
           fail_with(error, KILN_ERROR_USAGE, "--collector does nothing without --upload");
}

static Labels *upload_labels(const Args *args, GError **error)
{
    static const char *const OWN_FLAGS[] = {"service", LABEL_BRANCH, LABEL_COMMIT};
    g_auto(GStrv) environment = g_get_environ();
    g_autoptr(Labels) labels = origin_from_environment(environment);
    for (const char *const *pair = args_list(args, "label"); *pair; pair++)
        if (!labels_set_pair(labels, *pair, error))
            return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(OWN_FLAGS); i++)
        if (args_given(args, OWN_FLAGS[i]))
            labels_set(labels, OWN_FLAGS[i], args_text(args, OWN_FLAGS[i]));
    origin_complete_from_git(labels);
    for (size_t i = 0; i < G_N_ELEMENTS(OWN_FLAGS); i++) {
        if (!*labels_get(labels, OWN_FLAGS[i])) {
            fail_with(error, KILN_ERROR_USAGE,
                      "--upload needs --%s: neither the CI system nor git names one", OWN_FLAGS[i]);
            return NULL;
        }
    }
    return labels_validate(labels, error) ? g_steal_pointer(&labels) : NULL;
}

/* Each run is stored by itself, which is what lets a comparison measure the noise. */
static bool upload(const Args *args, Labels *labels, const GPtrArray *runs, GError **error)
{
    g_autofree char *selector = labels_to_string(labels);
    origin_date_commit(labels);
    g_autoptr(Remote) remote = remote_new(args, NULL);
    if (!uploads_set_namespace(args, remote, labels, error))
        return false;
    for (unsigned i = 0; i < runs->len; i++) {
        const Run *run = runs->pdata[i];
        labels_set(labels, LABEL_OUTCOME, run->failed ? OUTCOME_FAILED : NULL);
        for (unsigned j = 0; j < run->profiles->len; j++) {
            Profile *profile = run->profiles->pdata[j];
            labels_free(profile->labels);
            profile->labels = labels_new();
            g_autoptr(GBytes) file = native_encode(profile);
            g_autoptr(json_t) reply = uploads_send(remote, file, NULL, labels, error);
            if (!reply)
                return false;
        }
    }
    report_note("Uploaded %u run%s as %s", runs->len, runs->len == 1 ? "" : "s", selector);
    return true;
}

/* A run in which no process matches is kept whole, so that the report shows what there was. */
static void keep_processes(Run *run, const GRegex *pattern, Folder *folder)
{
    for (unsigned i = 0; i < run->profiles->len && !run->problem; i++) {
        folder_show_whole(folder, run->profiles->pdata[i]);
        processes_keep(run->profiles->pdata[i], pattern, &run->problem);
    }
}

/* Stops at the first run that fails. `runs` gets those that have profiles. Returns the status of
 * the last command. */
static int repeat(const Args *args, const GRegex *pattern, Folder *folder, GPtrArray *runs,
                  GError **error)
{
    g_autoptr(Runner) runner = runner_new(args, error);
    int count = args_number(args, "repeat"), status = 0;
    for (int number = 1; runner && number <= count && !status && !*error; number++) {
        if (runner_interrupted(runner)) {
            fail_with(error, KILN_ERROR_CANCELLED, "interrupted after %d of %d runs", number - 1,
                      count);
            break;
        }
        if (count > 1)
            report_note("Run %d of %d", number, count);
        g_autoptr(Run) run = runner_run(runner, error);
        if (!run)
            break;
        status = run->status;
        if (run->problem)
            g_ptr_array_set_size(run->profiles, 0);
        if (pattern)
            keep_processes(run, pattern, folder);
        run->failed |= run->problem != NULL;
        if (run->profiles->len && !folder_add_run(folder, run->profiles, run->failed, error))
            break;
        if (run->problem)
            g_propagate_error(error, g_steal_pointer(&run->problem));
        if (run->profiles->len)
            g_ptr_array_add(runs, g_steal_pointer(&run));
    }
    return status;
}

static bool publish(const Args *args, Folder *folder, Labels *labels, const GPtrArray *runs,
                    GError **error)
{
    g_autofree char *title = g_strjoinv(" ", (char **)args_rest(args));
    if (!folder_finish(folder, title, error))
        return false;
    if (!labels || upload(args, labels, runs, error))
        return true;
    g_prefix_error(error, "the upload failed: ");
    error_hint(error, "the profiles are kept in %s", args_text(args, "out-dir"));
    return false;
}

/* All that decides what a run holds. */
static char *recipe_of(const Args *args)
{
    static const char *const FLAGS[] = {"process", "warmup"};
    GString *recipe = g_string_new("ci run");
    for (size_t i = 0; i < G_N_ELEMENTS(FLAGS); i++)
        if (args_given(args, FLAGS[i]))
            g_string_append_printf(recipe, " --%s %s", FLAGS[i], args_text(args, FLAGS[i]));
    g_autofree char *command = g_strjoinv(" ", (char **)args_rest(args));
    g_string_append_printf(recipe, " -- %s", command);
    return g_string_free(recipe, FALSE);
}

static int run(const Args *args, GError **error)
{
    g_autoptr(GRegex) pattern = NULL;
    g_autoptr(Labels) labels = NULL;
    if (!check_usage(args, error) || !process_pattern_from_args(args, &pattern, error) ||
        (args_switch(args, "upload") && !(labels = upload_labels(args, error))))
        return STATUS_USAGE;
    g_autofree char *recipe = recipe_of(args);
    g_autoptr(Folder) folder =
        folder_open(args_text(args, "out-dir"), args_switch(args, "append"), recipe, error);
    if (!folder)
        return STATUS_FAILED;

    g_autoptr(GPtrArray) runs = g_ptr_array_new_with_free_func((GDestroyNotify)run_free);
    g_autoptr(GError) problem = NULL;
    int status = repeat(args, pattern, folder, runs, &problem);
    if (problem && !runs->len && !status) {
        g_propagate_error(error, g_steal_pointer(&problem));
        return STATUS_FAILED;
    }

    /* The command's own failure decides the status, so these errors do not go to the frame. */
    g_autoptr(GError) failure = NULL;
    if (runs->len && !publish(args, folder, problem ? NULL : labels, runs, &failure))
        report_error(failure);
    if (problem)
        report_error(problem);
    if (problem && labels)
        report_note("Nothing was uploaded.");
    if (status)
        report_note("The command ended with status %d.", status);
    return status ? status : status_of(!problem && !failure);
}

static const FlagGroup flags = {
    "Flags",
    (const Flag[]){
        {"out-dir", 0, FLAG_PATH, "DIR", "profiles", "Where the profiles and the report go"},
        {"repeat", 0, FLAG_NUMBER, "N", "1", "How often to run it; a comparison wants 5"},
        {"append", 0, FLAG_SWITCH, NULL, NULL,
         "Add to the runs in DIR, in place of replacing them"},
        {"process", 0, FLAG_TEXT, "REGEX", NULL, "Keep only processes whose name holds a match"},
        {"warmup", 0, FLAG_DURATION, "DURATION", NULL, "Leave out the start of each run"},
        {0},
    },
};

static const FlagGroup sampling_flags = {
    "Sampling",
    (const Flag[]){
        {"frequency", 0, FLAG_NUMBER, "HZ", "999", "Samples a second on each CPU"},
        {"wall", 0, FLAG_SWITCH, NULL, NULL, "Measure wall time as well"},
        {0},
    },
};

static const FlagGroup upload_flags = {
    "Uploading",
    (const Flag[]){
        {"upload", 0, FLAG_SWITCH, NULL, NULL, "Also store the runs in the collector"},
        {"service", 0, FLAG_TEXT, "NAME", NULL, "Their service, if not the project's name and -ci"},
        {LABEL_BRANCH, 0, FLAG_TEXT, "NAME", NULL, "Their branch, if not the CI system's or git's"},
        {LABEL_COMMIT, 0, FLAG_TEXT, "ID", NULL, "Their commit, likewise"},
        {"label", 0, FLAG_TEXT, "NAME=VALUE", NULL, "A further label; may repeat"},
        {"namespace", 'n', FLAG_TEXT, "NAME", NULL, "Their namespace, if not the context's"},
        {0},
    },
};

const Command ci_run_command = {
    .name = "ci run",
    .summary = "Profile a test suite or a benchmark, for ci compare",
    .usage = "-- COMMAND",
    .description =
        "Samples the command and all its descendants, and takes what Pyroscope's SDKs in it push.\n"
        "It runs as you. Its output, signals and exit status pass through; a run that fails is\n"
        "kept, and is the last. A workload can end its own warm-up by touching "
        "$" START_FILE_VARIABLE ".",
    .examples = "# Five runs of the tests, without the compiler\n"
                "$ ci run --repeat 5 --process '\\.test$' --out-dir new -- go test -count=1 ./...\n"
                "# Keep a benchmark's runs in the collector, by branch and commit\n"
                "$ ci run --repeat 5 --warmup 10s --upload -- java -jar benchmarks.jar\n",
    .groups = {&flags, &sampling_flags, &unwinding_flags, &upload_flags, REMOTE_FLAGS},
    .max_operands = ANY_OPERANDS,
    .runs_program = true,
    .run = run,
};
