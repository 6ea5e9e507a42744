#include "collector/access/background_watch.h"

#include <stdatomic.h>

struct BackgroundWatch {
    GMainContext *context;
    GThread *thread;
    KubeWatcher *watcher;
    atomic_bool stopping;
};

static void *run(void *data)
{
    BackgroundWatch *watch = data;
    while (!watch->stopping)
        g_main_context_iteration(watch->context, TRUE);
    return NULL;
}

BackgroundWatch *background_watch_new(KubeClient *kube, KubeWatcherOptions options)
{
    BackgroundWatch *watch = g_new0(BackgroundWatch, 1);
    options.context = watch->context = g_main_context_new();
    watch->watcher = kube_watcher_new(kube, &options);
    watch->thread = g_thread_new("watch", run, watch);
    return watch;
}

void background_watch_free(BackgroundWatch *watch)
{
    watch->stopping = true;
    g_main_context_wakeup(watch->context);
    g_thread_join(watch->thread);
    kube_watcher_free(watch->watcher);
    g_main_context_unref(watch->context);
    g_free(watch);
}
