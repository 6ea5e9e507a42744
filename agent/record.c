#include "agent/record.h"

#include <glib-unix.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/sampler/sample_types.h"
#include "agent/status.h"
#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/formats/native.h"

#define LAST_NAMES_TIMEOUT (30 * NS_PER_SECOND)
#define LAST_ACK_TIMEOUT (8 * NS_PER_SECOND)
#define MAX_KEPT_BYTES ((size_t)512 << 20)

typedef struct {
    Sampler *sampler;
    Ticker *ticker;
    Uploader *uploader; /* or NULL */
    StatusMeter meter;
    Labels *labels;
    unsigned types; /* a bit for each SampleType */
    int pid_fd;
    bool stopping;

    int64_t counts_from;    /* earlier samples are warm-up */
    const char *start_file; /* or NULL */

    bool keep;
    GPtrArray *kept; /* of Profile, in the order of a tick's */
    size_t compacted_count;
    json_t *warnings;
} Recording;

static void recording_clear(Recording *recording)
{
    g_clear_pointer(&recording->ticker, ticker_free);
    g_clear_pointer(&recording->sampler, sampler_free);
    g_clear_pointer(&recording->uploader, uploader_free);
    g_clear_pointer(&recording->labels, labels_free);
    g_clear_pointer(&recording->kept, g_ptr_array_unref);
    json_decref(recording->warnings);
    if (recording->pid_fd >= 0)
        close(recording->pid_fd);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Recording, recording_clear)

/* A later touch of the start file makes warm-up of all that was kept. */
static void follow_start_file(Recording *recording)
{
    int64_t touched = recording->start_file ? file_modified_at(recording->start_file) : 0;
    if (touched <= recording->counts_from)
        return;
    recording->counts_from = touched;
    recording->compacted_count = 0;
    g_clear_pointer(&recording->kept, g_ptr_array_unref);
}

static GPtrArray *profiles_of(const Recording *recording, const Tick *tick)
{
    GPtrArray *profiles = profile_array_new();
    for (SampleType type = 0; type < sample_type_count(); type++) {
        if (!(recording->types & 1U << type))
            continue;
        Profile *profile = profile_new(sample_type_profile(type), tick->table);
        labels_merge(profile->labels, recording->labels);
        profile->to = time_now();
        profile->from = CLAMP(recording->counts_from, profile->to - tick->elapsed, profile->to);
        profile->pod_time = profile->to - profile->from;
        for (guint i = 0; i < tick->samples->len; i++) {
            const TargetSample *sample = &g_array_index(tick->samples, TargetSample, i);
            if (sample_type_includes(type, sample->type) && sample->time >= recording->counts_from)
                profile_add(profile, sample->stack, sample->labels, sample->weight);
        }
        g_ptr_array_add(profiles, profile);
    }
    return profiles;
}

static void keep_profiles(Recording *recording, const Tick *tick, GPtrArray *profiles)
{
    if (!recording->kept) {
        recording->kept = g_ptr_array_ref(profiles);
        return;
    }
    size_t count = 0;
    for (guint i = 0; i < profiles->len; i++) {
        Profile *kept = recording->kept->pdata[i];
        profile_merge(kept, profiles->pdata[i]);
        count += kept->samples->len;
    }
    if (count > 2 * recording->compacted_count) {
        recording->compacted_count = 0;
        for (guint i = 0; i < profiles->len; i++) {
            Profile *kept = recording->kept->pdata[i];
            profile_compact(kept);
            recording->compacted_count += kept->samples->len;
        }
    }
    if (!recording->stopping &&
        stack_table_bytes(tick->table) + count * sizeof(Sample) > MAX_KEPT_BYTES) {
        json_array_append_new(recording->warnings,
                              json_sprintf("sampling stopped early, at the limit of %zu MiB of "
                                           "distinct stacks",
                                           MAX_KEPT_BYTES >> 20));
        recording->stopping = true;
    }
}

static json_t *current_status(Recording *recording)
{
    json_t *status = status_new(labels_get(recording->labels, "node"), NULL);
    status_add_figures(status, &recording->meter, recording->sampler, recording->ticker,
                       recording->uploader);
    return status;
}

static void send_status(Recording *recording)
{
    g_autoptr(json_t) status = current_status(recording);
    uploader_set_status(recording->uploader, status);
}

static void on_tick(const Tick *tick, void *data)
{
    Recording *recording = data;
    follow_start_file(recording);
    g_autoptr(GPtrArray) profiles = profiles_of(recording, tick);
    if (recording->uploader) {
        uploader_add(recording->uploader, tick->second, profiles, tick->samples_dropped);
        if (status_is_due(&recording->meter))
            send_status(recording);
    }
    if (recording->keep && time_now() >= recording->counts_from)
        keep_profiles(recording, tick, profiles);
}

static bool read_request(Recording *recording, const json_t *request, GError **error)
{
    const char *version = json_string_at(request, "version");
    if (g_strcmp0(version, KILN_VERSION) != 0)
        return fail_with(
            error, KILN_ERROR_FAILED,
            "kiln-agent is version %s and the plugin %s; install both from one release",
            KILN_VERSION, version ? version : "unknown");

    size_t index;
    json_t *name;
    json_array_foreach (json_at(request, "types"), index, name) {
        SampleType type = SAMPLE_CPU;
        if (!sample_type_parse(json_is_string(name) ? json_string_value(name) : "", &type, error))
            return false;
        recording->types |= 1U << type;
    }
    recording->keep = json_is_true(json_at(request, "keep"));
    recording->start_file = json_string_at(request, "start_file");
    recording->labels = labels_from_json(json_at(request, "labels"));
    if (!*labels_get(recording->labels, "node"))
        labels_set(recording->labels, "node", g_get_host_name());
    return labels_validate(recording->labels, error);
}

static bool connect_to_collector(Recording *recording, const json_t *request, GError **error)
{
    UploaderOptions options = {
        .url = json_string_at(request, "collector"),
        .node = labels_get(recording->labels, "node"),
        .token = json_string_at(request, "token"),
        .token_file = json_string_at(request, "token_file"),
        .ca_file = json_string_at(request, "ca_file"),
        .must_connect = true,
    };
    if (!options.url)
        return true;
    recording->uploader = uploader_new(&options, error);
    if (!recording->uploader)
        return false;

    /* To the plugin DENIED means that the agent needs sudo, which would not help here. */
    g_autoptr(GError) cause = NULL;
    return uploader_wait_for_welcome(recording->uploader, &cause) ||
           fail_with(error, KILN_ERROR_FAILED, "%s", cause->message);
}

static bool open_process(Recording *recording, pid_t pid, GError **error)
{
    recording->pid_fd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (recording->pid_fd >= 0)
        return true;
    if (errno == ESRCH || errno == EINVAL || errno == ENOENT)
        return fail_with(error, KILN_ERROR_NOT_FOUND,
                         "there is no process %d; give a process's id, not a thread's", pid);
    return fail_with(error, KILN_ERROR_FAILED, "cannot watch process %d: %s", pid,
                     g_strerror(errno));
}

static bool start(Recording *recording, const AgentOptions *options, const json_t *request,
                  GError **error)
{
    pid_t pid = json_integer_value(json_at(request, "pid"));
    json_int_t frequency = json_integer_value(json_at(request, "frequency"));
    if (!agent_options_check_rate("--frequency", frequency, error) ||
        !read_request(recording, request, error) || !open_process(recording, pid, error) ||
        !connect_to_collector(recording, request, error))
        return false;

    SamplerOptions sampling = agent_options_for_sampler(options, frequency);
    recording->sampler = sampler_new(&sampling, error);
    if (recording->sampler) /* or a brief command would be over before its runtime's are loaded */
        json_decref(sampler_load_runtimes(recording->sampler));
    TargetId target =
        recording->sampler ? sampler_add_process(recording->sampler, pid, frequency, error) : 0;
    bool waits = recording->types & ~(1U << SAMPLE_CPU);
    if (!target || !sampler_set_waits(recording->sampler, target, waits, error))
        return false;

    recording->ticker =
        ticker_new(recording->sampler, &(TickerOptions){on_tick, recording, recording->keep});
    recording->meter = status_meter_start();
    if (recording->uploader)
        send_status(recording);
    int64_t warmup = json_integer_value(json_at(request, "warmup"));
    if (warmup > 0)
        recording->counts_from = time_now() + MIN(warmup, INT64_MAX / 2);
    return true;
}

static gboolean stop(void *recording)
{
    ((Recording *)recording)->stopping = true;
    return G_SOURCE_CONTINUE;
}

static gboolean stop_when_readable(int fd, GIOCondition condition, void *recording)
{
    return stop(recording);
}

static void run_until_stopped(Recording *recording, int64_t duration)
{
    g_unix_fd_add(STDIN_FILENO, G_IO_IN | G_IO_HUP, stop_when_readable, recording);
    g_unix_fd_add(recording->pid_fd, G_IO_IN, stop_when_readable, recording);
    g_unix_signal_add(SIGTERM, stop, recording);
    if (duration > 0)
        g_timeout_add(MIN(duration / NS_PER_MS, G_MAXUINT), stop, recording);
    while (!recording->stopping)
        g_main_context_iteration(NULL, true);
    ticker_finish(recording->ticker, LAST_NAMES_TIMEOUT);
}

static json_t *encode_kept(const Recording *recording)
{
    json_t *encoded = json_array();
    for (guint i = 0; recording->kept && i < recording->kept->len; i++) {
        Profile *profile = recording->kept->pdata[i];
        profile_compact(profile);
        g_autoptr(GBytes) bytes = native_encode(profile);
        g_autofree char *text =
            g_base64_encode(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
        json_array_append_new(encoded, json_string_nocheck(text));
    }
    return encoded;
}

static json_t *finish(Recording *recording)
{
    g_autoptr(GError) upload_error = NULL;
    if (recording->uploader) {
        send_status(recording);
        uploader_end(recording->uploader);
        uploader_finish(recording->uploader, LAST_ACK_TIMEOUT, &upload_error);
    }
    json_t *status = current_status(recording);
    json_array_extend(recording->warnings, json_at(status, "warnings"));
    g_autoptr(json_t) problems = sampler_runtime_problems(recording->sampler, 0);
    json_array_extend(recording->warnings, problems);
    /* clang-format off */
    return json_pack("{ss so sO so? so}",
                     "event", "done",
                     "profiles", encode_kept(recording),
                     "warnings", recording->warnings,
                     "upload_error", upload_error ? json_text(upload_error->message) : NULL,
                     "status", status);
    /* clang-format on */
}

/* Takes the message. */
static void reply(json_t *message)
{
    json_dumpf(message, stdout, JSON_COMPACT);
    putchar('\n');
    fflush(stdout);
    json_decref(message);
}

bool record_serve(const AgentOptions *options)
{
    g_autoptr(json_t) request = json_loadfd(STDIN_FILENO, JSON_DISABLE_EOF_CHECK, NULL);

    /* Ctrl-C is for the command: sampling goes on while it shuts down. */
    setpgid(0, 0);
    const int ignored[] = {SIGINT, SIGQUIT, SIGHUP, SIGTTOU};
    for (size_t i = 0; i < G_N_ELEMENTS(ignored); i++)
        signal(ignored[i], SIG_IGN);

    g_auto(Recording) recording = {.pid_fd = -1, .warnings = json_array()};
    g_autoptr(GError) error = NULL;
    if (!start(&recording, options, request, &error)) {
        reply(json_pack("{ss so si}", "event", "error", "message", json_text(error->message),
                        "code", error->code));
        return false;
    }
    reply(json_pack("{ss}", "event", "started"));
    run_until_stopped(&recording, json_integer_value(json_at(request, "duration")));
    reply(finish(&recording));
    return true;
}
