/* The sandbox image's one program: it holds a pod's namespaces open and reaps orphans. */
#include <signal.h>
#include <unistd.h>

static void quit(int signal_number)
{
    _exit(0);
}

int main(void)
{
    signal(SIGINT, quit);
    signal(SIGTERM, quit);
    signal(SIGCHLD, SIG_IGN);
    for (;;)
        pause();
}
