#include "lib/kube/watcher.h"

#include "lib/base/backoff.h"
#include "lib/base/wakeup.h"

#define DEFAULT_RENEW_SECONDS 45
#define MAX_EVENT_BYTES ((size_t)16 << 20)
#define MAX_QUEUED_UPDATES 1000
#define UPDATES_PER_DISPATCH 200

typedef enum {
    UPDATE_ITEM, /* a NULL item removes the key */
    UPDATE_LIST_BEGAN,
    UPDATE_LIST_ENDED,
    UPDATE_HEALTH,
} UpdateKind;

typedef struct {
    UpdateKind kind;
    char *key;
    void *item;
    GError *error;
} Update;

struct KubeWatcher {
    KubeClient *client;
    KubeWatcherOptions options;
    Cancel *cancel;
    GThread *thread;
    GSource *source;
    GAsyncQueue *updates;

    /* The watcher's thread only. */
    char *version; /* where to watch from; NULL when a list is due */
    GString *partial_line;
    GError *reported;

    /* The context's thread only. */
    GHashTable *items;
    GHashTable *listed; /* the keys seen so far, during a list */
    bool synced;
    GError *error;
};

static void update_free(KubeWatcher *watcher, Update *update)
{
    if (update->item)
        watcher->options.free_item(update->item);
    g_clear_error(&update->error);
    g_free(update->key);
    g_free(update);
}

static void post(KubeWatcher *watcher, Update update)
{
    while (g_async_queue_length(watcher->updates) >= MAX_QUEUED_UPDATES)
        if (!cancel_sleep(watcher->cancel, 10))
            break;
    g_async_queue_push(watcher->updates, g_memdup2(&update, sizeof update));
    g_source_set_ready_time(watcher->source, 0);
}

static void post_object(KubeWatcher *watcher, json_t *object, bool deleted)
{
    const char *namespace = json_string_at(object, "metadata.namespace");
    const char *name = json_string_at(object, "metadata.name");
    if (!name)
        return;
    char *key = namespace ? g_strconcat(namespace, "/", name, NULL) : g_strdup(name);
    void *item = deleted ? NULL : watcher->options.trim(object);
    post(watcher, (Update){UPDATE_ITEM, key, item});
}

/* Logs a failure once for each cause, and the recovery. */
static void post_health(KubeWatcher *watcher, const GError *error)
{
    const GError *last = watcher->reported;
    if (last && error ? g_str_equal(last->message, error->message) : last == error)
        return;
    if (error)
        g_warning("cannot watch %s, retrying: %s", watcher->options.query.path, error->message);
    else
        g_message("watching %s again", watcher->options.query.path);
    g_clear_error(&watcher->reported);
    watcher->reported = error ? g_error_copy(error) : NULL;
    post(watcher, (Update){UPDATE_HEALTH, .error = error ? g_error_copy(error) : NULL});
}

static void post_listed(json_t *object, void *watcher)
{
    post_object(watcher, object, false);
}

static bool list(KubeWatcher *watcher, GError **error)
{
    post(watcher, (Update){UPDATE_LIST_BEGAN});
    watcher->version = kube_list_each(watcher->client, &watcher->options.query, watcher->cancel,
                                      post_listed, watcher, error);
    if (!watcher->version)
        return false;
    post_health(watcher, NULL);
    post(watcher, (Update){UPDATE_LIST_ENDED});
    return true;
}

static bool read_event(KubeWatcher *watcher, const GString *line, GError **error)
{
    g_autoptr(json_t) event = json_loadb(line->str, line->len, JSON_ALLOW_NUL, NULL);
    const char *type = json_string_at(event, "type");
    json_t *object = json_at(event, "object");
    if (!type || !object)
        return fail_with(error, KILN_ERROR_INVALID, "a watch event cannot be read");
    if (g_str_equal(type, "ERROR"))
        return fail_with(error, http_status_error_code(json_integer_value(json_at(object, "code"))),
                         "%s", json_string_at(object, "message") ?: "the watch failed");

    const char *version = json_string_at(object, "metadata.resourceVersion");
    if (version) {
        g_free(watcher->version);
        watcher->version = g_strdup(version);
    }
    if (!g_str_equal(type, "BOOKMARK"))
        post_object(watcher, object, g_str_equal(type, "DELETED"));
    return true;
}

static bool read_events(const char *bytes, size_t size, void *data, GError **error)
{
    KubeWatcher *watcher = data;
    GString *line = watcher->partial_line;
    const char *end = bytes + size;
    for (const char *stop; (stop = memchr(bytes, '\n', end - bytes)); bytes = stop + 1) {
        g_string_append_len(line, bytes, stop - bytes);
        if (line->len > 1 && !read_event(watcher, line, error))
            return false;
        g_string_truncate(line, 0);
    }
    g_string_append_len(line, bytes, end - bytes);
    if (line->len > MAX_EVENT_BYTES)
        return fail_with(error, KILN_ERROR_LIMIT, "a watch event is larger than 16 MiB");
    return true;
}

static bool watch(KubeWatcher *watcher, GError **error)
{
    const KubeQuery *query = &watcher->options.query;
    unsigned seconds = watcher->options.renew_seconds;
    g_autofree char *timeout = g_strdup_printf("%u", seconds);
    g_autoptr(GString) path = kube_query_path(query);
    url_append_query(path, "watch", "true");
    url_append_query(path, "allowWatchBookmarks", "true");
    url_append_query(path, "resourceVersion", watcher->version);
    url_append_query(path, "timeoutSeconds", timeout);
    g_autofree char *accept = g_strconcat("Accept: ", kube_query_accept(query, false), NULL);
    HttpClientRequest request = {
        .url = path->str,
        .headers = (const char *const[]){accept, NULL},
        .idle_timeout_ms = seconds * 1333,
        .cancel = watcher->cancel,
        .on_data = read_events,
        .data = watcher,
    };
    g_string_truncate(watcher->partial_line, 0);
    g_autoptr(HttpResponse) response = kube_send(watcher->client, &request, error);
    return response && kube_check_response(response, error);
}

/* Any failure leads to a new list, as an API server that was restored from a backup accepts a
 * version from its future and then says nothing. */
static void *run(void *data)
{
    KubeWatcher *watcher = data;
    Backoff backoff = {.first_ms = 250, .max_ms = 5000};
    while (true) {
        g_autoptr(GError) error = NULL;
        bool watching = watcher->version || list(watcher, &error);
        gint64 began = g_get_monotonic_time();
        if (!watching || !watch(watcher, &error))
            g_clear_pointer(&watcher->version, g_free);
        if (cancel_is_triggered(watcher->cancel))
            return NULL;
        if (error && !g_error_matches(error, KILN_ERROR, KILN_ERROR_CONFLICT))
            post_health(watcher, error);

        bool lasted = g_get_monotonic_time() - began >= G_USEC_PER_SEC;
        if (lasted)
            backoff.failures = 0;
        if (lasted && !error)
            continue;
        unsigned own_ms = backoff_next_ms(&backoff);
        unsigned asked_ms = kube_client_busy_ms(watcher->client);
        if (!cancel_sleep(watcher->cancel, MAX(own_ms, asked_ms)))
            return NULL;
    }
}

/* Takes `item`. */
static void set_item(KubeWatcher *watcher, const char *key, void *item)
{
    g_autofree void *old_key = NULL;
    void *before = NULL;
    g_hash_table_steal_extended(watcher->items, key, &old_key, &before);
    if (item)
        g_hash_table_insert(watcher->items, g_strdup(key), item);
    if ((before || item) && watcher->options.on_change)
        watcher->options.on_change(key, before, item, watcher->options.data);
    if (before)
        watcher->options.free_item(before);
}

static void end_list(KubeWatcher *watcher)
{
    g_autofree const char **keys =
        (const char **)g_hash_table_get_keys_as_array(watcher->items, NULL);
    for (const char **key = keys; *key; key++)
        if (!g_hash_table_contains(watcher->listed, *key))
            set_item(watcher, *key, NULL);
    g_clear_pointer(&watcher->listed, g_hash_table_unref);
    watcher->synced = true;
    if (watcher->options.on_synced)
        watcher->options.on_synced(watcher->options.data);
}

static void apply(KubeWatcher *watcher, Update *update)
{
    switch (update->kind) {
    case UPDATE_ITEM:
        set_item(watcher, update->key, g_steal_pointer(&update->item));
        if (watcher->listed)
            g_hash_table_add(watcher->listed, g_steal_pointer(&update->key));
        break;
    case UPDATE_LIST_BEGAN:
        g_clear_pointer(&watcher->listed, g_hash_table_unref);
        watcher->listed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        break;
    case UPDATE_LIST_ENDED:
        end_list(watcher);
        break;
    case UPDATE_HEALTH:
        g_clear_error(&watcher->error);
        watcher->error = g_steal_pointer(&update->error);
        break;
    }
}

static gboolean deliver(void *data)
{
    KubeWatcher *watcher = data;
    for (unsigned i = 0; i < UPDATES_PER_DISPATCH; i++) {
        Update *update = g_async_queue_try_pop(watcher->updates);
        if (!update)
            return G_SOURCE_CONTINUE;
        apply(watcher, update);
        update_free(watcher, update);
    }
    g_source_set_ready_time(watcher->source, 0);
    return G_SOURCE_CONTINUE;
}

static void *keep_object(json_t *object)
{
    json_object_del(json_at(object, "metadata"), "managedFields");
    return json_incref(object);
}

static void release_object(void *object)
{
    json_decref(object);
}

KubeWatcher *kube_watcher_new(KubeClient *client, const KubeWatcherOptions *options)
{
    KubeWatcher *watcher = g_new0(KubeWatcher, 1);
    watcher->client = client;
    watcher->options = *options;
    watcher->options.query.path = g_strdup(options->query.path);
    watcher->options.query.label_selector = g_strdup(options->query.label_selector);
    watcher->options.query.field_selector = g_strdup(options->query.field_selector);
    /* Otherwise every node's agent would have etcd read every pod when the API server restarts. */
    watcher->options.query.from_cache |= options->query.field_selector != NULL;
    watcher->options.renew_seconds = options->renew_seconds ?: DEFAULT_RENEW_SECONDS;
    watcher->options.trim = options->trim ?: keep_object;
    watcher->options.free_item = options->free_item ?: release_object;
    watcher->cancel = cancel_new();
    watcher->updates = g_async_queue_new();
    watcher->partial_line = g_string_new("");
    watcher->items =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, watcher->options.free_item);
    watcher->source = wakeup_source_new(options->context, deliver, watcher);
    watcher->thread = g_thread_new("kube-watch", run, watcher);
    return watcher;
}

void kube_watcher_free(KubeWatcher *watcher)
{
    if (!watcher)
        return;
    cancel_trigger(watcher->cancel);
    g_thread_join(watcher->thread);
    wakeup_source_free(watcher->source);
    for (Update *update; (update = g_async_queue_try_pop(watcher->updates));)
        update_free(watcher, update);
    g_async_queue_unref(watcher->updates);
    g_hash_table_unref(watcher->items);
    g_clear_pointer(&watcher->listed, g_hash_table_unref);
    g_clear_error(&watcher->error);
    g_clear_error(&watcher->reported);
    g_string_free(watcher->partial_line, true);
    g_free(watcher->version);
    g_free((char *)watcher->options.query.path);
    g_free((char *)watcher->options.query.label_selector);
    g_free((char *)watcher->options.query.field_selector);
    cancel_free(watcher->cancel);
    g_free(watcher);
}

bool kube_watcher_synced(const KubeWatcher *watcher)
{
    return watcher->synced;
}

const GError *kube_watcher_error(const KubeWatcher *watcher)
{
    return watcher->error;
}

GHashTable *kube_watcher_items(const KubeWatcher *watcher)
{
    return watcher->items;
}
