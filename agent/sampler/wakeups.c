#include "agent/sampler/wakeups.h"

#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "lib/base/time.h"

#define LOOK_AGAIN_MICROSECONDS 2000

struct Wakeups {
    int epoll_fd, timer_fd;
    int64_t due; /* in g_get_monotonic_time's units; 0 while the timer is off */
};

Wakeups *wakeups_new(void)
{
    Wakeups *wakeups = g_new0(Wakeups, 1);
    wakeups->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    wakeups->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    wakeups_watch(wakeups, wakeups->timer_fd);
    return wakeups;
}

void wakeups_free(Wakeups *wakeups)
{
    close(wakeups->timer_fd);
    close(wakeups->epoll_fd);
    g_free(wakeups);
}

void wakeups_watch(Wakeups *wakeups, int fd)
{
    epoll_ctl(wakeups->epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN});
}

int wakeups_fd(const Wakeups *wakeups)
{
    return wakeups->epoll_fd;
}

void wakeups_adjust(Wakeups *wakeups, bool met_new_files)
{
    int64_t now = g_get_monotonic_time();
    if (wakeups->due ? now < wakeups->due : !met_new_files)
        return;
    /* Setting the timer also clears it, if it has fired. */
    wakeups->due = met_new_files ? now + LOOK_AGAIN_MICROSECONDS : 0;
    struct itimerspec timer = {.it_value.tv_nsec =
                                   met_new_files ? LOOK_AGAIN_MICROSECONDS * 1000 : 0};
    timerfd_settime(wakeups->timer_fd, 0, &timer, NULL);
}
