#include "collector/core/collector.h"

#include "collector/ingest/deposit.h"
#include "collector/memory/work.h"
#include "collector/store/embedded/embedded.h"
#include "lib/profile/view_json.h"

static Store *open_store(const CollectorOptions *options, GError **error)
{
    EmbeddedOptions embedded = {options->data_dir, options->retention, options->retention_size};
    ClickHouseOptions clickhouse = options->clickhouse;
    clickhouse.retention = options->retention;
    return clickhouse.url ? clickhouse_store_open(&clickhouse, error)
                          : embedded_store_open(&embedded, error);
}

static void open_streams(Collector *collector)
{
    Store *store = collector->store;
    collector->recent = recent_new();
    if (collector->options->clickhouse.url)
        collector->fleet = fleet_new(collector->options, store, collector->recent);
    collector->ingest = collector->fleet ? ingest_new(store, fleet_tap, collector->fleet)
                                         : ingest_new(store, recent_tap, collector->recent);
    collector->live =
        live_new(store, collector->ingest, collector->recent, collector->options->max_live_memory);
    if (collector->fleet)
        fleet_attach(collector->fleet, collector->ingest, collector->live);
}

Collector *collector_open(const CollectorOptions *options, GError **error)
{
    g_autoptr(Collector) collector = g_new0(Collector, 1);
    collector->options = options;
    collector->started = time_now();
    collector->origins =
        (OriginPolicy){options->loopback, (const char *const *)options->allowed_origins};

    if (options->oidc.issuer &&
        !(collector->sign_in = sign_in_new(&options->oidc, options->kubeconfig, error)))
        return NULL;
    AccessOptions access = {options->token_file, options->kube_auth, options->kubeconfig,
                            options->static_tokens,
                            collector->sign_in ? sign_in_sessions(collector->sign_in) : NULL};
    collector->access = access_new(&access, error);
    if (!collector->access)
        return NULL;
    collector->store = open_store(options, error);
    if (!collector->store)
        return NULL;
    store_limit_series(collector->store, options->max_series);
    open_streams(collector);
    if (options->scrape) {
        Shares *shares = collector->fleet ? fleet_shares(collector->fleet) : NULL;
        collector->scraper =
            scraper_new(options->kubeconfig, shares, collector_deposit, collector, error);
        if (!collector->scraper)
            return NULL;
    }
    if ((options->watch_pods || options->scrape) &&
        !(collector->pods = pod_directory_new(options->kubeconfig, error)))
        return NULL;
    return g_steal_pointer(&collector);
}

void collector_free(Collector *collector)
{
    g_clear_pointer(&collector->pods, pod_directory_free);
    g_clear_pointer(&collector->scraper, scraper_free);
    if (collector->fleet)
        fleet_stop(collector->fleet);
    g_clear_pointer(&collector->live, live_free);
    g_clear_pointer(&collector->ingest, ingest_free);
    g_clear_pointer(&collector->fleet, fleet_free);
    g_clear_pointer(&collector->recent, recent_free);
    g_clear_pointer(&collector->store, store_free);
    g_clear_pointer(&collector->access, access_free);
    g_clear_pointer(&collector->sign_in, sign_in_free);
    g_free(collector);
}

bool collector_deposit(void *data, const GPtrArray *profiles, GError **error)
{
    Collector *collector = data;
    if (!deposit_profiles(collector->store, profiles, error))
        return false;
    int64_t from = INT64_MAX, to = 0;
    for (unsigned i = 0; i < profiles->len; i++) {
        from = MIN(from, ((const Profile *)profiles->pdata[i])->from);
        to = MAX(to, ((const Profile *)profiles->pdata[i])->to);
    }
    if (profiles->len)
        collector_note_stored(collector, from, to);
    return true;
}

void collector_note_stored(Collector *collector, int64_t from, int64_t to)
{
    int64_t now = time_now(), end = MIN(MAX(to, from + 1), now);
    for (int64_t window = window_floor(MAX(from, now - MAX_LIVE_WINDOW)); window < end;
         window += WINDOW_NS) {
        live_note_stored(collector->live, window);
        if (collector->fleet)
            fleet_note_stored(collector->fleet, window);
    }
}

json_t *collector_report(Collector *collector)
{
    json_t *report = json_pack(
        "{s:s, s:o, s:o, s:o}", "version", KILN_VERSION, "started", time_json(collector->started),
        "agents", ingest_agents(collector->ingest), "live", live_status(collector->live));
    if (collector->scraper)
        json_object_set_new(report, "scrapes", scraper_status(collector->scraper));
    return report;
}

void collector_write_metrics(void *data, GString *out)
{
    Collector *collector = data;
    work_write_metrics(out);
    store_write_metrics(collector->store, out);
    ingest_write_metrics(collector->ingest, out);
    live_write_metrics(collector->live, out);
    if (collector->fleet)
        fleet_write_metrics(collector->fleet, out);
    if (collector->scraper)
        scraper_write_metrics(collector->scraper, out);
}
