/* In the place of GLib's threads, so that an input always takes the same path. A thread runs when
 * it is joined, and a pool's tasks when they are asked for. */
#include "tests/fuzz/support/fuzz.h"

typedef struct {
    GThreadPool *pool;
    void *item;
} Task;

static GQueue tasks;

GThread *g_thread_new(const char *name, GThreadFunc function, void *data)
{
    return g_memdup2(&(GThread){.func = function, .data = data}, sizeof(GThread));
}

void *g_thread_join(GThread *thread)
{
    g_autofree GThread *joined = thread;
    return joined->func(joined->data);
}

gboolean g_thread_pool_push(GThreadPool *pool, void *item, GError **error)
{
    g_queue_push_tail(&tasks, g_memdup2(&(Task){pool, item}, sizeof(Task)));
    return TRUE;
}

void run_pooled_tasks(void)
{
    while (tasks.length) {
        g_autofree Task *task = g_queue_pop_head(&tasks);
        task->pool->func(task->item, task->pool->user_data);
    }
}
