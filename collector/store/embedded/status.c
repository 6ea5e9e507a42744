#include <math.h>

#include "collector/store/embedded/fairness.h"
#include "collector/store/embedded/outlook.h"
#include "collector/store/embedded/state.h"
#include "lib/base/metrics.h"

#define REPORTED_LABELS 10
#define REPORTED_NAMESPACES 10

static json_t *json_time(int64_t time)
{
    g_autofree char *text = time_format(time);
    return json_string(text);
}

static json_t *describe_set_aside(Embedded *store, const Partition *partition)
{
    g_autofree char *path = partition_path(partition, PARTITION_SET_ASIDE);
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *damage = catalog_damage(store->catalog, partition);
    return json_pack("{s:s, s:o, s:o, s:o}", "file", name, "from", json_time(partition->start),
                     "to", json_time(partition_end(partition)), "error", json_text(damage));
}

typedef struct {
    int hours, days, stale_hours, set_aside, of_format_2;
    int64_t oldest;
} Summary;

static Summary summarize(const GArray *all)
{
    Summary summary = {0};
    for (unsigned i = all->len; i-- > 0;) {
        const Listed *listed = &g_array_index(all, Listed, i);
        summary.of_format_2 +=
            listed->facts.state == PARTITION_READY && partition_is_of_format_2(listed->partition);
        if (listed->facts.state != PARTITION_READY) {
            summary.set_aside++;
        } else if (listed->partition->is_thinned) {
            summary.oldest = listed->partition->start;
        } else if (partition_is_rollup(listed->partition)) {
            summary.days += listed->partition->level == LEVEL_DAY;
        } else {
            summary.hours++;
            summary.stale_hours += listed->facts.has_stale;
            summary.oldest = listed->partition->start;
        }
    }
    return summary;
}

static json_t *describe_share(const GArray *all, Tenant share)
{
    int64_t oldest = 0, thinned_before = 0, coarsest = WINDOW_NS;
    for (unsigned i = 0; i < all->len; i++) {
        const Partition *partition = g_array_index(all, Listed, i).partition;
        Holding holding;
        if (partition_is_rollup(partition) ||
            !holdings_find(partition->holdings, share.namespace, &holding))
            continue;
        oldest = oldest ?: partition->start;
        coarsest = MAX(coarsest, holding.thinned);
        thinned_before = MAX(thinned_before, holding.thinned ? partition_end(partition) : 0);
    }
    g_autofree char *resolution = duration_format(coarsest);
    return json_pack("{s:o, s:I, s:o, s:o, s:s}", "name", json_text(share.namespace), "bytes",
                     (json_int_t)share.bytes, "oldest", json_time(oldest), "thinned_before",
                     thinned_before ? json_time(thinned_before) : json_null(), "resolution",
                     resolution);
}

static json_t *describe_shares(Embedded *store, const GArray *all)
{
    json_t *report = json_array();
    g_autoptr(GArray) tenants = fairness_tenants(catalog_fairness(store->catalog));
    for (unsigned i = 0; i < tenants->len && json_array_size(report) < REPORTED_NAMESPACES; i++) {
        Tenant tenant = g_array_index(tenants, Tenant, i);
        if (!g_str_equal(tenant.namespace, OWNER_OF_DAMAGE))
            json_array_append_new(report, describe_share(all, tenant));
    }
    return report;
}

static json_t *json_days(double days)
{
    return isnan(days) ? json_null() : json_real(floor(days * 10) / 10);
}

json_t *embedded_status(Store *base)
{
    Embedded *store = (Embedded *)base;
    json_t *labels = census_report(store->census, embedded_now(store), REPORTED_LABELS);
    json_int_t bytes = (json_int_t)catalog_measure(store->catalog);

    g_autoptr(GArray) all = catalog_list(store->catalog);
    json_t *set_aside = json_array();
    for (unsigned i = 0; i < all->len; i++)
        if (g_array_index(all, Listed, i).facts.state == PARTITION_SET_ASIDE)
            json_array_append_new(
                set_aside, describe_set_aside(store, g_array_index(all, Listed, i).partition));

    Summary summary = summarize(all);
    g_autofree char *retention = duration_format(store->retention);
    json_t *status = json_pack("{s:s, s:i, s:I, s:s, s:I}", "engine", "embedded", "format",
                               STORE_FORMAT_VERSION, "bytes", bytes, "retention", retention,
                               "retention_bytes", (json_int_t)store->retention_size);
    json_object_set_new(status, "oldest", summary.oldest ? json_time(summary.oldest) : json_null());
    json_object_set_new(status, "partitions", json_integer(summary.hours));
    json_object_set_new(status, "partitions_awaiting_rollups", json_integer(summary.stale_hours));
    json_object_set_new(status, "day_rollups", json_integer(summary.days));
    json_object_set_new(status, "files_to_upgrade", json_integer(summary.of_format_2));
    Outlook outlook = outlook_of(all, store->retention_size, embedded_now(store));
    json_object_set_new(status, "days_that_fit", json_days(outlook.days));
    json_object_set_new(status, "days_that_fit_unthinned", json_days(outlook.unthinned_days));
    json_object_set_new(status, "namespaces", describe_shares(store, all));
    json_object_set_new(status, "set_aside", set_aside);
    json_object_set_new(status, "labels", labels);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->counters_lock);
    const char *error = store->counters.write_error;
    json_object_set_new(status, "write_error", error ? json_text(error) : json_null());
    return status;
}

void embedded_write_metrics(Store *base, GString *out)
{
    Embedded *store = (Embedded *)base;
    g_autoptr(GArray) all = catalog_list(store->catalog);
    Summary summary = summarize(all);
    metrics_gauge(out, "kiln_store_partitions", "Hourly files.", summary.hours);
    metrics_gauge(out, "kiln_store_partitions_set_aside", "Corrupt files.", summary.set_aside);
    size_t cached = table_cache_bytes(store->tables);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->counters_lock);
    metrics_counter(out, "kiln_store_thinnings_total", "Steps that thinned data to save space.",
                    (double)store->thinning_steps);
    metrics_counter(out, "kiln_store_over_share_total",
                    "Profiles refused because their namespace was over its share of the store.",
                    (double)store->over_share);
    store_counters_write(&store->counters, cached, out);
}
