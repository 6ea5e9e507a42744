#include "cli/recording/recorder.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/frame/report.h"
#include "lib/base/error.h"
#include "lib/formats/native.h"

#define AGENT_NAME "kiln-agent"

struct Recorder {
    GPid agent;
    int requests;
    FILE *replies;
};

const FlagGroup unwinding_flags = {
    "Sampling",
    (const Flag[]){
        {"frame-pointers", 0, FLAG_SWITCH, NULL, NULL, "Unwind by frame pointers only"},
        {"allow-freezing-kernel", 0, FLAG_SWITCH, NULL, NULL,
         "Read user stacks even on a kernel that this can freeze"},
        {"debuginfod-urls", 0, FLAG_TEXT, "URLS", NULL, "Fetch debug files from these servers"},
        {0},
    },
};

void recorder_options_set_unwinding(RecorderOptions *options, const Args *args)
{
    options->frame_pointers_only = args_switch(args, "frame-pointers");
    options->allow_freezing_kernel = args_switch(args, "allow-freezing-kernel");
    options->debuginfod_urls = args_text(args, "debuginfod-urls");
}

static char *find_agent(GError **error)
{
    g_autofree char *plugin = g_file_read_link("/proc/self/exe", NULL);
    if (plugin) {
        g_autofree char *directory = g_path_get_dirname(plugin);
        g_autofree char *beside = g_build_filename(directory, AGENT_NAME, NULL);
        if (g_file_test(beside, G_FILE_TEST_IS_EXECUTABLE))
            return g_steal_pointer(&beside);
    }
    char *on_path = g_find_program_in_path(AGENT_NAME);
    if (!on_path)
        fail_with(error, KILN_ERROR_NOT_FOUND,
                  "recording needs " AGENT_NAME " beside the plugin or on PATH; it runs on Linux, "
                  "and `make install` installs both");
    return on_path;
}

static GStrv command_line(const char *sudo, const char *agent, const RecorderOptions *options)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    if (sudo)
        g_strv_builder_add_many(words, sudo, "--", NULL);
    g_strv_builder_add_many(words, agent, "--record", NULL);
    if (options->frame_pointers_only)
        g_strv_builder_add(words, "--frame-pointers");
    if (options->allow_freezing_kernel)
        g_strv_builder_add(words, "--allow-freezing-kernel");
    if (options->debuginfod_urls)
        g_strv_builder_add_many(words, "--debuginfod-urls", options->debuginfod_urls, NULL);
    return g_strv_builder_end(words);
}

static json_t *text_or_null(const char *text)
{
    return text ? json_text(text) : json_null();
}

/* A token travels here, not on the command line, which other users can read. */
static json_t *request_for(const RecorderOptions *options)
{
    json_t *types = json_array();
    for (const char *const *type = options->types; *type; type++)
        json_array_append_new(types, json_text(*type));
    /* clang-format off */
    return json_pack("{ss si si so sI sI so so sb so so so so}",
                     "version", KILN_VERSION,
                     "pid", (int)options->pid,
                     "frequency", (int)options->frequency,
                     "types", types,
                     "duration", (json_int_t)options->duration,
                     "warmup", (json_int_t)options->warmup,
                     "start_file", text_or_null(options->start_file),
                     "labels", options->labels ? labels_to_json(options->labels) : json_object(),
                     "keep", options->keep,
                     "collector", text_or_null(options->collector),
                     "token", text_or_null(options->token),
                     "token_file", text_or_null(options->token_file),
                     "ca_file", text_or_null(options->ca_file));
    /* clang-format on */
}

/* Returns the agent's wait status. */
static int reap(Recorder *recorder)
{
    if (recorder->requests >= 0)
        close(recorder->requests);
    recorder->requests = -1;
    g_clear_pointer(&recorder->replies, fclose);
    int status = 0;
    while (recorder->agent && waitpid(recorder->agent, &status, 0) < 0 && errno == EINTR)
        ;
    recorder->agent = 0;
    return status;
}

void recorder_free(Recorder *recorder)
{
    if (!recorder)
        return;
    reap(recorder);
    g_free(recorder);
}

/* An agent that ends without an answer gives KILN_ERROR_CANCELLED. */
static json_t *read_reply(Recorder *recorder, GError **error)
{
    g_autoptr(json_t) reply = json_loadf(recorder->replies, JSON_DISABLE_EOF_CHECK, NULL);
    if (!reply) {
        int status = reap(recorder);
        if (WIFSIGNALED(status))
            fail_with(error, KILN_ERROR_CANCELLED, AGENT_NAME " ended with no answer: %s",
                      g_strsignal(WTERMSIG(status)));
        else
            fail_with(error, KILN_ERROR_CANCELLED, AGENT_NAME " ended with no answer: status %d",
                      WEXITSTATUS(status));
        return NULL;
    }
    const char *message = json_string_at(reply, "message");
    if (!message)
        return g_steal_pointer(&reply);
    fail_with(error, json_integer_value(json_at(reply, "code")), "%s", message);
    return NULL;
}

static Recorder *launch(const char *sudo, const char *agent, const RecorderOptions *options,
                        GError **error)
{
    g_autoptr(Recorder) recorder = g_new0(Recorder, 1);
    recorder->requests = -1;
    g_auto(GStrv) words = command_line(sudo, agent, options);
    g_autoptr(GError) cause = NULL;
    int replies = -1;
    if (!g_spawn_async_with_pipes(NULL, words, NULL,
                                  G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_CLOEXEC_PIPES, NULL, NULL,
                                  &recorder->agent, &recorder->requests, &replies, NULL, &cause)) {
        fail_with(error, KILN_ERROR_FAILED, "%s", cause->message);
        return NULL;
    }
    recorder->replies = fdopen(replies, "r");

    /* If the write fails the agent has ended, and reading its reply says how. */
    signal(SIGPIPE, SIG_IGN);
    g_autoptr(json_t) request = request_for(options);
    json_dumpfd(request, recorder->requests, JSON_COMPACT);
    g_autoptr(json_t) started = read_reply(recorder, error);
    return started ? g_steal_pointer(&recorder) : NULL;
}

Recorder *recorder_start(const RecorderOptions *options, GError **error)
{
    g_autofree char *agent = find_agent(error);
    if (!agent)
        return NULL;
    g_autoptr(GError) refusal = NULL;
    Recorder *recorder = launch(NULL, agent, options, &refusal);
    if (recorder)
        return recorder;

    g_autofree char *sudo = g_find_program_in_path("sudo");
    if (refusal->code != KILN_ERROR_DENIED || geteuid() == 0 || !sudo) {
        g_propagate_error(error, g_steal_pointer(&refusal));
        return NULL;
    }
    report_note("Sampling needs privileges: starting " AGENT_NAME " with sudo.");
    g_autoptr(GError) cause = NULL;
    recorder = launch(sudo, agent, options, &cause);
    if (recorder)
        return recorder;
    if (cause->code == KILN_ERROR_CANCELLED)
        fail_with(error, KILN_ERROR_DENIED, "sudo did not start the agent, and without it: %s",
                  refusal->message);
    else
        g_propagate_error(error, g_steal_pointer(&cause));
    return NULL;
}

void recorder_wait(Recorder *recorder, const Cancel *cancel)
{
    /* The line break after "started" is in the stream's buffer, so it does not wake this. */
    struct pollfd events[] = {{fileno(recorder->replies), POLLIN}, {cancel_fd(cancel), POLLIN}};
    while (poll(events, G_N_ELEMENTS(events), -1) < 0 && errno == EINTR)
        ;
}

void recorded_free(Recorded *recorded)
{
    if (!recorded)
        return;
    g_ptr_array_unref(recorded->profiles);
    g_ptr_array_unref(recorded->warnings);
    g_clear_error(&recorded->upload_error);
    g_free(recorded);
}

static void read_warnings(Recorded *recorded, const json_t *reply)
{
    size_t index;
    json_t *warning;
    json_array_foreach (json_at(reply, "warnings"), index, warning)
        g_ptr_array_add(recorded->warnings, g_strdup(json_string_value(warning)));

    json_int_t samples = json_integer_value(json_at(reply, "status.samples_dropped"));
    if (samples > 0)
        g_ptr_array_add(
            recorded->warnings,
            g_strdup_printf("%lld samples were dropped; try a lower --frequency", samples));
    json_int_t windows = json_integer_value(json_at(reply, "status.upload.windows_dropped"));
    const char *upload_error = json_string_at(reply, "upload_error");
    if (upload_error)
        fail_with(&recorded->upload_error, KILN_ERROR_UNAVAILABLE, "%s", upload_error);
    else if (windows > 0)
        fail_with(&recorded->upload_error, KILN_ERROR_FAILED,
                  "%lld s of profiles were not stored; the warnings above have the cause",
                  windows * WINDOW_SECONDS);
}

Recorded *recorder_finish(Recorder *recorder, GError **error)
{
    close(recorder->requests);
    recorder->requests = -1;
    g_autoptr(json_t) reply = read_reply(recorder, error);
    if (!reply)
        return NULL;

    g_autoptr(Recorded) recorded = g_new0(Recorded, 1);
    recorded->profiles = profile_array_new();
    recorded->warnings = g_ptr_array_new_with_free_func(g_free);
    recorded->samples = json_integer_value(json_at(reply, "status.samples"));
    read_warnings(recorded, reply);

    size_t index;
    json_t *encoded;
    json_array_foreach (json_at(reply, "profiles"), index, encoded) {
        size_t size = 0;
        void *data = g_base64_decode(json_string_value(encoded), &size);
        g_autoptr(GBytes) bytes = g_bytes_new_take(data, size);
        Profile *profile = native_decode(bytes, error);
        if (!profile)
            return NULL;
        g_ptr_array_add(recorded->profiles, profile);
    }
    return g_steal_pointer(&recorded);
}
