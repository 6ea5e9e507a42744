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
    bool interrupted;
};

static const int passed_on[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};

/* A signal handler has no argument to find the child by. */
static volatile sig_atomic_t running_pid, asked_to_end;

/* Those that the plugin may catch or ignore for itself. */
static const int taken_over[] = {SIGHUP, SIGINT, SIGTERM, SIGPIPE};

Inheritance inheritance_capture(void)
{
    Inheritance inheritance = {g_get_environ()};
    sigemptyset(&inheritance.ignored);
    for (size_t i = 0; i < G_N_ELEMENTS(taken_over); i++) {
        struct sigaction action;
        if (sigaction(taken_over[i], NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            sigaddset(&inheritance.ignored, taken_over[i]);
    }
    return inheritance;
}

void inheritance_clear(Inheritance *inheritance)
{
    g_strfreev(inheritance->environment);
}

G_GNUC_NORETURN static void exec_when_told(int gate, char *const *words,
                                           const Inheritance *inheritance)
{
    extern char **environ; /* NOLINT(readability-redundant-declaration): only glibc declares it */
    char go = 0;
    if (read(gate, &go, 1) != 1)
        _exit(0);
    for (size_t i = 0; i < G_N_ELEMENTS(taken_over); i++)
        signal(taken_over[i],
               sigismember(&inheritance->ignored, taken_over[i]) ? SIG_IGN : SIG_DFL);
    environ = inheritance->environment;
    execvp(words[0], words);
    int cause = errno;
    _exit(write(gate, &cause, sizeof cause) > 0 ? 127 : 126);
}

Child *child_prepare(char *const *words, const Inheritance *inheritance, GError **error)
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
        exec_when_told(own_end, words, inheritance);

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

/* A terminal's signal has no sender, and has reached the child already. A sender outside the
 * plugin's container has no id either. */
static void pass_on(int number, siginfo_t *info, void *context)
{
    if (number != SIGUSR1 && number != SIGUSR2)
        asked_to_end = true;
    if (info->si_pid != 0 || info->si_code == SI_USER)
        kill(running_pid, number);
}

bool child_run(Child *child, int *status, GError **error)
{
    running_pid = child->pid;
    asked_to_end = false;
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
    child->interrupted = asked_to_end;
    *status = reap(child);
    return !failed ||
           fail_with(error, KILN_ERROR_FAILED, "cannot run %s: %s", child->name, g_strerror(cause));
}

bool child_was_interrupted(const Child *child)
{
    return child->interrupted;
}
