#include "agent/sampler/wakeups.h"

#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "lib/base/time.h"

#define ATTENTIVE_MS 200
#define BATCH_MS 50

struct Wakeups {
    int epoll_fd, timer_fd, events_fd;
    int64_t attentive_until; /* in g_get_monotonic_time's units */
    bool batching;
};

Wakeups *wakeups_new(int process_events_fd)
{
    Wakeups *wakeups = g_new0(Wakeups, 1);
    wakeups->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    wakeups->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    wakeups->events_fd = process_events_fd;
    wakeups_watch(wakeups, wakeups->timer_fd);
    wakeups_watch(wakeups, process_events_fd);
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

void wakeups_adjust(Wakeups *wakeups, bool had_events, bool targets_changed)
{
    int64_t now = g_get_monotonic_time();
    if (targets_changed)
        wakeups->attentive_until = now + ATTENTIVE_MS * G_TIME_SPAN_MILLISECOND;
    bool batching = had_events && now >= wakeups->attentive_until;

    /* Setting the timer also clears it, if it has fired. */
    struct itimerspec timer = {.it_value.tv_nsec = batching ? BATCH_MS * NS_PER_MS : 0};
    if (batching || wakeups->batching)
        timerfd_settime(wakeups->timer_fd, 0, &timer, NULL);
    if (batching != wakeups->batching)
        epoll_ctl(wakeups->epoll_fd, EPOLL_CTL_MOD, wakeups->events_fd,
                  &(struct epoll_event){.events = batching ? 0 : EPOLLIN});
    wakeups->batching = batching;
}
