#include "lib/net/server/probes.h"

#include <sys/resource.h>

#include "lib/base/metrics.h"

bool probes_match(const char *path)
{
    return g_strv_contains((const char *[]){"/healthz", "/readyz", "/metrics", NULL}, path);
}

#ifdef __APPLE__
#define MAXRSS_UNIT 1
#else
#define MAXRSS_UNIT 1024
#endif

static double seconds(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static void write_process_metrics(GString *out)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    metrics_counter(out, "process_cpu_seconds_total", "User and system CPU time.",
                    seconds(usage.ru_utime) + seconds(usage.ru_stime));
    metrics_gauge(out, "process_max_resident_memory_bytes", "The most memory held at once.",
                  (double)usage.ru_maxrss * MAXRSS_UNIT);
}

static void write_server_metrics(const HttpLoad *load, GString *out)
{
    SchedulerLoad turns = scheduler_load(load->scheduler);
    metrics_gauge(out, "kiln_http_connections", "Open connections, WebSockets included.",
                  load->connections);
    metrics_gauge(out, "kiln_http_requests_running", "Requests that a worker is answering.",
                  turns.running);
    metrics_gauge(out, "kiln_http_requests_queued", "Requests that wait for a worker.",
                  turns.queued);
    metrics_counter(out, "kiln_http_requests_abandoned_total",
                    "Requests that were stopped because the client left.", (double)load->abandoned);
    metrics_family(out, "kiln_http_responses_total", "counter", "Answers, by class of status.");
    for (unsigned digit = 1; digit < G_N_ELEMENTS(load->answers); digit++)
        metrics_labelled(out, "kiln_http_responses_total", "status",
                         (char[]){(char)('0' + digit), 'x', 'x', '\0'},
                         (double)load->answers[digit]);
}

void probes_answer(const Probes *probes, const HttpLoad *load, HttpRequest *request)
{
    const char *path = http_request_path(request);
    g_autoptr(GError) error = NULL;
    GString *text = g_string_new(NULL);
    unsigned status = 200;

    if (g_str_equal(path, "/metrics")) {
        write_process_metrics(text);
        if (load)
            write_server_metrics(load, text);
        if (probes->metrics)
            probes->metrics(probes->data, text);
    } else if (g_str_equal(path, "/readyz") && probes->ready &&
               !probes->ready(probes->data, &error)) {
        status = 503;
        g_string_printf(text, "%s\n", error ? error->message : "not ready");
    } else {
        g_string_assign(text, "ok\n");
    }
    g_autoptr(GBytes) body = g_string_free_to_bytes(text);
    http_respond(request, status, "text/plain; version=0.0.4; charset=utf-8", body);
}
