#include "cli/recording/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/error.h"

struct Child {
    char *name;
    pid_t pid;
    int gate; /* a byte goes out to start it; errno comes back if exec fails */
};

static const int passed_on[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};

/* A signal handler has no argument to find the child by. */
static volatile sig_atomic_t running_pid;

G_GNUC_NORETURN static void exec_when_told(int gate, char *const *words)
{
    char go = 0;
    if (read(gate, &go, 1) != 1)
        _exit(0);
    execvp(words[0], words);
    int cause = errno;
    _exit(write(gate, &cause, sizeof cause) > 0 ? 127 : 126);
}

Child *child_prepare(char *const *words, GError **error)
{
    g_autofree char *path = g_find_program_in_path(words[0]);
    if (!path) {
        fail_with(error, KILN_ERROR_NOT_FOUND, "cannot run %s: %s", words[0],
                  !strchr(words[0], '/')                      ? "it is not on PATH"
                  : g_file_test(words[0], G_FILE_TEST_EXISTS) ? "it is not executable"
                                                              : "there is no such file");
        return NULL;
    }

    int gate[2];
    pid_t pid = socketpair(AF_UNIX, SOCK_STREAM, 0, gate) == 0 ? fork() : -1;
    if (pid < 0) {
        fail_with(error, KILN_ERROR_FAILED, "cannot run %s: %s", words[0], g_strerror(errno));
        return NULL;
    }
    int own_end = gate[pid == 0];
    close(gate[pid != 0]);
    fcntl(own_end, F_SETFD, FD_CLOEXEC);
    if (pid == 0)
        exec_when_told(own_end, words);

    Child *child = g_new(Child, 1);
    *child = (Child){g_strdup(words[0]), pid, own_end};
    return child;
}

static int reap(Child *child)
{
    int status = 0;
    while (child->pid && waitpid(child->pid, &status, 0) < 0 && errno == EINTR)
        ;
    child->pid = 0;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

void child_free(Child *child)
{
    if (!child)
        return;
    close(child->gate);
    reap(child);
    g_free(child->name);
    g_free(child);
}

pid_t child_pid(const Child *child)
{
    return child->pid;
}

/* A terminal's signal has no sender, and has reached the child already. */
static void pass_on(int number, siginfo_t *info, void *context)
{
    if (info->si_pid != 0)
        kill(running_pid, number);
}

bool child_run(Child *child, int *status, GError **error)
{
    running_pid = child->pid;
    struct sigaction action = {.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO | SA_RESTART};
    struct sigaction before[G_N_ELEMENTS(passed_on)];
    for (size_t i = 0; i < G_N_ELEMENTS(passed_on); i++)
        sigaction(passed_on[i], &action, &before[i]);

    int cause = 0;
    bool failed = write(child->gate, "", 1) == 1 && read(child->gate, &cause, sizeof cause) > 0;

    /* The child is reaped only once the handlers are gone, so they never signal a reused id. */
    siginfo_t ended;
    while (waitid(P_PID, child->pid, &ended, WEXITED | WNOWAIT) < 0 && errno == EINTR)
        ;
    for (size_t i = 0; i < G_N_ELEMENTS(passed_on); i++)
        sigaction(passed_on[i], &before[i], NULL);
    *status = reap(child);
    return !failed ||
           fail_with(error, KILN_ERROR_FAILED, "cannot run %s: %s", child->name, g_strerror(cause));
}
