/* GAsyncQueue and GThreadPool: what came before a push comes before its pop. */
#include "tests/tsan/wrap.h"

void AnnotateIgnoreWritesBegin(const char *file, int line);
void AnnotateIgnoreWritesEnd(const char *file, int line);

/* For a call in which GLib allocates its own links, which another thread frees under its lock. */
#define UNWATCHED(statement)                                                                       \
    do {                                                                                           \
        AnnotateIgnoreWritesBegin(__FILE__, __LINE__);                                             \
        statement;                                                                                 \
        AnnotateIgnoreWritesEnd(__FILE__, __LINE__);                                               \
    } while (0)

WRAP(void, g_async_queue_push)(GAsyncQueue *queue, void *item)
{
    __tsan_release(queue);
    UNWATCHED(REAL(g_async_queue_push)(queue, item));
}

WRAP(void, g_async_queue_push_front)(GAsyncQueue *queue, void *item)
{
    __tsan_release(queue);
    UNWATCHED(REAL(g_async_queue_push_front)(queue, item));
}

static void *popped(GAsyncQueue *queue, void *item)
{
    if (item)
        __tsan_acquire(queue);
    return item;
}

WRAP(void *, g_async_queue_pop)(GAsyncQueue *queue)
{
    return popped(queue, REAL(g_async_queue_pop)(queue));
}

WRAP(void *, g_async_queue_try_pop)(GAsyncQueue *queue)
{
    return popped(queue, REAL(g_async_queue_try_pop)(queue));
}

WRAP(void *, g_async_queue_timeout_pop)(GAsyncQueue *queue, guint64 timeout)
{
    return popped(queue, REAL(g_async_queue_timeout_pop)(queue, timeout));
}

/* Two addresses, so that one task's end is not taken to come before another's start. */
typedef struct {
    GFunc function;
    void *data;
    int64_t pushed, finished;
} Tasks;

/* A pool is freed by its last thread. */
static Tasks *tasks_of(const GThreadPool *pool)
{
    Tasks *tasks;
    UNWATCHED(tasks = pool->user_data);
    return tasks;
}

static void run_task(void *item, void *data)
{
    Tasks *tasks = data;
    __tsan_acquire(&tasks->pushed);
    tasks->function(item, tasks->data);
    __tsan_release(&tasks->finished);
}

WRAP(GThreadPool *, g_thread_pool_new)
(GFunc function, void *data, int threads, gboolean exclusive, GError **error)
{
    Tasks *tasks = g_memdup2(&(Tasks){function, data}, sizeof *tasks);
    GThreadPool *pool;
    UNWATCHED(pool = REAL(g_thread_pool_new)(run_task, tasks, threads, exclusive, error));
    return pool;
}

WRAP(gboolean, g_thread_pool_push)(GThreadPool *pool, void *item, GError **error)
{
    __tsan_release(&tasks_of(pool)->pushed);
    gboolean pushed;
    UNWATCHED(pushed = REAL(g_thread_pool_push)(pool, item, error));
    return pushed;
}

WRAP(void, g_thread_pool_free)(GThreadPool *pool, gboolean immediate, gboolean wait)
{
    g_assert_true(wait);
    g_autofree Tasks *tasks = tasks_of(pool);
    UNWATCHED(REAL(g_thread_pool_free)(pool, immediate, wait));
    __tsan_acquire(&tasks->finished);
}
