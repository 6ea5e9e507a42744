/* Keeps a local copy of a collection: a paged LIST, then a WATCH, on a thread of its own. It
 * retries for ever, and lists again when it must, so the copy always catches up.
 *
 * The copy changes, and the callbacks run, only in the given GMainContext. Call the functions
 * below from that context's thread. A key is "namespace/name", or "name" with no namespace. */
#pragma once

#include "lib/kube/client.h"

typedef struct KubeWatcher KubeWatcher;

typedef struct {
    KubeQuery query;       /* copied */
    GMainContext *context; /* NULL for the default one */

    /* Makes the item to keep from a borrowed object, on the watcher's thread; NULL keeps none.
     * Without `trim`, an item is the json_t itself, less its managedFields. */
    void *(*trim)(json_t *object);
    GDestroyNotify free_item; /* json_decref by default */

    /* All optional. `before` is NULL for a new item, and `after` for one that is gone; the copy
     * already holds `after`. An object deleted and made again may come as one change. */
    void (*on_change)(const char *key, const void *before, const void *after, void *data);
    void (*on_synced)(void *data); /* after each complete list */
    void *data;

    /* A watch is renewed after this long, and a connection that stays silent for a third longer
     * is given up. 45 s by default. */
    unsigned renew_seconds;
} KubeWatcherOptions;

/* `client` must outlive the watcher. */
KubeWatcher *kube_watcher_new(KubeClient *client, const KubeWatcherOptions *options);

/* Stops at once. Not to be called from the watcher's own callbacks. */
void kube_watcher_free(KubeWatcher *watcher);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KubeWatcher, kube_watcher_free)

/* Whether the first list is complete. */
bool kube_watcher_synced(const KubeWatcher *watcher);

/* Why the copy is not being kept up now, or NULL. The watcher logs each new cause itself. */
const GError *kube_watcher_error(const KubeWatcher *watcher);

/* Key to item, not to be changed. */
GHashTable *kube_watcher_items(const KubeWatcher *watcher);
