#include "cli/remote/port_forward.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/error.h"

#define READY_MARK "Forwarding from 127.0.0.1:"

/* Only Linux can tie a child's life to its parent's, so a shell does it: it waits for the end of
 * a pipe that only this process holds, and then ends its process group, with kubectl and any
 * credential plugin in it. */
#define GUARD_SCRIPT "\"$@\" </dev/null 2>&1 & exec >&-; read -r _; kill -KILL 0"

struct PortForward {
    GPid guard;
    int lifeline; /* the guard's standard input */
    int output;   /* kept open: kubectl writes a line for each connection */
    unsigned local_port;
};

static void start_process_group(void *unused)
{
    /* Without a group of its own, the guard would end whoever shares ours. */
    if (setpgid(0, 0))
        _exit(EXIT_FAILURE);
}

static char **command_line(const Args *args, const char *service, unsigned port)
{
    g_autofree char *target = g_strconcat("service/", service, NULL);
    g_autofree char *ports = g_strdup_printf(":%u", port);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add_many(words, "/bin/sh", "-c", GUARD_SCRIPT, "kiln-port-forward", "kubectl",
                            "port-forward", target, ports, "--address", "127.0.0.1", "--namespace",
                            args_text(args, "kiln-namespace"), NULL);
    if (args_given(args, "kubeconfig"))
        g_strv_builder_add_many(words, "--kubeconfig", args_text(args, "kubeconfig"), NULL);
    if (args_given(args, "context"))
        g_strv_builder_add_many(words, "--context", args_text(args, "context"), NULL);
    return g_strv_builder_end(words);
}

static bool fail_with_last_line(GString *output, GError **error)
{
    const char *text = g_strchomp(output->str);
    const char *line = strrchr(text, '\n') ? strrchr(text, '\n') + 1 : text;
    if (g_str_has_prefix(line, "error: "))
        line += strlen("error: ");
    return fail_with(error, KILN_ERROR_UNAVAILABLE, "%s", *line ? line : "kubectl ended");
}

static bool await_port(PortForward *forward, unsigned timeout_ms, GError **error)
{
    g_autoptr(GString) output = g_string_new(NULL);
    int64_t deadline = g_get_monotonic_time() / 1000 + timeout_ms;
    for (;;) {
        const char *mark = strstr(output->str, READY_MARK);
        if (mark && strchr(mark, '\n')) {
            forward->local_port = strtoul(mark + strlen(READY_MARK), NULL, 10);
            return true;
        }

        struct pollfd readable = {forward->output, POLLIN};
        int64_t left = deadline - g_get_monotonic_time() / 1000;
        int ready = left > 0 ? poll(&readable, 1, (int)left) : 0;
        if (ready < 0 && errno == EINTR)
            return fail_with(error, KILN_ERROR_CANCELLED, "interrupted");
        if (ready <= 0)
            return fail_with(error, KILN_ERROR_UNAVAILABLE, "no answer in %u s", timeout_ms / 1000);

        char buffer[4096];
        ssize_t size = read(forward->output, buffer, sizeof buffer);
        if (size <= 0)
            return fail_with_last_line(output, error);
        g_string_append_len(output, buffer, size);
    }
}

PortForward *port_forward_start(const Args *args, const char *service, unsigned port,
                                unsigned timeout_ms, GError **error)
{
    g_autofree char *kubectl = g_find_program_in_path("kubectl");
    if (!kubectl) {
        fail_with(error, KILN_ERROR_NOT_FOUND, "kubectl is not on PATH");
        return NULL;
    }

    g_auto(GStrv) words = command_line(args, service, port);
    PortForward started = {0};
    if (!g_spawn_async_with_pipes(NULL, words, NULL,
                                  G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDERR_TO_DEV_NULL,
                                  start_process_group, NULL, &started.guard, &started.lifeline,
                                  &started.output, NULL, error))
        return NULL;

    g_autoptr(PortForward) forward = g_memdup2(&started, sizeof started);
    return await_port(forward, timeout_ms, error) ? g_steal_pointer(&forward) : NULL;
}

void port_forward_free(PortForward *forward)
{
    close(forward->lifeline);
    waitpid(forward->guard, NULL, 0);
    close(forward->output);
    g_free(forward);
}

unsigned port_forward_local_port(const PortForward *forward)
{
    return forward->local_port;
}
