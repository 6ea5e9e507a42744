#include "cli/ci/runner.h"

#include <string.h>
#include <unistd.h>

#include "cli/ci/node_logs.h"
#include "cli/ci/receiver.h"
#include "cli/ci/runs.h"
#include "cli/frame/interrupt.h"
#include "cli/frame/report.h"
#include "cli/recording/child.h"
#include "cli/recording/recorder.h"
#include "lib/base/error.h"
#include "lib/base/file.h"

#define NODE_FLAGS "--perf-basic-prof --interpreted-frames-native-stack"

/* Starting any program, or only waiting, can give a few samples. */
#define MIN_SAMPLES 10

struct Runner {
    const Args *args;
    Inheritance inheritance;
    Receiver *receiver;
    char *folder, *start_file;
    GHashTable *warned;
    bool has_sampled, interrupted;
    char *why_not_sampling; /* or NULL */
};

void run_free(Run *run)
{
    g_ptr_array_unref(run->profiles);
    g_clear_error(&run->problem);
    g_free(run);
}

static void set_variable(Runner *runner, const char *name, const char *value)
{
    runner->inheritance.environment =
        g_environ_setenv(runner->inheritance.environment, name, value, TRUE);
}

static void set_environment(Runner *runner)
{
    /* The first overrides the address that a program gives its SDK. */
    set_variable(runner, "PYROSCOPE_ADHOC_SERVER_ADDRESS", receiver_url(runner->receiver));
    set_variable(runner, "PYROSCOPE_SERVER_ADDRESS", receiver_url(runner->receiver));
    set_variable(runner, START_FILE_VARIABLE, runner->start_file);
    g_autofree char *node_options = g_strjoin(" ", NODE_FLAGS, g_getenv("NODE_OPTIONS"), NULL);
    set_variable(runner, "NODE_OPTIONS", node_options);
}

Runner *runner_new(const Args *args, GError **error)
{
    g_autoptr(Runner) runner = g_new0(Runner, 1);
    runner->args = args;
    runner->inheritance = inheritance_capture();
    runner->warned = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    interrupt_catch();
    runner->folder = g_dir_make_tmp("kiln-ci-XXXXXX", error);
    runner->receiver = runner->folder ? receiver_start(error) : NULL;
    if (!runner->receiver)
        return NULL;
    runner->start_file = g_build_filename(runner->folder, "start", NULL);
    set_environment(runner);
    return g_steal_pointer(&runner);
}

void runner_free(Runner *runner)
{
    if (runner->folder)
        rmdir(runner->folder);
    g_clear_pointer(&runner->receiver, receiver_free);
    inheritance_clear(&runner->inheritance);
    g_hash_table_unref(runner->warned);
    g_free(runner->why_not_sampling);
    g_free(runner->start_file);
    g_free(runner->folder);
    g_free(runner);
}

bool runner_interrupted(const Runner *runner)
{
    return runner->interrupted || cancel_is_triggered(interrupt_catch());
}

static void warn_once(Runner *runner, const GPtrArray *warnings)
{
    for (unsigned i = 0; i < warnings->len; i++)
        if (g_hash_table_add(runner->warned, g_strdup(warnings->pdata[i])))
            report_warning("%s", (const char *)warnings->pdata[i]);
}

/* A machine that cannot sample is no error: `*recorder` then stays NULL. */
static bool start_sampling(Runner *runner, pid_t pid, Recorder **recorder, GError **error)
{
    if (runner->why_not_sampling)
        return true;
    const Args *args = runner->args;
    RecorderOptions options = {
        .pid = pid,
        .frequency = args_number(args, "frequency"),
        .types = (const char *[]){PROFILE_TYPE_CPU.name, args_switch(args, "wall") ? "wall" : NULL,
                                  NULL},
        .warmup = args_duration(args, "warmup"),
        .start_file = runner->start_file,
        .keep = true,
    };
    recorder_options_set_unwinding(&options, args);
    g_autoptr(GError) cause = NULL;
    *recorder = recorder_start(&options, &cause);
    if (*recorder) {
        runner->has_sampled = true;
        return true;
    }
    if (runner->has_sampled || cause->code == KILN_ERROR_USAGE || runner_interrupted(runner)) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return false;
    }
    runner->why_not_sampling = g_strdup(cause->message);
    report_warning("cannot sample here: %s", cause->message);
    report_warning("no CPU or wall time is collected, except what a Pyroscope SDK in the command "
                   "pushes; programs without one are left out");
    return true;
}

/* Returns how many samples the agent took, warm-up included. */
static uint64_t add_sampled(Runner *runner, Recorder *recorder, Run *run)
{
    g_autoptr(Recorded) recorded = recorder_finish(recorder, &run->problem);
    if (!recorded)
        return 0;
    warn_once(runner, recorded->warnings);
    while (recorded->profiles->len) {
        g_autoptr(Profile) profile = g_ptr_array_steal_index(recorded->profiles, 0);
        if (profile->samples->len)
            g_ptr_array_add(run->profiles, g_steal_pointer(&profile));
    }
    return recorded->samples;
}

/* A type that the agent gave is not taken from an SDK as well. Returns how many profiles came. */
static unsigned add_pushed(Runner *runner, int64_t start, Run *run)
{
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) pushes = receiver_take(runner->receiver, warnings);
    g_autoptr(GPtrArray) merged = pushes_merge(pushes, start);
    while (merged->len) {
        g_autoptr(Profile) profile = g_ptr_array_steal_index(merged, 0);
        if (!profile->samples->len || profiles_find(run->profiles, profile->type.name))
            continue;
        if (profile->from < start && profile->type.kind == TYPE_SUM)
            g_ptr_array_add(warnings, g_strdup("a push that spans the end of the warm-up counts "
                                               "whole; flush the SDK before that"));
        g_ptr_array_add(run->profiles, g_steal_pointer(&profile));
    }
    warn_once(runner, warnings);
    return pushes->len;
}

static bool is_empty(const Runner *runner, const Run *run)
{
    const Profile *cpu = profiles_find(run->profiles, PROFILE_TYPE_CPU.name);
    if (!cpu || run->profiles->len > 1 || runner->why_not_sampling)
        return run->profiles->len == 0;
    return profile_total(cpu) <
           MIN_SAMPLES * (NS_PER_SECOND / args_number(runner->args, "frequency"));
}

static void explain_empty(const Runner *runner, bool only_warmup, GError **error)
{
    if (only_warmup) {
        fail_with(error, KILN_ERROR_FAILED, "the profile is empty: all of it was warm-up");
        error_hint(error, "shorten --warmup, or touch $" START_FILE_VARIABLE " earlier");
    } else if (runner->why_not_sampling) {
        fail_with(error, KILN_ERROR_FAILED,
                  "the profile is empty: no SDK pushed a sample, and Kiln cannot sample here: %s",
                  runner->why_not_sampling);
        error_hint(error, "an SDK must push to $PYROSCOPE_SERVER_ADDRESS, and be stopped or "
                          "flushed before the end");
    } else {
        fail_with(error, KILN_ERROR_FAILED,
                  "the profile is empty: the command used too little CPU time for %d samples",
                  MIN_SAMPLES);
        error_hint(error, "work that it hands to a daemon, such as Docker's or Gradle's, is not "
                          "profiled");
    }
}

Run *runner_run(Runner *runner, GError **error)
{
    g_autoptr(Child) child = child_prepare(args_rest(runner->args), &runner->inheritance, error);
    g_autoptr(Recorder) recorder = NULL;
    if (!child || !start_sampling(runner, child_pid(child), &recorder, error))
        return NULL;
    if (runner_interrupted(runner)) {
        fail_with(error, KILN_ERROR_CANCELLED, "interrupted");
        return NULL;
    }

    g_autoptr(Run) run = g_new0(Run, 1);
    run->profiles = profile_array_new();
    g_autoptr(GHashTable) node_logs = node_logs_list();
    int64_t warmup = MIN(args_duration(runner->args, "warmup"), INT64_MAX / 2);
    int64_t start = warmup ? time_now() + warmup : 0;
    if (!child_run(child, &run->status, error))
        return NULL;
    runner->interrupted = child_was_interrupted(child);
    /* A signal may be how a single run is meant to end. */
    run->failed = run->status || (runner->interrupted && args_number(runner->args, "repeat") > 1);

    start = MAX(start, file_modified_at(runner->start_file));
    uint64_t taken = recorder ? add_sampled(runner, recorder, run) : 0;
    bool had_data = add_pushed(runner, start, run) > 0 || taken >= MIN_SAMPLES;
    unlink(runner->start_file);
    node_logs_remove_new(node_logs);
    if (!run->problem && is_empty(runner, run))
        explain_empty(runner, start && had_data, &run->problem);
    return g_steal_pointer(&run);
}
