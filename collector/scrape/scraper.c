#include "collector/scrape/scraper.h"

#include "lib/base/metrics.h"
#include "lib/kube/watcher.h"

#define TICK_MS 200
#define TIMEOUT_MS 10000
#define QUICK_WORKERS 32
#define CPU_WORKERS 64 /* each waits for as long as its profile lasts */

/* One endpoint's state. Its worker alone uses `counters`; the rest is under the scraper's lock. */
typedef struct {
    Endpoint *endpoint;
    Counters *counters;
    int64_t due, last_scrape, last_success;
    bool running, gone;
    bool mine;
    int64_t decided; /* the time of the shares that `mine` is from */
    char *error, *hint;
} Job;

struct Scraper {
    int64_t started;
    Shares *shares;
    Harvester harvester;
    KubeClient *kube;
    GMainContext *context;
    KubeWatcher *watcher; /* only for `thread` */
    GThread *thread;
    GThreadPool *quick_workers, *cpu_workers;

    GMutex lock;
    GHashTable *jobs; /* by their endpoints' keys */
    SharesState sharing;
    char *problem; /* why the pods are not known now */
    uint64_t scrapes, failures;
};

static void job_free(void *data)
{
    Job *job = data;
    endpoint_unref(job->endpoint);
    counters_free(job->counters);
    g_free(job->error);
    g_free(job->hint);
    g_free(job);
}

/* The one place that decides whether this collector scrapes a pod. While the watch is broken the
 * pod may have ended, and its address may be another's. */
static bool scrapes_pod(const Scraper *scraper, const Job *job)
{
    if (scraper->problem || !scraper->shares)
        return !scraper->problem;
    /* A job can wait long for its worker, so this looks at the shares as they are now. */
    SharesState now = shares_state(scraper->shares, time_now());
    return job->mine && now.valid && now.valid_since <= job->decided &&
           shares_is_mine(scraper->shares, job->endpoint->uid);
}

static void forget_outcome(Job *job)
{
    g_clear_pointer(&job->error, g_free);
    g_clear_pointer(&job->hint, g_free);
}

/* Another collector may have stored anything up to the moment that a pod comes here. So its counts
 * start anew, and its first scrape is the next that is due. */
static void follow_shares(const Scraper *scraper, Job *job)
{
    const SharesState *sharing = &scraper->sharing;
    if (job->decided == sharing->changed)
        return;
    bool mine = shares_is_mine(scraper->shares, job->endpoint->uid);
    if (!mine || !job->mine || job->decided < sharing->valid_since) {
        counters_free(job->counters);
        job->counters = counters_new(sharing->changed);
        job->due = endpoint_next_time(job->endpoint, time_now());
        job->last_scrape = job->last_success = 0;
        forget_outcome(job);
    }
    job->mine = mine;
    job->decided = sharing->changed;
}

static void note_outcome(Scraper *scraper, Job *job, const Endpoint *endpoint, const GError *error)
{
    job->last_scrape = time_now();
    forget_outcome(job);
    scraper->scrapes++;
    if (!error) {
        job->last_success = job->last_scrape;
        return;
    }
    job->error = g_strdup(error->message);
    job->hint = harvest_hint(endpoint, error);
    scraper->failures++;
}

/* NULL if the pod went away while the job waited for a worker. */
static Endpoint *begin_job(Scraper *scraper, Job *job)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scraper->lock);
    job->due = endpoint_next_time(job->endpoint, time_now());
    bool wanted = !job->gone && scrapes_pod(scraper, job);
    return wanted ? endpoint_ref(job->endpoint) : NULL;
}

static void run_job(void *item, void *data)
{
    Scraper *scraper = data;
    Job *job = item;
    g_autoptr(Endpoint) endpoint = begin_job(scraper, job);
    g_autoptr(GError) error = NULL;
    if (endpoint)
        harvest(&scraper->harvester, endpoint, job->counters, &error);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scraper->lock);
    if (endpoint)
        note_outcome(scraper, job, endpoint, error);
    job->running = false;
}

/* True to remove the job. */
static gboolean tend_job(void *key, void *item, void *data)
{
    Scraper *scraper = data;
    Job *job = item;
    if (job->running || job->gone)
        return !job->running;
    if (scraper->shares)
        follow_shares(scraper, job);
    if (job->mine && job->due <= time_now() && scrapes_pod(scraper, job)) {
        job->running = true;
        bool cpu = endpoint_wants(job->endpoint, "cpu");
        g_thread_pool_push(cpu ? scraper->cpu_workers : scraper->quick_workers, job, NULL);
    }
    return false;
}

static gboolean on_tick(void *data)
{
    Scraper *scraper = data;
    const GError *error = kube_watcher_error(scraper->watcher);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scraper->lock);
    g_free(scraper->problem);
    scraper->problem = error ? g_strconcat("cannot watch pods: ", error->message, NULL) : NULL;
    if (scraper->shares)
        scraper->sharing = shares_state(scraper->shares, time_now());
    if (scraper->shares && !scraper->sharing.valid && !error)
        scraper->problem = g_strdup("ClickHouse has not said which collectors are running");
    g_hash_table_foreach_remove(scraper->jobs, tend_job, scraper);
    return G_SOURCE_CONTINUE;
}

static void keep_job(Scraper *scraper, Endpoint *endpoint)
{
    Job *job = g_hash_table_lookup(scraper->jobs, endpoint->key);
    if (!job) {
        job = g_new0(Job, 1);
        job->counters = counters_new(scraper->started);
        job->mine = !scraper->shares;
        g_hash_table_insert(scraper->jobs, g_strdup(endpoint->key), job);
    }
    g_autoptr(Endpoint) old = job->endpoint;
    job->endpoint = endpoint_ref(endpoint);
    job->gone = false;
    if (!old || old->interval != endpoint->interval)
        job->due = endpoint_next_time(endpoint, time_now());
}

static void on_pod(const char *key, const void *before, const void *after, void *data)
{
    Scraper *scraper = data;
    const GPtrArray *old = before, *new = after;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scraper->lock);
    for (unsigned i = 0; old && i < old->len; i++) {
        Job *job = g_hash_table_lookup(scraper->jobs, ((Endpoint *)old->pdata[i])->key);
        job->gone = true;
    }
    for (unsigned i = 0; new &&i < new->len; i++)
        keep_job(scraper, new->pdata[i]);
}

static void *trim_pod(json_t *pod)
{
    return endpoints_of_pod(pod);
}

static void *run(void *data)
{
    Scraper *scraper = data;
    KubeWatcherOptions options = {
        .query = {.path = "/api/v1/pods"},
        .context = scraper->context,
        .trim = trim_pod,
        .free_item = (GDestroyNotify)g_ptr_array_unref,
        .on_change = on_pod,
        .data = scraper,
    };
    g_autoptr(KubeWatcher) watcher = kube_watcher_new(scraper->kube, &options);
    scraper->watcher = watcher;
    g_autoptr(GSource) tick = g_timeout_source_new(TICK_MS);
    g_source_set_callback(tick, on_tick, scraper, NULL);
    g_source_attach(tick, scraper->context);
    while (!cancel_is_triggered(scraper->harvester.cancel))
        g_main_context_iteration(scraper->context, TRUE);
    g_source_destroy(tick);
    return NULL;
}

Scraper *scraper_new(const char *kubeconfig, Shares *shares, ScrapeSink *sink, void *sink_data,
                     GError **error)
{
    KubeClient *kube = kube_client_open(kubeconfig, NULL, error);
    if (!kube) {
        g_prefix_error(error, "--scrape: ");
        return NULL;
    }
    Scraper *scraper = g_new(Scraper, 1);
    *scraper = (Scraper){
        .started = time_now(),
        .shares = shares,
        .harvester = {http_client_new(), cancel_new(), TIMEOUT_MS, sink, sink_data},
        .kube = kube,
        .context = g_main_context_new(),
        .quick_workers = g_thread_pool_new(run_job, scraper, QUICK_WORKERS, FALSE, NULL),
        .cpu_workers = g_thread_pool_new(run_job, scraper, CPU_WORKERS, FALSE, NULL),
        .jobs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, job_free),
    };
    g_mutex_init(&scraper->lock);
    g_mutex_init(&scraper->harvester.reading);
    scraper->thread = g_thread_new("scraper", run, scraper);
    return scraper;
}

void scraper_free(Scraper *scraper)
{
    cancel_trigger(scraper->harvester.cancel);
    g_main_context_wakeup(scraper->context);
    g_thread_join(scraper->thread);
    g_thread_pool_free(scraper->quick_workers, TRUE, TRUE);
    g_thread_pool_free(scraper->cpu_workers, TRUE, TRUE);
    g_hash_table_unref(scraper->jobs);
    g_main_context_unref(scraper->context);
    kube_client_free(scraper->kube);
    http_client_free(scraper->harvester.http);
    cancel_free(scraper->harvester.cancel);
    g_mutex_clear(&scraper->harvester.reading);
    g_mutex_clear(&scraper->lock);
    g_free(scraper->problem);
    g_free(scraper);
}

static json_t *text_or_null(const char *text)
{
    return text ? json_text(text) : json_null();
}

static json_t *time_or_null(int64_t time)
{
    g_autofree char *text = time ? time_format(time) : NULL;
    return text_or_null(text);
}

static json_t *job_json(const Job *job, Shares *shares)
{
    const Endpoint *endpoint = job->endpoint;
    json_t *profiles = json_array();
    for (char **name = endpoint->profiles; *name; name++)
        json_array_append_new(profiles, json_string(*name));
    json_t *object = json_pack(
        "{s:s, s:s, s:s, s:s, s:o, s:o, s:o, s:o, s:o}", "namespace",
        labels_get(endpoint->labels, "namespace"), "pod", labels_get(endpoint->labels, "pod"),
        "uid", endpoint->uid, "url", endpoint->url, "profiles", profiles, "last_scrape",
        time_or_null(job->last_scrape), "last_success", time_or_null(job->last_success), "error",
        text_or_null(job->error), "hint", text_or_null(job->hint));
    g_autofree char *owner = shares ? shares_owner(shares, endpoint->uid) : NULL;
    if (shares)
        json_object_set_new(object, "collector", text_or_null(owner));
    return object;
}

json_t *scraper_status(Scraper *scraper)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scraper->lock);
    json_t *endpoints = json_array();
    g_autoptr(GList) keys = g_list_sort(g_hash_table_get_keys(scraper->jobs), (GCompareFunc)strcmp);
    for (const GList *key = keys; key; key = key->next) {
        const Job *job = g_hash_table_lookup(scraper->jobs, key->data);
        if (!job->gone)
            json_array_append_new(endpoints, job_json(job, scraper->shares));
    }
    return json_pack("{s:o, s:o}", "problem", text_or_null(scraper->problem), "endpoints",
                     endpoints);
}

void scraper_write_metrics(Scraper *scraper, GString *out)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scraper->lock);
    metrics_gauge(out, "kiln_scrape_endpoints", "Endpoints to scrape.",
                  g_hash_table_size(scraper->jobs));
    metrics_gauge(out, "kiln_scrapes_waiting", "Scrapes that are due and wait for a worker.",
                  g_thread_pool_unprocessed(scraper->quick_workers) +
                      g_thread_pool_unprocessed(scraper->cpu_workers));
    metrics_counter(out, "kiln_scrapes_total", "Scrapes tried.", (double)scraper->scrapes);
    metrics_counter(out, "kiln_scrape_failures_total", "Scrapes that had an error.",
                    (double)scraper->failures);
}
