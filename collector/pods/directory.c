#include "collector/pods/directory.h"

#include <stdatomic.h>

#include "lib/base/error.h"
#include "lib/base/time.h"
#include "lib/kube/watcher.h"

#define TICK_SECONDS 1
#define FIRST_LIST_WAIT (5 * NS_PER_SECOND)

/* How long a pod that is gone is kept, for its last push. */
#define KEEP_GONE (5 * NS_PER_MINUTE)

/* How long the watch may be broken before an address could have changed hands. */
#define TRUST_UNWATCHED NS_PER_MINUTE

/* A waiting push holds one of the workers that also answer queries. */
#define MAX_WAITING 2
#define MAX_MISSES 10000

/* One pod, under its name and each of its addresses. */
typedef struct {
    KnownPod *pod;
    int64_t ended;   /* when it was seen to end; 0 while it runs */
    int64_t deleted; /* likewise */
} Entry;

struct PodDirectory {
    KubeClient *kube;
    GMainContext *context;
    KubeWatcher *watcher; /* only for `thread` */
    GThread *thread;
    atomic_bool stopping;
    int64_t listed_by;

    GMutex lock;
    GCond changed;
    GHashTable *entries; /* a key to a GPtrArray of Entry */
    GQueue deleted;      /* of Entry, oldest first */
    GHashTable *misses;  /* the keys that were waited for in vain */
    unsigned waiting;
    bool synced, broken;
    int64_t broken_since;
};

static void link_key(PodDirectory *directory, const char *key, Entry *entry)
{
    GPtrArray *list = g_hash_table_lookup(directory->entries, key);
    if (!list) {
        list = g_ptr_array_new();
        g_hash_table_insert(directory->entries, g_strdup(key), list);
    }
    g_ptr_array_add(list, entry);
    g_hash_table_remove(directory->misses, key);
}

static void unlink_key(PodDirectory *directory, const char *key, Entry *entry)
{
    GPtrArray *list = g_hash_table_lookup(directory->entries, key);
    g_ptr_array_remove(list, entry);
    if (!list->len)
        g_hash_table_remove(directory->entries, key);
}

static void for_keys(PodDirectory *directory, Entry *entry,
                     void (*act)(PodDirectory *, const char *, Entry *))
{
    act(directory, entry->pod->key, entry);
    for (char **address = entry->pod->addresses; *address; address++)
        act(directory, *address, entry);
}

static void remove_entry(PodDirectory *directory, Entry *entry)
{
    for_keys(directory, entry, unlink_key);
    known_pod_unref(entry->pod);
    g_free(entry);
}

static Entry *entry_of(const PodDirectory *directory, const KnownPod *pod)
{
    const GPtrArray *list = g_hash_table_lookup(directory->entries, pod->key);
    unsigned i = 0;
    while (((Entry *)list->pdata[i])->pod != pod)
        i++;
    return list->pdata[i];
}

static void on_pod(const char *key, const void *before, const void *after, void *data)
{
    PodDirectory *directory = data;
    KnownPod *pod = (KnownPod *)after;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&directory->lock);
    Entry *old = before ? entry_of(directory, before) : NULL;
    bool same = old && pod && g_str_equal(old->pod->uid, pod->uid);
    if (pod) {
        /* One that has ended when it is first seen may have done so at any time. */
        int64_t ended = same ? old->ended ?: time_now() : MAX(pod->started, 1);
        Entry entry = {known_pod_ref(pod), pod->ended ? ended : 0};
        for_keys(directory, g_memdup2(&entry, sizeof entry), link_key);
    }
    if (same) {
        remove_entry(directory, old);
    } else if (old) {
        old->deleted = time_now();
        old->ended = old->ended ?: old->deleted;
        g_queue_push_tail(&directory->deleted, old);
    }
    g_cond_broadcast(&directory->changed);
}

static void on_synced(void *data)
{
    PodDirectory *directory = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&directory->lock);
    directory->synced = true;
    directory->broken = false;
    g_cond_broadcast(&directory->changed);
}

static gboolean on_tick(void *data)
{
    PodDirectory *directory = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&directory->lock);
    if (!directory->broken)
        directory->broken_since = time_monotonic();
    directory->broken = kube_watcher_error(directory->watcher);
    for (Entry *entry; (entry = g_queue_peek_head(&directory->deleted)) &&
                       time_now() - entry->deleted > KEEP_GONE;)
        remove_entry(directory, g_queue_pop_head(&directory->deleted));
    g_cond_broadcast(&directory->changed);
    return G_SOURCE_CONTINUE;
}

static void *trim_pod(json_t *pod)
{
    return known_pod_new(pod);
}

static void *run(void *data)
{
    PodDirectory *directory = data;
    KubeWatcherOptions options = {.query = {"/api/v1/pods"},
                                  .context = directory->context,
                                  .trim = trim_pod,
                                  .free_item = (GDestroyNotify)known_pod_unref,
                                  .on_change = on_pod,
                                  .on_synced = on_synced,
                                  .data = directory};
    g_autoptr(KubeWatcher) watcher = kube_watcher_new(directory->kube, &options);
    directory->watcher = watcher;
    g_autoptr(GSource) tick = g_timeout_source_new_seconds(TICK_SECONDS);
    g_source_set_callback(tick, on_tick, directory, NULL);
    g_source_attach(tick, directory->context);
    while (!directory->stopping)
        g_main_context_iteration(directory->context, TRUE);
    g_source_destroy(tick);

    g_autoptr(GList) pods = g_hash_table_get_values(kube_watcher_items(watcher));
    for (const GList *pod = pods; pod; pod = pod->next)
        remove_entry(directory, entry_of(directory, pod->data));
    while (directory->deleted.length)
        remove_entry(directory, g_queue_pop_head(&directory->deleted));
    return NULL;
}

PodDirectory *pod_directory_new(const char *kubeconfig, GError **error)
{
    KubeClient *kube = kube_client_open(kubeconfig, NULL, error);
    if (!kube) {
        g_prefix_error(error, "--watch-pods: ");
        return NULL;
    }
    PodDirectory *directory = g_new0(PodDirectory, 1);
    directory->kube = kube;
    directory->context = g_main_context_new();
    directory->listed_by = time_monotonic() + FIRST_LIST_WAIT;
    directory->entries =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    directory->misses = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_mutex_init(&directory->lock);
    g_cond_init(&directory->changed);
    directory->thread = g_thread_new("pods", run, directory);
    return directory;
}

void pod_directory_free(PodDirectory *directory)
{
    directory->stopping = true;
    g_main_context_wakeup(directory->context);
    g_thread_join(directory->thread);
    g_main_context_unref(directory->context);
    kube_client_free(directory->kube);
    g_hash_table_unref(directory->entries);
    g_hash_table_unref(directory->misses);
    g_cond_clear(&directory->changed);
    g_mutex_clear(&directory->lock);
    g_free(directory);
}

static bool await_change(PodDirectory *directory, int64_t until)
{
    return g_cond_wait_until(&directory->changed, &directory->lock, until / 1000);
}

static bool is_stale(const PodDirectory *directory)
{
    return directory->broken &&
           (!directory->synced || time_monotonic() - directory->broken_since > TRUST_UNWATCHED);
}

bool pod_directory_ready(PodDirectory *directory, bool *stale, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&directory->lock);
    while (!directory->synced && !directory->broken &&
           await_change(directory, directory->listed_by))
        ;
    *stale = is_stale(directory);
    return directory->synced || *stale ||
           fail_with(error, KILN_ERROR_UNAVAILABLE,
                     "the collector has not listed the pods yet; try again");
}

/* Of those that fit, the one that started last: an address goes to a newer pod even while the older
 * is listed, as on a node that has been lost. */
static const Entry *best_entry(const PodDirectory *directory, PodQuestion question)
{
    const GPtrArray *list = g_hash_table_lookup(directory->entries, question.key);
    const Entry *best = NULL;
    for (unsigned i = 0; list && i < list->len; i++) {
        const Entry *entry = list->pdata[i];
        if ((question.uid && !g_str_equal(question.uid, entry->pod->uid)) ||
            entry->pod->started > question.to || (entry->ended && entry->ended <= question.from))
            continue;
        if (!best || entry->pod->started >= best->pod->started)
            best = entry;
    }
    return best;
}

KnownPod *pod_directory_find(PodDirectory *directory, PodQuestion question)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&directory->lock);
    bool by_address = !strchr(question.key, '/');
    if (by_address && is_stale(directory))
        return NULL;
    bool patient = directory->waiting < MAX_WAITING && !directory->broken &&
                   question.wait_until > time_monotonic() &&
                   !g_hash_table_contains(directory->misses, question.key);
    directory->waiting += patient;
    const Entry *entry = best_entry(directory, question);
    /* The address of a pod that has ended may be that of one which is not listed yet. */
    for (bool waits = patient; waits && (!entry || (by_address && entry->ended));) {
        waits = await_change(directory, question.wait_until);
        entry = best_entry(directory, question);
        if (!waits && g_hash_table_size(directory->misses) == MAX_MISSES)
            g_hash_table_remove_all(directory->misses);
        if (!waits)
            g_hash_table_add(directory->misses, g_strdup(question.key));
    }
    directory->waiting -= patient;
    return entry ? known_pod_ref(entry->pod) : NULL;
}
