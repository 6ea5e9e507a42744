#include "collector/ingest/registry.h"

#include "lib/base/metrics.h"

typedef struct {
    uint64_t stored, duplicate, refused, dropped;
} WindowCounts;

typedef struct {
    char *id, *node, *version;
    unsigned connections;
    int64_t last_seen;
    bool finished;
    WindowCounts windows;
    char *last_refusal;
    char *status; /* JSON, as it came */
    int64_t reported;
    bool has_stored; /* here or at another collector */
} Run;

struct Registry {
    GMutex lock;
    GHashTable *runs; /* by id */
    unsigned connections;
    WindowCounts windows;
};

static void free_run(void *data)
{
    Run *run = data;
    g_free(run->id);
    g_free(run->node);
    g_free(run->version);
    g_free(run->last_refusal);
    g_free(run->status);
    g_free(run);
}

Registry *registry_new(void)
{
    Registry *registry = g_new0(Registry, 1);
    registry->runs = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_run);
    return registry;
}

void registry_free(Registry *registry)
{
    g_hash_table_unref(registry->runs);
    g_free(registry);
}

static Run *find_or_add(Registry *registry, const char *id, const char *node, const char *version)
{
    Run *run = g_hash_table_lookup(registry->runs, id);
    if (!run) {
        run = g_new(Run, 1);
        *run = (Run){g_strdup(id), g_strdup(node), g_strdup(version)};
        g_hash_table_insert(registry->runs, run->id, run);
    }
    return run;
}

void registry_connected(Registry *registry, const Kiln__Hello *hello, int64_t now)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    Run *run = find_or_add(registry, hello->run_id, hello->node, hello->agent_version);
    run->connections++;
    run->last_seen = now;
    registry->connections++;
}

void registry_disconnected(Registry *registry, const char *run_id)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    Run *run = g_hash_table_lookup(registry->runs, run_id);
    if (run) {
        run->connections--;
        registry->connections--;
    }
}

void registry_heard(Registry *registry, const char *run_id, int64_t now)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    Run *run = g_hash_table_lookup(registry->runs, run_id);
    if (run)
        run->last_seen = now;
}

void registry_set_status(Registry *registry, const char *run_id, const char *json)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    Run *run = g_hash_table_lookup(registry->runs, run_id);
    if (!run)
        return;
    run->reported = run->last_seen;
    g_free(run->status);
    run->status = strlen(json) <= MAX_AGENT_STATUS_BYTES
                      ? g_strdup(json)
                      : g_strdup_printf("{\"error\": \"the status is past the limit of %d KiB\"}",
                                        MAX_AGENT_STATUS_BYTES >> 10);
}

void registry_finished(Registry *registry, const char *run_id)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    Run *run = g_hash_table_lookup(registry->runs, run_id);
    if (run)
        run->finished = true;
}

static void count(WindowCounts *counts, const StoreWindow *window)
{
    if (window->error) {
        counts->refused++;
    } else if (window->duplicate) {
        counts->duplicate++;
    } else {
        counts->stored++;
        counts->dropped += window->windows_dropped_before;
    }
}

void registry_count(Registry *registry, const StoreWindow *window)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    count(&registry->windows, window);
    Run *run = g_hash_table_lookup(registry->runs, window->run_id);
    if (!run)
        return;
    count(&run->windows, window);
    run->has_stored |= run->windows.stored > 0;
    const GError *refusal = window->error ? window->error : window->omission;
    if (refusal) {
        g_free(run->last_refusal);
        run->last_refusal = g_utf8_make_valid(refusal->message, -1);
    }
}

static int compare_oldest_first(const void *a, const void *b)
{
    const Run *left = a, *right = b;
    return (left->last_seen > right->last_seen) - (left->last_seen < right->last_seen);
}

GPtrArray *registry_expire(Registry *registry, int64_t now)
{
    GPtrArray *expired = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    g_autoptr(GList) runs =
        g_list_sort(g_hash_table_get_values(registry->runs), compare_oldest_first);
    for (GList *link = runs; link; link = link->next) {
        const Run *run = link->data;
        if (run->last_seen > now - RUN_MEMORY &&
            g_hash_table_size(registry->runs) <= MAX_REMEMBERED_RUNS)
            break;
        if (!run->connections) {
            g_ptr_array_add(expired, g_strdup(run->id));
            g_hash_table_remove(registry->runs, run->id);
        }
    }
    return expired;
}

/* By node: the run that was heard from last, of all or of those that have stored a window. */
static GHashTable *latest_runs(const Registry *registry, bool only_working)
{
    GHashTable *latest = g_hash_table_new(g_str_hash, g_str_equal);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, registry->runs);
    for (void *value; g_hash_table_iter_next(&iterator, NULL, &value);) {
        Run *run = value;
        const Run *other = g_hash_table_lookup(latest, run->node);
        if ((run->has_stored || !only_working) && run->last_seen > (other ? other->last_seen : 0))
            g_hash_table_insert(latest, run->node, run);
    }
    return latest;
}

static bool is_silent(const Run *run, int64_t now)
{
    return !run->finished && now - run->last_seen >= INGEST_SILENT_AFTER;
}

static json_t *run_to_json(const Run *run, int64_t now)
{
    g_autofree char *last_seen = time_format(run->last_seen);
    json_t *object =
        json_pack("{s:o, s:o, s:o, s:b, s:b, s:s}", "node", json_text(run->node), "run_id",
                  json_text(run->id), "version", json_text(run->version), "connected",
                  run->connections > 0, "silent", is_silent(run, now), "last_seen", last_seen);
    json_object_set_new(object, "finished", json_boolean(run->finished));
    json_object_set_new(object, "windows_stored", json_integer((json_int_t)run->windows.stored));
    json_object_set_new(object, "windows_refused", json_integer((json_int_t)run->windows.refused));
    json_object_set_new(object, "windows_dropped", json_integer((json_int_t)run->windows.dropped));
    json_object_set_new(object, "last_refusal",
                        run->last_refusal ? json_text(run->last_refusal) : json_null());
    json_t *status = run->status ? json_loads(run->status, 0, NULL) : NULL;
    json_object_set_new(object, "status", status ? status : json_null());
    g_autofree char *reported = run->reported ? time_format(run->reported) : NULL;
    json_object_set_new(object, "reported", reported ? json_string(reported) : json_null());
    return object;
}

static int compare_nodes(const void *a, const void *b)
{
    const Run *left = a, *right = b;
    int order = strcmp(left->node, right->node);
    return order ? order : strcmp(left->id, right->id);
}

json_t *registry_to_json(Registry *registry, int64_t now)
{
    json_t *agents = json_array();
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    g_autoptr(GHashTable) latest = latest_runs(registry, false);
    g_autoptr(GList) runs = g_list_sort(g_hash_table_get_values(registry->runs), compare_nodes);
    for (GList *link = runs; link; link = link->next) {
        const Run *run = link->data;
        if (run->connections || g_hash_table_lookup(latest, run->node) == run)
            json_array_append_new(agents, run_to_json(run, now));
    }
    return agents;
}

GHashTable *registry_silent_nodes(Registry *registry, int64_t now)
{
    GHashTable *silent = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    g_autoptr(GHashTable) latest = latest_runs(registry, false);
    g_autoptr(GHashTable) working = latest_runs(registry, true);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, latest);
    for (void *value; g_hash_table_iter_next(&iterator, NULL, &value);) {
        const Run *run = value;
        /* An agent that keeps failing to start is heard from, and brings no samples. */
        const Run *last = g_hash_table_lookup(working, run->node) ?: run;
        if (is_silent(run, now))
            g_hash_table_insert(silent, g_strdup(run->node),
                                g_memdup2(&last->last_seen, sizeof last->last_seen));
    }
    return silent;
}

static void free_news(void *data)
{
    Kiln__RunNews *news = data;
    g_free(news->run_id);
    g_free(news->node);
    g_free(news->version);
    g_free(news);
}

static Kiln__RunNews *news_of(const Run *run)
{
    Kiln__RunNews news = KILN__RUN_NEWS__INIT;
    news.run_id = g_strdup(run->id);
    news.node = g_strdup(run->node);
    news.version = g_strdup(run->version);
    news.last_seen = run->last_seen;
    news.finished = run->finished;
    news.has_stored = run->has_stored;
    return g_memdup2(&news, sizeof news);
}

GPtrArray *registry_news(Registry *registry, int64_t fresh)
{
    GPtrArray *news = g_ptr_array_new_with_free_func(free_news);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    g_autoptr(GHashTable) latest = latest_runs(registry, false);
    g_autoptr(GHashTable) working = latest_runs(registry, true);
    g_autoptr(GList) runs = g_hash_table_get_values(registry->runs);
    for (GList *link = runs; link; link = link->next) {
        const Run *run = link->data;
        bool matters = g_hash_table_lookup(latest, run->node) == run ||
                       g_hash_table_lookup(working, run->node) == run;
        if (matters && (run->connections || run->last_seen < fresh))
            g_ptr_array_add(news, news_of(run));
    }
    return news;
}

void registry_learn(Registry *registry, const Kiln__RunNews *news, int64_t now)
{
    if (news->last_seen <= now - RUN_MEMORY)
        return;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    Run *run = find_or_add(registry, news->run_id, news->node, news->version);
    run->last_seen = MAX(run->last_seen, news->last_seen);
    run->finished |= news->finished;
    run->has_stored |= news->has_stored;
}

void registry_write_metrics(Registry *registry, GString *out)
{
    static const char windows[] = "kiln_ingest_windows_total";
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    metrics_gauge(out, "kiln_ingest_agents", "Connected agents.", registry->connections);
    metrics_family(out, windows, "counter",
                   "Agents' windows: stored, duplicate, refused or dropped_by_agent.");
    metrics_labelled(out, windows, "outcome", "stored", (double)registry->windows.stored);
    metrics_labelled(out, windows, "outcome", "duplicate", (double)registry->windows.duplicate);
    metrics_labelled(out, windows, "outcome", "refused", (double)registry->windows.refused);
    metrics_labelled(out, windows, "outcome", "dropped_by_agent",
                     (double)registry->windows.dropped);
}
