#include "lib/net/server/edges.h"

#include <stddef.h>

#ifdef __APPLE__
#include <sys/event.h>

int edges_open(void)
{
    return kqueue();
}

static void change(int edges, int descriptor, int flags, void *owner)
{
    struct kevent changes[2];
    EV_SET(&changes[0], descriptor, EVFILT_READ, flags, 0, 0, owner);
    EV_SET(&changes[1], descriptor, EVFILT_WRITE, flags, 0, 0, owner);
    kevent(edges, changes, 2, NULL, 0, NULL);
}

void edges_watch(int edges, int descriptor, void *owner)
{
    change(edges, descriptor, EV_ADD | EV_CLEAR, owner);
}

void edges_forget(int edges, int descriptor)
{
    change(edges, descriptor, EV_DELETE, NULL);
}

void *edges_next(int edges, bool *broken)
{
    struct kevent event;
    if (kevent(edges, NULL, 0, &event, 1, NULL) != 1)
        return NULL;
    *broken = event.filter == EVFILT_WRITE && event.flags & EV_EOF;
    return event.udata;
}
#else
#include <sys/epoll.h>

int edges_open(void)
{
    return epoll_create1(EPOLL_CLOEXEC);
}

void edges_watch(int edges, int descriptor, void *owner)
{
    struct epoll_event event = {EPOLLIN | EPOLLOUT | EPOLLET, {.ptr = owner}};
    epoll_ctl(edges, EPOLL_CTL_ADD, descriptor, &event);
}

void edges_forget(int edges, int descriptor)
{
    epoll_ctl(edges, EPOLL_CTL_DEL, descriptor, NULL);
}

void *edges_next(int edges, bool *broken)
{
    struct epoll_event event;
    if (epoll_wait(edges, &event, 1, -1) != 1)
        return NULL;
    *broken = event.events & (EPOLLHUP | EPOLLERR);
    return event.data.ptr;
}
#endif
