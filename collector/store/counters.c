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
    metrics_counter(out, "kiln_store_commits_total", "Transactions that stored profiles.",
                    (double)counters->commits);
    metrics_counter(out, "kiln_store_write_failures_total", "Transactions that failed.",
                    (double)counters->write_failures);
    metrics_counter(out, "kiln_store_profiles_written_total", "Profiles stored.",
                    (double)counters->profiles_written);
    metrics_counter(out, "kiln_store_rollups_built_total", "Roll-ups built.",
                    (double)counters->rollups_built);
    metrics_counter(out, "kiln_store_partitions_deleted_total",
                    "Files or days deleted by retention.", (double)counters->partitions_deleted);
    metrics_counter(out, "kiln_store_rows_read_total", "Profiles and roll-ups read.",
                    (double)counters->rows_read);
    metrics_counter(out, "kiln_store_samples_read_total", "Samples read.",
                    (double)counters->samples_read);
}
