#include "lib/net/server/http_pipe.h"

#include <sys/socket.h>

#define POLL_US 100000
/* While others wait, a client may fall this far behind one that reads at the least rate. */
#define PATIENCE_US (10L * G_USEC_PER_SEC)
#define LEAST_BYTES_PER_US 1
#define BLOCK_BYTES ((size_t)32 << 10)

struct HttpPipe {
    struct MHD_Connection *connection;
    int socket;
    uint64_t length;
    PipeWatch watch;
    gint64 behind_us; /* the worker's */

    GMutex lock;
    GCond drained;
    char ring[HTTP_PIPE_BYTES];
    size_t written, read;
    bool ended, broken, suspended;
};

HttpPipe *http_pipe_new(struct MHD_Connection *connection, int socket, uint64_t length,
                        PipeWatch watch)
{
    HttpPipe *pipe = g_new0(HttpPipe, 1);
    pipe->connection = connection;
    pipe->socket = socket;
    pipe->length = length;
    pipe->watch = watch;
    return pipe;
}

void http_pipe_free(HttpPipe *pipe)
{
    g_free(pipe);
}

static void wake_reader(HttpPipe *pipe)
{
    if (pipe->suspended)
        MHD_resume_connection(pipe->connection);
    pipe->suspended = false;
}

/* With a reset, which also frees what the kernel holds for it. */
static void cut_off(HttpPipe *pipe)
{
    pipe->broken = true;
    setsockopt(pipe->socket, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
               sizeof(struct linger));
    shutdown(pipe->socket, SHUT_RDWR);
}

static void await_room(HttpPipe *pipe)
{
    gint64 start = g_get_monotonic_time();
    g_cond_wait_until(&pipe->drained, &pipe->lock, start + POLL_US);
    if (pipe->watch.is_in_the_way(pipe->watch.data))
        pipe->behind_us += MIN(g_get_monotonic_time() - start, POLL_US);
    if (!pipe->broken && pipe->behind_us > PATIENCE_US)
        cut_off(pipe);
}

bool http_pipe_write(void *data, const char *bytes, size_t length)
{
    HttpPipe *pipe = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pipe->lock);
    pipe->behind_us = MAX(pipe->behind_us - (gint64)length / LEAST_BYTES_PER_US, 0);
    while (length && !(pipe->broken |= pipe->watch.is_over(pipe->watch.data))) {
        size_t at = pipe->written % HTTP_PIPE_BYTES;
        size_t part = MIN(length, HTTP_PIPE_BYTES - MAX(at, pipe->written - pipe->read));
        if (!part) {
            await_room(pipe);
            continue;
        }
        memcpy(pipe->ring + at, bytes, part);
        pipe->written += part;
        bytes += part;
        length -= part;
        wake_reader(pipe);
    }
    return !pipe->broken;
}

void http_pipe_end(HttpPipe *pipe, bool whole)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pipe->lock);
    if (!whole && !pipe->broken)
        cut_off(pipe);
    pipe->ended = true;
    wake_reader(pipe);
}

static ssize_t read_pipe(void *data, uint64_t position, char *bytes, size_t room)
{
    HttpPipe *pipe = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pipe->lock);
    if (pipe->broken)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    size_t at = pipe->read % HTTP_PIPE_BYTES;
    size_t part = MIN(room, MIN(pipe->written - pipe->read, HTTP_PIPE_BYTES - at));
    if (!part && pipe->ended)
        return MHD_CONTENT_READER_END_OF_STREAM;
    if (!part) {
        pipe->suspended = true;
        MHD_suspend_connection(pipe->connection);
    }
    memcpy(bytes, pipe->ring + at, part);
    pipe->read += part;
    if (pipe->written - pipe->read <= HTTP_PIPE_BYTES / 2)
        g_cond_signal(&pipe->drained);
    return (ssize_t)part;
}

struct MHD_Response *http_pipe_response(HttpPipe *pipe)
{
    return MHD_create_response_from_callback(pipe->length, BLOCK_BYTES, read_pipe, pipe, NULL);
}

void http_pipe_close(HttpPipe *pipe)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pipe->lock);
    pipe->broken = true;
    pipe->suspended = false;
    g_cond_signal(&pipe->drained);
}
