#include "lib/net/server/tls_bridge.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/cancel.h"
#include "lib/net/server/edges.h"

#define RECORD_BYTES 16384

typedef struct {
    char bytes[RECORD_BYTES];
    size_t start, end;
} Buffer;

typedef struct {
    int outer, inner;
    gnutls_session_t session;
    void (*release)(void *owner);
    void *owner;
    Buffer inward, outward;
} Link;

struct TlsBridge {
    int edges;
    Cancel *stop;
    GThread *thread;
    GMutex lock; /* held to add a link, and to handle an event */
    GCond released;
    unsigned links;
};

/* Both return how many bytes moved, 0 to wait, or -1 at the end. */
typedef ssize_t Transfer(Link *link, void *bytes, size_t length);

static ssize_t tls_result(ssize_t result)
{
    return result > 0 ? result : result == 0 || gnutls_error_is_fatal((int)result) ? -1 : 0;
}

static ssize_t plain_result(ssize_t result)
{
    return result > 0 ? result : result < 0 && errno == EAGAIN ? 0 : -1;
}

static ssize_t read_outer(Link *link, void *bytes, size_t length)
{
    return tls_result(gnutls_record_recv(link->session, bytes, length));
}

static ssize_t write_outer(Link *link, void *bytes, size_t length)
{
    return tls_result(gnutls_record_send(link->session, bytes, length));
}

static ssize_t read_inner(Link *link, void *bytes, size_t length)
{
    return plain_result(recv(link->inner, bytes, length, 0));
}

static ssize_t write_inner(Link *link, void *bytes, size_t length)
{
    return plain_result(send(link->inner, bytes, length, MSG_NOSIGNAL));
}

/* Moves bytes until one side would block. False at the end. */
static bool pump(Link *link, Buffer *buffer, Transfer *take, Transfer *give)
{
    for (ssize_t moved;;) {
        if (buffer->start == buffer->end) {
            if ((moved = take(link, buffer->bytes, sizeof buffer->bytes)) <= 0)
                return moved == 0;
            buffer->start = 0;
            buffer->end = moved;
        }
        if ((moved = give(link, buffer->bytes + buffer->start, buffer->end - buffer->start)) <= 0)
            return moved == 0;
        buffer->start += moved;
    }
}

static void handle(TlsBridge *bridge, Link *link, bool broken)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&bridge->lock);
    if (pump(link, &link->outward, read_inner, write_outer) &&
        pump(link, &link->inward, read_outer, write_inner) && !broken)
        return;
    edges_forget(bridge->edges, link->outer);
    edges_forget(bridge->edges, link->inner);
    close(link->inner);
    link->release(link->owner);
    g_free(link);
    bridge->links--;
    g_cond_signal(&bridge->released);
}

/* One event at a time, as handling one may free the link that the next is about. */
static void *run(void *data)
{
    TlsBridge *bridge = data;
    while (!cancel_is_triggered(bridge->stop)) {
        bool broken = false;
        Link *link = edges_next(bridge->edges, &broken);
        if (link)
            handle(bridge, link, broken);
    }
    return NULL;
}

TlsBridge *tls_bridge_start(void)
{
    TlsBridge *bridge = g_new0(TlsBridge, 1);
    bridge->edges = edges_open();
    bridge->stop = cancel_new();
    edges_watch(bridge->edges, cancel_fd(bridge->stop), NULL);
    bridge->thread = g_thread_new("tls", run, bridge);
    return bridge;
}

int tls_bridge_add(TlsBridge *bridge, int socket, gnutls_session_t session,
                   void (*release)(void *owner), void *owner)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, pair) != 0) {
        release(owner);
        return -1;
    }
    for (int i = 0; i < 2; i++) {
        fcntl(pair[i], F_SETFD, FD_CLOEXEC);
        fcntl(pair[i], F_SETFL, O_NONBLOCK);
    }
    Link *link = g_new(Link, 1);
    *link = (Link){socket, pair[0], session, release, owner};
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&bridge->lock);
    edges_watch(bridge->edges, link->outer, link);
    edges_watch(bridge->edges, link->inner, link);
    bridge->links++;
    return pair[1];
}

void tls_bridge_free(TlsBridge *bridge)
{
    g_mutex_lock(&bridge->lock);
    while (bridge->links)
        g_cond_wait(&bridge->released, &bridge->lock);
    g_mutex_unlock(&bridge->lock);
    cancel_trigger(bridge->stop);
    g_thread_join(bridge->thread);
    cancel_free(bridge->stop);
    close(bridge->edges);
    g_free(bridge);
}
