#include "collector/collector.h"

#include "collector/ingest/deposit.h"
#include "collector/store/embedded.h"

/* Reading a file takes many times its size in memory. */
#define IMPORTS_AT_ONCE 2

static Store *open_store(const CollectorOptions *options, GError **error)
{
    EmbeddedOptions embedded = {options->data_dir, options->retention, options->retention_size};
    ClickHouseOptions clickhouse = options->clickhouse;
    clickhouse.retention = options->retention;
    return clickhouse.url ? clickhouse_store_open(&clickhouse, error)
                          : embedded_store_open(&embedded, error);
}

Collector *collector_open(const CollectorOptions *options, GError **error)
{
    g_autoptr(Collector) collector = g_new0(Collector, 1);
    collector->options = options;
    collector->started = time_now();
    collector->origins =
        (OriginPolicy){options->loopback, (const char *const *)options->allowed_origins};
    collector->import_slots = g_async_queue_new();
    for (int i = 0; i < IMPORTS_AT_ONCE; i++)
        g_async_queue_push(collector->import_slots, collector);

    AccessOptions access = {options->token_file, options->kube_auth, options->kubeconfig,
                            options->static_tokens};
    collector->access = access_new(&access, error);
    if (!collector->access)
        return NULL;
    collector->store = open_store(options, error);
    if (!collector->store)
        return NULL;
    collector->recent = recent_new();
    collector->ingest = ingest_new(collector->store, recent_tap, collector->recent);
    collector->live = live_new(collector->store, collector->ingest, collector->recent);
    if (options->scrape) {
        collector->scraper = scraper_new(options->kubeconfig, collector_deposit, collector, error);
        if (!collector->scraper)
            return NULL;
    }
    return g_steal_pointer(&collector);
}

void collector_free(Collector *collector)
{
    g_clear_pointer(&collector->scraper, scraper_free);
    g_clear_pointer(&collector->live, live_free);
    g_clear_pointer(&collector->ingest, ingest_free);
    g_clear_pointer(&collector->recent, recent_free);
    g_clear_pointer(&collector->store, store_free);
    g_clear_pointer(&collector->access, access_free);
    g_async_queue_unref(collector->import_slots);
    g_free(collector);
}

bool collector_deposit(void *data, const GPtrArray *profiles, GError **error)
{
    Collector *collector = data;
    if (!deposit_profiles(collector->store, profiles, error))
        return false;
    int64_t noted = 0;
    for (unsigned i = 0; i < profiles->len; i++) {
        int64_t from = ((const Profile *)profiles->pdata[i])->from;
        if (from != noted)
            live_note_stored(collector->live, from);
        noted = from;
    }
    return true;
}

void collector_write_metrics(void *data, GString *out)
{
    Collector *collector = data;
    store_write_metrics(collector->store, out);
    ingest_write_metrics(collector->ingest, out);
    live_write_metrics(collector->live, out);
    if (collector->scraper)
        scraper_write_metrics(collector->scraper, out);
}
