#include "lib/base/cancel.h"

#include <fcntl.h>
#include <glib-unix.h>
#include <poll.h>
#include <stdatomic.h>
#include <unistd.h>

struct Cancel {
    int pipe[2];
    atomic_bool triggered;
};

Cancel *cancel_new(void)
{
    Cancel *cancel = g_new0(Cancel, 1);
    GError *error = NULL;
    if (!g_unix_open_pipe(cancel->pipe, FD_CLOEXEC, &error))
        g_error("cannot open a pipe: %s", error->message);
    return cancel;
}

void cancel_free(Cancel *cancel)
{
    if (!cancel)
        return;
    close(cancel->pipe[0]);
    if (!cancel->triggered)
        close(cancel->pipe[1]);
    g_free(cancel);
}

void cancel_trigger(Cancel *cancel)
{
    if (!atomic_exchange(&cancel->triggered, true))
        close(cancel->pipe[1]);
}

bool cancel_is_triggered(const Cancel *cancel)
{
    return cancel && cancel->triggered;
}

bool cancel_sleep(const Cancel *cancel, unsigned milliseconds)
{
    gint64 end = g_get_monotonic_time() / 1000 + milliseconds;
    struct pollfd wake = {.fd = cancel_fd(cancel), .events = POLLIN};
    gint64 left = milliseconds;
    while (left > 0 && !cancel_is_triggered(cancel)) {
        poll(&wake, 1, (int)MIN(left, G_MAXINT));
        left = end - g_get_monotonic_time() / 1000;
    }
    return !cancel_is_triggered(cancel);
}

int cancel_fd(const Cancel *cancel)
{
    return cancel ? cancel->pipe[0] : -1;
}
