/* Lets a test drive the sampler: one command on each line of input, one JSON answer on each line of
 * output. It needs no Python beside it, so the same tests run on this kernel and under qemu.
 *
 *     start HZ [frame-pointers] [allow-freezing]    a new sampler
 *     run HZ COMMAND...                             a command as a target: {"pid", "target"}
 *     spawn COMMAND...                              a command that is no target: {"pid"}
 *     wait PID | kill PID                           {"status", "cpu_seconds"}
 *     process PID HZ | cgroup DIRECTORY HZ          {"target"}
 *     frequency TARGET HZ | remove TARGET
 *     runtimes                                      loads all their programs: {"features"}
 *     mixed                                         loads the walker for several at once
 *     waits TARGET                                  adds its time off the CPU
 *     pause | resume                                takes the probes out, once there are waits
 *     collect                                       {"samples", "status"}
 *     problems TARGET                               {"lines"}
 *     frames TARGET                                 gives the last tally, and starts this one
 *     metrics                                       {"text"} */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/privileges.h"
#include "agent/sampler/gap_tally.h"
#include "agent/sampler/sampler_private.h"
#include "agent/symbols/child/parser_child.h"
#include "lib/base/error.h"
#include "lib/base/time.h"
#include "tests/sampler/probes.h"

typedef struct {
    Sampler *sampler;
    StackTable *table;
    int paused_link;
    TargetId tallied;
    GapTally tally;
} Driver;

static unsigned number(const char *text)
{
    return g_ascii_strtoull(text, NULL, 10);
}

static void serve_until_readable(Driver *driver, int fd)
{
    struct pollfd fds[] = {{fd, POLLIN},
                           {driver->sampler ? sampler_fd(driver->sampler) : -1, POLLIN}};
    do {
        poll(fds, G_N_ELEMENTS(fds), -1);
        if (fds[1].revents)
            sampler_dispatch(driver->sampler);
    } while (!fds[0].revents);
}

static json_t *start(Driver *driver, char **words, GError **error)
{
    SamplerOptions options = {
        .frequency = number(words[0]),
        .frame_pointers_only = g_strv_contains((const char **)words, "frame-pointers"),
        .allow_freezing_kernel = g_strv_contains((const char **)words, "allow-freezing"),
    };
    g_clear_pointer(&driver->sampler, sampler_free);
    driver->sampler = sampler_new(&options, error);
    return driver->sampler ? sampler_status(driver->sampler) : NULL;
}

static pid_t fork_stopped(char **command)
{
    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(STDERR_FILENO, STDOUT_FILENO);
        raise(SIGSTOP);
        execvp(command[0], command);
        _exit(127);
    }
    waitpid(pid, NULL, WUNTRACED);
    return pid;
}

static json_t *run(Driver *driver, char **words, GError **error)
{
    pid_t pid = fork_stopped(words + 1);
    TargetId target = sampler_add_process(driver->sampler, pid, number(words[0]), error);
    kill(pid, SIGCONT);
    return json_pack("{si si}", "pid", pid, "target", target);
}

static json_t *spawn(Driver *driver, char **words, GError **error)
{
    pid_t pid = fork_stopped(words);
    kill(pid, SIGCONT);
    return json_pack("{si}", "pid", pid);
}

static json_t *wait_child(Driver *driver, char **words, GError **error)
{
    pid_t pid = (pid_t)number(words[0]);
    int fd = pidfd_open(pid, 0), status = 0;
    serve_until_readable(driver, fd);
    close(fd);
    struct rusage usage = {0};
    wait4(pid, &status, 0, &usage);
    double seconds = (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                     (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
    return json_pack("{si sf}", "status", status, "cpu_seconds", seconds);
}

static json_t *kill_child(Driver *driver, char **words, GError **error)
{
    kill((pid_t)number(words[0]), SIGKILL);
    return wait_child(driver, words, error);
}

static json_t *add_process(Driver *driver, char **words, GError **error)
{
    pid_t pid = (pid_t)number(words[0]);
    return json_pack("{si}", "target",
                     sampler_add_process(driver->sampler, pid, number(words[1]), error));
}

static json_t *add_cgroup(Driver *driver, char **words, GError **error)
{
    return json_pack("{si}", "target",
                     sampler_add_cgroup(driver->sampler, words[0], NULL, number(words[1]), error));
}

static json_t *set_frequency(Driver *driver, char **words, GError **error)
{
    sampler_set_frequency(driver->sampler, number(words[0]), number(words[1]), error);
    return json_object();
}

static json_t *load_runtimes(Driver *driver, char **words, GError **error)
{
    return json_pack("{so}", "features", sampler_load_runtimes(driver->sampler));
}

static json_t *load_mixed(Driver *driver, char **words, GError **error)
{
    return json_pack("{sb}", "loaded",
                     programs_add_walker(driver->sampler->programs, &MIXED_WALKER));
}

static json_t *add_waits(Driver *driver, char **words, GError **error)
{
    sampler_set_waits(driver->sampler, number(words[0]), true, error);
    return json_object();
}

static json_t *pause_probes(Driver *driver, char **words, GError **error)
{
    driver->paused_link = probes_find_switch_link();
    if (!probes_pause(driver->paused_link))
        fail_with(error, KILN_ERROR_FAILED, "cannot pause: %s", g_strerror(errno));
    return json_object();
}

static json_t *resume_probes(Driver *driver, char **words, GError **error)
{
    if (!probes_resume(driver->paused_link))
        fail_with(error, KILN_ERROR_FAILED, "cannot resume: %s", g_strerror(errno));
    return json_object();
}

static json_t *remove_target(Driver *driver, char **words, GError **error)
{
    sampler_remove_target(driver->sampler, number(words[0]));
    return json_object();
}

/* A nameless frame is "BINARY@BUILD_ID+OFFSET", and a kernel frame starts with "k:". A Python
 * frame is "NAME FILE:LINE". */
static void write_stack(GString *out, const StackTable *table, StackId stack)
{
    if (stack == STACK_ROOT)
        return;
    StackNode node = stack_table_stacks(table)[stack];
    write_stack(out, table, node.caller);
    Frame frame = stack_table_frames(table)[node.frame];
    g_string_append(out, node.caller == STACK_ROOT ? "" : ";");
    g_string_append(out, frame.kind == FRAME_KERNEL ? "k:" : "");
    if (frame.function)
        g_string_append(
            out, stack_table_string(table, stack_table_functions(table)[frame.function].name));
    else
        g_string_append_printf(out, "%s@%s+%" G_GINT64_MODIFIER "x",
                               stack_table_string(table, frame.binary),
                               stack_table_string(table, frame.build_id), frame.offset);
    const char *file = stack_table_string(table, stack_table_functions(table)[frame.function].file);
    if (g_str_has_suffix(file, ".js")) {
        g_autofree char *name = g_path_get_basename(file);
        g_string_append_printf(out, " %s:%u", name, frame.line);
    }
    if (g_str_has_suffix(file, ".java") || g_str_has_prefix(file, "node:"))
        g_string_append_printf(out, " %s:%u", file, frame.line);
    if (frame.kind == FRAME_PYTHON || frame.kind == FRAME_PHP || frame.kind == FRAME_RUBY ||
        frame.kind == FRAME_DOTNET) {
        g_autofree char *name = g_path_get_basename(file);
        g_string_append_printf(out, " %s:%u", name, frame.line);
    }
}

/* Counts samples by "TARGET WEIGHT CONTAINER PROCESS THREAD STACK", separated by tabs. */
static json_t *collect(Driver *driver, char **words, GError **error)
{
    g_autoptr(GArray) samples = g_array_new(false, false, sizeof(TargetSample));
    sampler_collect(driver->sampler, time_now(), driver->table, samples);
    json_t *counts = json_object();
    g_autoptr(GString) text = g_string_new(NULL);
    for (unsigned i = 0; i < samples->len; i++) {
        const TargetSample *sample = &g_array_index(samples, TargetSample, i);
        if (sample->target == driver->tallied)
            gap_tally_add(&driver->tally, driver->table, sample);
        g_autoptr(GString) stack = g_string_new(NULL);
        write_stack(stack, driver->table, sample->stack);
        g_string_printf(text, "%u\t%" G_GINT64_FORMAT "\t%s\t%s\t%s\t%s", sample->target,
                        sample->weight, sample->container,
                        stack_table_label(driver->table, sample->labels, "process"),
                        stack_table_label(driver->table, sample->labels, "thread"), stack->str);
        json_int_t count = json_integer_value(json_object_get(counts, text->str));
        json_object_set_new(counts, text->str, json_integer(count + 1));
    }
    return json_pack("{so so}", "samples", counts, "status", sampler_status(driver->sampler));
}

static json_t *problems(Driver *driver, char **words, GError **error)
{
    return json_pack("{so}", "lines", sampler_runtime_problems(driver->sampler, number(words[0])));
}

static json_t *frames(Driver *driver, char **words, GError **error)
{
    json_t *last = gap_tally_to_json(&driver->tally);
    driver->tallied = number(words[0]);
    driver->tally = (GapTally){0};
    return last ? last : json_object();
}

static json_t *metrics(Driver *driver, char **words, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    sampler_write_metrics(driver->sampler, text);
    return json_pack("{ss}", "text", text->str);
}

static const struct {
    const char *name;
    json_t *(*run)(Driver *driver, char **words, GError **error);
} COMMANDS[] = {
    {"start", start},          {"run", run},
    {"spawn", spawn},          {"wait", wait_child},
    {"kill", kill_child},      {"process", add_process},
    {"cgroup", add_cgroup},    {"frequency", set_frequency},
    {"remove", remove_target}, {"collect", collect},
    {"metrics", metrics},      {"problems", problems},
    {"waits", add_waits},      {"pause", pause_probes},
    {"resume", resume_probes}, {"runtimes", load_runtimes},
    {"frames", frames},        {"mixed", load_mixed},
};

static json_t *answer(Driver *driver, const char *line)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) result = NULL;
    g_auto(GStrv) words = NULL;
    g_shell_parse_argv(line, NULL, &words, &error);
    for (size_t i = 0; words && i < G_N_ELEMENTS(COMMANDS); i++)
        if (strcmp(words[0], COMMANDS[i].name) == 0)
            result = COMMANDS[i].run(driver, words + 1, &error);
    if (error || !result)
        return json_pack("{ss}", "error", error ? error->message : "no such command");
    return g_steal_pointer(&result);
}

int main(int argc, char **argv)
{
    parser_child_run(argc, argv);
    privileges_raise_limits();
    Driver driver = {.table = stack_table_new()};
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("{\"ready\": true}");
    char line[4096];
    while (serve_until_readable(&driver, STDIN_FILENO), fgets(line, sizeof line, stdin)) {
        g_autoptr(json_t) result = answer(&driver, line);
        g_autofree char *text = json_to_text(result);
        puts(text);
    }
    g_clear_pointer(&driver.sampler, sampler_free);
    stack_table_unref(driver.table);
    return 0;
}
