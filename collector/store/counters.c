#include "collector/store/counters.h"

#include "lib/base/metrics.h"

void store_counters_note_write(StoreCounters *counters, GError *error)
{
    if (error && !counters->write_error)
        g_warning("cannot store profiles: %s", error->message);
    if (!error && counters->write_error)
        g_message("profiles are being stored again");
    g_free(counters->write_error);
    counters->write_error = error ? g_strdup(error->message) : NULL;
    counters->commits += !error;
    counters->write_failures += !!error;
    if (error)
        error->code = KILN_ERROR_UNAVAILABLE;
}

void store_counters_write(const StoreCounters *counters, size_t table_cache_bytes, GString *out)
{
    metrics_gauge(out, "kiln_store_table_cache_bytes", "Stack tables kept for queries.",
                  (double)table_cache_bytes);
    metrics_gauge(out, "kiln_store_bytes", "Size on disk.", (double)counters->bytes);
    metrics_gauge(out, "kiln_store_writable", "0 while writes fail.", !counters->write_error);
    const struct {
        const char *name, *help;
        uint64_t value;
    } totals[] = {
        {"kiln_store_commits_total", "Transactions that stored profiles.", counters->commits},
        {"kiln_store_write_failures_total", "Transactions that failed.", counters->write_failures},
        {"kiln_store_profiles_written_total", "Profiles stored.", counters->profiles_written},
        {"kiln_store_rollups_built_total", "Roll-ups built.", counters->rollups_built},
        {"kiln_store_partitions_deleted_total", "Partitions deleted by retention.",
         counters->partitions_deleted},
        {"kiln_store_rows_read_total", "Profiles and roll-ups read.", counters->rows_read},
        {"kiln_store_samples_read_total", "Samples read.", counters->samples_read},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(totals); i++)
        metrics_counter(out, totals[i].name, totals[i].help, (double)totals[i].value);
}
