/* Carries a long answer from its worker to the network thread, a little at a time. */
#pragma once

#include <glib.h>
#include <microhttpd.h>
#include <stdbool.h>

/* The most that it holds. */
#define HTTP_PIPE_BYTES ((size_t)1 << 20)

typedef struct HttpPipe HttpPipe;

typedef struct {
    bool (*is_over)(void *data);       /* the server is stopping */
    bool (*is_in_the_way)(void *data); /* others wait for what the writer holds */
    void *data;
} PipeWatch;

/* `length` is the whole answer's, or MHD_SIZE_UNKNOWN. */
HttpPipe *http_pipe_new(struct MHD_Connection *connection, int socket, uint64_t length,
                        PipeWatch watch);
void http_pipe_free(HttpPipe *pipe);

/* The worker's, and a SinkTake. It waits while the pipe is full. False once the client has left, or
 * was cut off for keeping others waiting. */
bool http_pipe_write(void *pipe, const char *bytes, size_t length);

/* The worker's. An answer that is not whole ends short of its length or its last chunk. */
void http_pipe_end(HttpPipe *pipe, bool whole);

/* The network thread's: a response that reads the pipe, and the end of its request. */
struct MHD_Response *http_pipe_response(HttpPipe *pipe);
void http_pipe_close(HttpPipe *pipe);
