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

void registry_connected(Registry *registry, const Kiln__Hello *hello, int64_t now)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    Run *run = g_hash_table_lookup(registry->runs, hello->run_id);
    if (!run) {
        run = g_new(Run, 1);
        *run =
            (Run){g_strdup(hello->run_id), g_strdup(hello->node), g_strdup(hello->agent_version)};
        g_hash_table_insert(registry->runs, run->id, run);
    }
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
    if (run)
        count(&run->windows, window);
    if (run && window->error) {
        g_free(run->last_refusal);
        run->last_refusal = g_strdup(window->error->message);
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

/* By node: the run that was heard from last, of those that have stored at least so many windows. */
static GHashTable *latest_runs(const Registry *registry, uint64_t min_stored)
{
    GHashTable *latest = g_hash_table_new(g_str_hash, g_str_equal);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, registry->runs);
    for (void *value; g_hash_table_iter_next(&iterator, NULL, &value);) {
        Run *run = value;
        const Run *other = g_hash_table_lookup(latest, run->node);
        if (run->windows.stored >= min_stored && run->last_seen > (other ? other->last_seen : 0))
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
    g_autoptr(GHashTable) latest = latest_runs(registry, 0);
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
    g_autoptr(GHashTable) latest = latest_runs(registry, 0);
    g_autoptr(GHashTable) working = latest_runs(registry, 1);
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

void registry_write_metrics(Registry *registry, GString *out)
{
    static const char windows[] = "kiln_ingest_windows_total";
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    metrics_gauge(out, "kiln_ingest_agents", "Connected agents.", registry->connections);
    metrics_family(out, windows, "counter", "Agents' windows, by what became of them.");
    metrics_labelled(out, windows, "outcome", "stored", (double)registry->windows.stored);
    metrics_labelled(out, windows, "outcome", "duplicate", (double)registry->windows.duplicate);
    metrics_labelled(out, windows, "outcome", "refused", (double)registry->windows.refused);
    metrics_labelled(out, windows, "outcome", "dropped_by_agent",
                     (double)registry->windows.dropped);
}
