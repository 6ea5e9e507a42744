/* Preloaded into the collector, adds the time that a replay has skipped to its clocks and its
 * waits. A clock that merely ran faster would leave the replay behind on a busy machine. */
#include <dlfcn.h>
#include <poll.h>
#include <time.h>

#include "tests/bench/churn/skip.h"

#define SLICE_US 20000 /* how long a wait goes on before it looks at the clock */

static _Atomic gint64 *skipped;
static gboolean (*real_wait_until)(GCond *, GMutex *, gint64);
static int (*real_poll)(struct pollfd *, nfds_t, int);

__attribute__((constructor)) static void start(void)
{
    skipped = skip_map();
    real_wait_until = dlsym(RTLD_NEXT, "g_cond_wait_until");
    real_poll = dlsym(RTLD_NEXT, "poll");
}

static gint64 read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * G_USEC_PER_SEC + now.tv_nsec / 1000;
}

gint64 g_get_real_time(void)
{
    return read_clock(CLOCK_REALTIME) + *skipped;
}

gint64 g_get_monotonic_time(void)
{
    return read_clock(CLOCK_MONOTONIC) + *skipped;
}

/* Its callers allow for being woken with no cause. */
gboolean g_cond_wait_until(GCond *cond, GMutex *mutex, gint64 end_time)
{
    gint64 left = MIN(end_time - g_get_monotonic_time(), SLICE_US);
    return (left > 0 && real_wait_until(cond, mutex, read_clock(CLOCK_MONOTONIC) + left)) ||
           g_get_monotonic_time() < end_time;
}

/* Only a sleep is cut short, which watches one descriptor: the network keeps real time. */
int poll(struct pollfd *fds, nfds_t nfds, int timeout)
{
    if (nfds != 1 || timeout <= 0)
        return real_poll(fds, nfds, timeout);
    gint64 end = g_get_monotonic_time() + timeout * G_TIME_SPAN_MILLISECOND;
    int ready = 0;
    for (gint64 left; !ready && (left = end - g_get_monotonic_time()) > 0;)
        ready = real_poll(fds, nfds, (int)(MIN(left, SLICE_US) / 1000) + 1);
    return ready;
}
