#include "cli/frame/interrupt.h"

#include <signal.h>

/* A signal handler has no argument to find this by. */
static Cancel *interrupted;

static void on_signal(int number)
{
    cancel_trigger(interrupted); /* NOLINT(bugprone-signal-handler,cert-sig30-c): it is safe */
}

const Cancel *interrupt_catch(void)
{
    if (interrupted)
        return interrupted;
    interrupted = cancel_new();
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGHUP, &action, NULL);
    signal(SIGPIPE, SIG_IGN);
    return interrupted;
}
