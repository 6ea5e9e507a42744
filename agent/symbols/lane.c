#include "agent/symbols/lane.h"

#include <signal.h>
#include <sys/eventfd.h>

struct Lane {
    LaneOptions options;
    GAsyncQueue *waiting;
    GThread *thread;
    LaneJob last_job; /* ends the thread */
};

static void *work(void *data)
{
    Lane *lane = data;
    const LaneOptions *options = &lane->options;
    Parser *parser = parser_new(options->time_limit_ms, options->cancel);
    for (LaneJob *job = NULL; job != &lane->last_job;) {
        uint64_t idle_microseconds = (uint64_t)options->idle_seconds * G_USEC_PER_SEC;
        job = parser_running(parser) ? g_async_queue_timeout_pop(lane->waiting, idle_microseconds)
                                     : g_async_queue_pop(lane->waiting);
        if (!job) {
            parser_stop(parser);
        } else if (job != &lane->last_job) {
            if (!cancel_is_triggered(options->cancel))
                job->run(job, parser);
            g_async_queue_push(options->finished, job);
            eventfd_write(options->wake_fd, 1);
        }
    }
    parser_free(parser);
    return NULL;
}

Lane *lane_new(const char *name, const LaneOptions *options)
{
    Lane *lane = g_new(Lane, 1);
    *lane = (Lane){.options = *options, .waiting = g_async_queue_new()};

    /* The thread inherits the mask, and so leaves signals to the program's own threads. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    lane->thread = g_thread_new(name, work, lane);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return lane;
}

void lane_free(Lane *lane)
{
    g_async_queue_push(lane->waiting, &lane->last_job);
    g_thread_join(lane->thread);
    g_async_queue_unref(lane->waiting);
    g_free(lane);
}

static int compare_ranks(const void *a, const void *b, void *data)
{
    uint64_t left = ((const LaneJob *)a)->rank, right = ((const LaneJob *)b)->rank;
    return (left > right) - (left < right);
}

void lane_push(Lane *lane, LaneJob *job)
{
    g_async_queue_push_sorted(lane->waiting, job, compare_ranks, NULL);
}
