#include "cli/commands/commands.h"
#include "cli/commands/save.h"
#include "cli/frame/interrupt.h"
#include "cli/frame/report.h"
#include "cli/recording/child.h"
#include "cli/recording/recorder.h"
#include "cli/remote/flags.h"
#include "cli/remote/token.h"

/* Streaming is for long runs, so it takes the rate that a cluster's pods get. */
#define FILE_FREQUENCY 999
#define STREAM_FREQUENCY 49

static bool check_usage(const Args *args, GError **error)
{
    bool has_command = args_rest(args) && args_rest(args)[0];
    if (args_count(args) > 0)
        return fail_with(error, KILN_ERROR_USAGE, "put -- before the command: record ... -- %s",
                         args_operand(args, 0));
    if (has_command == args_given(args, "pid"))
        return fail_with(error, KILN_ERROR_USAGE,
                         "say what to profile with either -- COMMAND or --pid PID");
    if (args_given(args, "duration") && args_duration(args, "duration") <= 0)
        return fail_with(error, KILN_ERROR_USAGE, "--duration must be above 0");
    if (args_given(args, "out"))
        return save_check(args, NULL, error);
    return args_given(args, "collector") ||
           fail_with(error, KILN_ERROR_USAGE,
                     "say where the profile goes, with --out FILE or --collector URL");
}

static Labels *read_labels(const Args *args, GError **error)
{
    g_autoptr(Labels) labels = labels_new();
    for (const char *const *pair = args_list(args, "label"); *pair; pair++)
        if (!labels_set_pair(labels, *pair, error))
            return NULL;
    if (args_given(args, "collector") && !*labels_get(labels, "service")) {
        fail_with(error, KILN_ERROR_USAGE, "--collector needs --label service=NAME");
        return NULL;
    }
    return g_steal_pointer(&labels);
}

static Recorder *start_recorder(const Args *args, const Labels *labels, pid_t pid, GError **error)
{
    const char *collector = args_text(args, "collector");
    if (args_given(args, "service-account")) {
        fail_with(error, KILN_ERROR_USAGE,
                  "record streams as an agent: pass an agent's token with --token-file, or write "
                  "a file with --out and upload that");
        return NULL;
    }
    g_autofree char *token = NULL;
    if (collector && !token_from_user(args, &token, error))
        return NULL;

    /* The agent reads a token file again when it reconnects; a pipe can be read only once. */
    const char *token_file = args_text(args, "token-file");
    if (token_file &&
        (!g_file_test(token_file, G_FILE_TEST_IS_REGULAR) || g_str_has_prefix(token_file, "/dev/")))
        token_file = NULL;

    bool keep = args_given(args, "out");
    unsigned usual_frequency = keep ? FILE_FREQUENCY : STREAM_FREQUENCY;
    RecorderOptions options = {
        .pid = pid,
        .frequency = args_given(args, "frequency") ? (unsigned)args_number(args, "frequency")
                                                   : usual_frequency,
        .types = (const char *[]){args_text(args, "type"), NULL},
        .duration = args_duration(args, "duration"),
        .labels = labels,
        .keep = keep,
        .collector = collector,
        .token = token_file ? NULL : token,
        .token_file = token_file,
        .ca_file = args_text(args, "ca-file"),
    };
    recorder_options_set_unwinding(&options, args);
    return recorder_start(&options, error);
}

static bool finish(const Args *args, Recorder *recorder, const char *title, GError **error)
{
    g_autoptr(Recorded) recorded = recorder_finish(recorder, error);
    if (!recorded)
        return false;
    for (guint i = 0; i < recorded->warnings->len; i++)
        report_warning("%s", (char *)recorded->warnings->pdata[i]);
    if (recorded->samples == 0)
        report_warning("no samples: it was idle, or too brief for this --frequency");

    if (recorded->profiles->len > 0 && !save_profile(args, NULL, recorded->profiles->pdata[0],
                                                     &(OutputOptions){.title = title}, error))
        return false;
    if (recorded->upload_error) {
        g_propagate_error(error, g_steal_pointer(&recorded->upload_error));
        return false;
    }
    if (args_given(args, "collector"))
        report_note("The collector has stored %" G_GUINT64_FORMAT " samples.", recorded->samples);
    return true;
}

static int record_process(const Args *args, const Labels *labels, GError **error)
{
    pid_t pid = args_number(args, "pid");
    g_autoptr(Recorder) recorder = start_recorder(args, labels, pid, error);
    if (!recorder)
        return STATUS_FAILED;

    const Cancel *interrupted = interrupt_catch();
    if (args_given(args, "duration"))
        report_note("Recording process %d for %s.", pid, args_text(args, "duration"));
    else
        report_note("Recording process %d until it ends; Ctrl-C stops.", pid);
    recorder_wait(recorder, interrupted);

    g_autofree char *title = g_strdup_printf("process %d", pid);
    return status_of(finish(args, recorder, title, error));
}

static int record_child(const Args *args, const Labels *labels, GError **error)
{
    g_auto(Inheritance) inheritance = inheritance_capture();
    g_autoptr(Child) child = child_prepare(args_rest(args), &inheritance, error);
    if (!child)
        return STATUS_FAILED;
    g_autoptr(Recorder) recorder = start_recorder(args, labels, child_pid(child), error);
    if (!recorder)
        return STATUS_FAILED;

    /* A signal that comes just after the command has ended must not cost the profile. */
    interrupt_catch();
    int status = STATUS_FAILED;
    if (!child_run(child, &status, error))
        return STATUS_FAILED;

    g_autofree char *title = g_strjoinv(" ", (char **)args_rest(args));
    return finish(args, recorder, title, error) ? status : STATUS_FAILED;
}

static int run(const Args *args, GError **error)
{
    g_autoptr(Labels) labels = check_usage(args, error) ? read_labels(args, error) : NULL;
    if (!labels)
        return STATUS_USAGE;
    return args_given(args, "pid") ? record_process(args, labels, error)
                                   : record_child(args, labels, error);
}

static const FlagGroup flags = {
    "Sampling",
    (const Flag[]){
        {"pid", 'p', FLAG_NUMBER, "PID", NULL, "Profile this process and its descendants"},
        {"duration", 0, FLAG_DURATION, "DURATION", NULL, "Stop sampling after this long"},
        {"frequency", 0, FLAG_NUMBER, "HZ", NULL,
         "Samples a second on each CPU (default 999 with --out, else 49)"},
        {"type", 0, FLAG_TEXT, "TYPE", "cpu", "What to measure, such as cpu, wall or offcpu"},
        {"label", 0, FLAG_TEXT, "NAME=VALUE", NULL, "Label the profile; may repeat"},
        {0},
    },
};

const Command record_command = {
    .name = "record",
    .summary = "Profile a command or a process on this machine",
    .usage = "(--out FILE | --collector URL) (-- COMMAND | --pid PID)",
    .description =
        "Samples the process and all its descendants, with no cluster. It starts kiln-agent, "
        "through sudo if it has to; the command still runs as you. The command's output, signals "
        "and exit status pass through, and the profile is kept even if it fails.",
    .examples = "# Profile a build, and draw a flame graph\n"
                "$ record --out build.svg -- make\n"
                "# Profile a running process for 10 seconds\n"
                "$ record --pid 4242 --duration 10s --out server.pb.gz\n"
                "# Stream a process to a collector until Ctrl-C\n"
                "$ record --pid 4242 --collector http://127.0.0.1:7070 --label service=db\n",
    .groups = {&flags, &unwinding_flags, &save_flags, &collector_flags},
    .max_operands = ANY_OPERANDS,
    .runs_program = true,
    .run = run,
};
