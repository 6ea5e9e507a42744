/* A watcher whose callbacks run on a thread of its own. */
#pragma once

#include "lib/kube/watcher.h"

typedef struct BackgroundWatch BackgroundWatch;

/* `kube` must outlive it. The options name no context. */
BackgroundWatch *background_watch_new(KubeClient *kube, KubeWatcherOptions options);

/* No callback runs after it. */
void background_watch_free(BackgroundWatch *watch);
