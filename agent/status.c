#include "agent/status.h"

#include <math.h>

#include "agent/self.h"

StatusMeter status_meter_start(void)
{
    int64_t now = g_get_monotonic_time();
    return (StatusMeter){.started = now, .reported = now, .cpu_seconds = self_cost().cpu_seconds};
}

bool status_is_due(const StatusMeter *meter)
{
    /* Ticks are about a second apart, so the nearest one will do. */
    return (g_get_monotonic_time() - meter->reported) * 1000 >= STATUS_INTERVAL - NS_PER_SECOND / 2;
}

json_t *status_new(const char *node, const GError *problem)
{
    g_autofree char *time = time_format(time_now() / NS_PER_SECOND * NS_PER_SECOND);
    /* clang-format off */
    return json_pack("{so ss ss sb so? so s[]}",
                     "node", json_text(node),
                     "version", KILN_VERSION,
                     "time", time,
                     "ready", !problem,
                     "problem", problem ? json_text(problem->message) : NULL,
                     "missing_capabilities", self_missing_capabilities(),
                     "targets");
    /* clang-format on */
}

static json_t *figure(double value)
{
    return isfinite(value) ? json_real(MAX(value, 0)) : json_null();
}

void status_add_figures(json_t *status, StatusMeter *meter, const Sampler *sampler,
                        const Ticker *ticker, Uploader *uploader)
{
    int64_t now = g_get_monotonic_time();
    double seconds = (double)(now - meter->reported) / G_USEC_PER_SEC;
    SamplerStats stats = sampler_stats(sampler);
    SelfCost cost = self_cost();

    json_object_update_missing_new(status, sampler_status(sampler));
    /* clang-format off */
    json_object_update_new(status, json_pack("{sI sI so so so s{so so sI} so}",
        "uptime_seconds", (json_int_t)((now - meter->started) / G_USEC_PER_SEC),
        "samples_dropped", (json_int_t)stats.samples_dropped,
        "complete_share", figure(1 - (double)stats.stacks_truncated / stats.samples),
        "named_share", figure(ticker_named_share(ticker)),
        "outside_cores", figure((stats.outside_ns - meter->outside_ns) / 1e9 / seconds),
        "cost",
            "cpu_seconds", figure(cost.cpu_seconds),
            "cores", figure((cost.cpu_seconds - meter->cpu_seconds) / seconds),
            "memory_bytes", (json_int_t)cost.memory_bytes,
        "upload", uploader ? uploader_status(uploader) : json_null()));
    /* clang-format on */
    *meter = (StatusMeter){meter->started, now, cost.cpu_seconds, stats.outside_ns};
}
