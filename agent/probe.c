#include "agent/probe.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/kernel/programs.h"
#include "agent/targets/cgroups.h"
#include "lib/base/error.h"
#include "lib/base/time.h"

#define FREQUENCY 199
#define POLL_MS 100

/* Of the subject's CPU time once its tables and names are there, so that a busy node fails no
 * trial. */
#define PATIENCE_SECONDS 10
#define LONGEST_WAIT (120 * NS_PER_SECOND)

typedef enum {
    SEEN_CPU = 1,
    SEEN_WHOLE_STACK = 2,
    SEEN_KERNEL_NAME = 4,
    SEEN_WAIT = 8,
    SEEN_WHOLE_WAIT = 16,
} Seen;

/* Each is NULL if the thing works. */
typedef struct {
    char *cpu, *cgroups, *tables, *kernel_stacks, *wall, *wall_stacks;
    json_t *runtimes; /* from sampler_load_runtimes */
} Findings;

/* Takes turns in user space, in the kernel and asleep, like the programs that it stands for. */
G_GNUC_NORETURN static void be_subject(void)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (char bytes[16384];;) {
        for (volatile int i = 0; i < 1000000; i++)
            continue;
        for (int i = 0; i < 32; i++)
            if (getrandom(bytes, sizeof bytes, GRND_NONBLOCK) < 0)
                break;
        g_usleep(1000);
    }
}

static int64_t cpu_seconds_of(pid_t pid)
{
    clockid_t clock = 0;
    struct timespec used = {0};
    if (clock_getcpuclockid(pid, &clock) == 0)
        clock_gettime(clock, &used);
    return used.tv_sec;
}

static Seen look_at(const StackTable *table, const TargetSample *sample)
{
    Seen seen = 0;
    unsigned user_frames = 0;
    bool truncated = false;
    for (StackId id = sample->stack; id != STACK_ROOT; id = stack_table_stacks(table)[id].caller) {
        Frame frame = stack_table_frames(table)[stack_table_stacks(table)[id].frame];
        const char *name =
            stack_table_string(table, stack_table_functions(table)[frame.function].name);
        truncated = g_str_equal(name, TRUNCATED_FRAME_NAME);
        user_frames += frame.kind != FRAME_KERNEL && !truncated;
        if (frame.kind == FRAME_KERNEL && frame.function)
            seen |= SEEN_KERNEL_NAME;
    }
    bool whole = user_frames > 1 && !truncated;
    if (sample->type == SAMPLE_OFFCPU)
        return SEEN_WAIT | (whole ? SEEN_WHOLE_WAIT : 0);
    return seen | (user_frames ? SEEN_CPU : 0) | (whole ? SEEN_WHOLE_STACK : 0);
}

/* Sets `problem` to the first of the sampler's warnings that starts with `start`. */
static bool take_warning(const Sampler *sampler, const char *start, char **problem)
{
    g_autoptr(json_t) status = sampler_status(sampler);
    size_t index;
    json_t *line;
    json_array_foreach (json_at(status, "warnings"), index, line)
        if (!*problem && g_str_has_prefix(json_string_value(line), start))
            *problem = g_strdup(json_string_value(line));
    return *problem;
}

static bool is_parsing(const Sampler *sampler)
{
    g_autoptr(json_t) status = sampler_status(sampler);
    return json_integer_value(json_at(status, "tables_pending")) ||
           json_integer_value(json_at(status, "waiting"));
}

static Seen watch(Sampler *sampler, pid_t subject, Seen wanted, Findings *findings)
{
    StackTable *table = stack_table_new();
    g_autoptr(GArray) samples = g_array_new(false, false, sizeof(TargetSample));
    int64_t deadline = time_monotonic() + LONGEST_WAIT;
    int64_t last_second = cpu_seconds_of(subject) + PATIENCE_SECONDS;
    Seen seen = 0;
    while (wanted & ~seen && cpu_seconds_of(subject) < last_second && time_monotonic() < deadline) {
        poll(&(struct pollfd){sampler_fd(sampler), POLLIN}, 1, POLL_MS);
        sampler_collect(sampler, time_now(), table, g_array_set_size(samples, 0));
        for (guint i = 0; i < samples->len; i++)
            seen |= look_at(table, &g_array_index(samples, TargetSample, i));
        if (take_warning(sampler, "/proc/kallsyms", &findings->kernel_stacks))
            wanted &= ~SEEN_KERNEL_NAME;
        if (is_parsing(sampler))
            last_second = cpu_seconds_of(subject) + PATIENCE_SECONDS;
    }
    stack_table_unref(table);
    return seen;
}

static void expect(char **problem, bool seen, const char *thing)
{
    if (!*problem && !seen)
        *problem = g_strdup_printf("the programs load, but %s came back: run kiln-agent --probe "
                                   "--verbose on the node, and report this",
                                   thing);
}

static void try_sampling(const AgentOptions *options, pid_t subject, Findings *findings,
                         json_t *warnings)
{
    g_autoptr(GError) error = NULL;
    SamplerOptions sampling = agent_options_for_sampler(options, FREQUENCY);
    sampling.gather_stragglers = false;
    g_autoptr(Sampler) sampler = sampler_new(&sampling, &error);
    TargetId target = sampler ? sampler_add_process(sampler, subject, FREQUENCY, &error) : 0;
    if (!target) {
        findings->cpu = g_strdup(error->message);
        return;
    }
    if (!sampler_set_waits(sampler, target, true, &error))
        findings->wall = g_strdup(error->message);
    findings->runtimes = sampler_load_runtimes(sampler);
    findings->tables = g_strdup(sampler_loss(sampler, NATIVE_WALKER.feature));

    Seen wanted = SEEN_CPU | SEEN_KERNEL_NAME | (findings->tables ? 0 : SEEN_WHOLE_STACK) |
                  (findings->wall ? 0 : SEEN_WAIT);
    if (!findings->tables && !findings->wall && !sampler_loss(sampler, FEATURE_WALL_STACKS))
        wanted |= SEEN_WHOLE_WAIT;
    Seen seen = watch(sampler, subject, wanted, findings);
    expect(&findings->cpu, seen & SEEN_CPU, "no stack");
    expect(&findings->tables, seen & SEEN_WHOLE_STACK, "no whole stack");
    expect(&findings->kernel_stacks, seen & SEEN_KERNEL_NAME, "no named kernel frame");
    expect(&findings->wall, seen & SEEN_WAIT, "no wait");
    findings->wall_stacks = g_strdup(sampler_loss(sampler, FEATURE_WALL_STACKS));
    expect(&findings->wall_stacks, seen & SEEN_WHOLE_WAIT, "no whole stack of a wait");
    g_autoptr(json_t) status = sampler_status(sampler);
    json_array_extend(warnings, json_at(status, "warnings"));
}

/* A message ends with its next step, if it has one, after the last colon or semicolon. What the
 * system says of an error starts with a capital. */
static void add_feature(json_t *features, const char *name, const char *about, const char *problem)
{
    json_t *feature = json_pack("{ss ss sb}", "name", name, "about", about, "works", !problem);
    json_array_append_new(features, feature);
    if (!problem)
        return;
    const char *mark = MAX(g_strrstr(problem, ": "), g_strrstr(problem, "; "));
    bool has_hint = mark && !g_ascii_isupper(mark[2]);
    g_autofree char *cause = has_hint ? g_strndup(problem, mark - problem) : g_strdup(problem);
    json_object_set_new(feature, "cause", json_text(cause));
    json_object_set_new(feature, "hint", json_text(has_hint ? mark + 2 : ""));
}

static json_t *list_features(const Findings *findings)
{
    const char *no_sampler = findings->cpu ? "the agent cannot sample" : NULL;
    const char *tables = no_sampler ?: findings->tables;
    json_t *features = json_array();
    add_feature(features, "cpu", "CPU profiles", findings->cpu);
    add_feature(features, "cgroups", "finding pods' processes", findings->cgroups);
    add_feature(features, NATIVE_WALKER.feature, NATIVE_WALKER.frames, tables);
    add_feature(features, "kernel_stacks", "kernel frames", no_sampler ?: findings->kernel_stacks);
    size_t index;
    const json_t *each;
    json_array_foreach (findings->runtimes, index, each)
        add_feature(features, json_string_at(each, "name"), json_string_at(each, "about"),
                    no_sampler ?: json_string_at(each, "problem"));
    add_feature(features, FEATURE_WALL, "wall and off-CPU profiles", no_sampler ?: findings->wall);
    add_feature(features, FEATURE_WALL_STACKS, "whole stacks in wall and off-CPU profiles",
                no_sampler ?: findings->wall ?: tables ?: findings->wall_stacks);
    return features;
}

bool probe_run(const AgentOptions *options)
{
    Findings findings = {0};
    json_t *warnings = json_array();
    pid_t subject = fork();
    if (subject == 0)
        be_subject();
    if (subject < 0) {
        findings.cpu = g_strdup_printf("cannot start a process to sample: %s", g_strerror(errno));
    } else {
        try_sampling(options, subject, &findings, warnings);
        kill(subject, SIGKILL);
        waitpid(subject, NULL, 0);
    }
    g_autoptr(GError) error = NULL;
    CgroupTree *cgroups = cgroup_tree_open(options->cgroup_root, &error);
    /* With --node it stands in for a node's agent, which is not ready without pods' groups. */
    if (!cgroups || (options->node && !cgroup_tree_scan(cgroups, &error)))
        findings.cgroups = g_strdup(error->message);
    cgroup_tree_free(cgroups);

    struct utsname names;
    uname(&names);
    bool ok = !findings.cpu && !findings.cgroups;
    /* clang-format off */
    g_autoptr(json_t) answer = json_pack("{ss so so sb so so}",
                                         "version", KILN_VERSION,
                                         "kernel", json_text(names.release),
                                         "architecture", json_text(names.machine),
                                         "ok", ok,
                                         "features", list_features(&findings),
                                         "warnings", warnings);
    /* clang-format on */
    g_autofree char *text = json_to_text(answer);
    puts(text);
    g_free(findings.cpu);
    g_free(findings.cgroups);
    g_free(findings.tables);
    g_free(findings.kernel_stacks);
    g_free(findings.wall);
    g_free(findings.wall_stacks);
    json_decref(findings.runtimes);
    return ok;
}
