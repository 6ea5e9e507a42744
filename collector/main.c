#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "collector/api/api.h"
#include "collector/core/collector.h"
#include "collector/memory/work.h"
#include "collector/migrate.h"
#include "collector/store/embedded/restore.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/net/server/http_server.h"

/* A WebSocket holds two descriptors, or four under TLS. */
#define DESCRIPTORS_PER_CONNECTION 4
#define OTHER_DESCRIPTORS 4096
#define CERTIFICATE_CHECK_SECONDS 2

static const HttpMemory MEMORY = {memory_hold_body, memory_release_body, work_settle,
                                  work_is_waiting};

/* Also lowers it: libwebsockets allocates by this limit, which can be a billion in a container. */
static void set_descriptor_limit(const CollectorOptions *options)
{
    rlim_t wanted =
        (rlim_t)options->max_connections * DESCRIPTORS_PER_CONNECTION + OTHER_DESCRIPTORS;
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = MIN(limit.rlim_max, wanted);
    setrlimit(RLIMIT_NOFILE, &limit);
}

static void await_stop(const sigset_t *stop, HttpServer *server)
{
    while (sigtimedwait(stop, NULL, &(struct timespec){.tv_sec = CERTIFICATE_CHECK_SECONDS}) < 0)
        if (http_server_renew_certificate(server))
            g_message("serving the renewed certificate");
}

static bool serve(const CollectorOptions *options, GError **error)
{
    /* Blocked before any thread starts, so that only await_stop sees them. */
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGINT);
    sigaddset(&stop, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &stop, NULL);
    signal(SIGPIPE, SIG_IGN);
    set_descriptor_limit(options);
    memory_set_limit(options->memory_limit);

    g_autoptr(Collector) collector = collector_open(options, error);
    if (!collector)
        return false;
    HttpServerOptions serving = {
        .listen = options->listen,
        .tls_cert_file = options->tls_cert_file,
        .tls_key_file = options->tls_key_file,
        .probes = {.metrics = collector_write_metrics, .data = collector},
        .admit = api_admit,
        .data = collector,
        .max_connections = options->max_connections,
        .workers = options->workers,
        .max_queued = options->max_queued,
        .max_buffered_bytes = memory_share(SHARE_BODIES),
        .memory = &MEMORY,
        .ping_seconds = options->ping_interval / NS_PER_SECOND,
    };
    g_autoptr(HttpServer) server = http_server_start(&serving, error);
    if (!server)
        return false;
    if (collector->fleet)
        fleet_start(collector->fleet, http_server_address(server));
    g_message("kiln-collector " KILN_VERSION " is listening on %s://%s",
              options->tls_cert_file ? "https" : "http", http_server_address(server));
    if (options->no_auth && !options->loopback)
        g_warning("--no-auth: anyone who can reach this address can read and write profiles");

    await_stop(&stop, server);
    g_message("stopping");
    return true;
}

static bool restore(const char *folder, GError **error)
{
    if (isatty(STDIN_FILENO))
        return fail_with(error, KILN_ERROR_USAGE, "restore reads the backup from standard input");
    int64_t until;
    if (!restore_stage(folder, stdin, &until, error))
        return false;
    g_autofree char *time = time_format(until);
    printf("The backup is whole. Restart the collector, and it replaces all from before %s.\n",
           time);
    return true;
}

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "C.UTF-8");
    g_autoptr(GError) error = NULL;
    g_autoptr(CollectorOptions) options = collector_options_parse(argv, &error);
    if (options && options->version) {
        puts("kiln-collector " KILN_VERSION);
        return 0;
    }
    if (options) {
        log_init(options->verbose);
        if (options->restore ? restore(options->data_dir, &error)
            : options->migrate
                ? store_migrate(options->data_dir, &options->clickhouse, stdout, &error)
                : serve(options, &error))
            return 0;
    }
    g_autofree char *message = text_printable(error->message);
    fprintf(stderr, "error: %s\n", message);
    return g_error_matches(error, KILN_ERROR, KILN_ERROR_USAGE) ? 2 : 1;
}
