#include "agent/symbols/debuginfod.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "lib/net/http_client.h"

#define DOWNLOAD_LIMIT_MS 300000
#define NOT_FOUND 404

typedef struct {
    Parser *parser;
    char *const *urls;
    const Cancel *cancel;
    HttpClient *client;
    SymbolProblem problem;
} Fetch;

typedef struct {
    int fd;
    uint64_t size;
} Download;

static bool save_piece(const char *bytes, size_t size, void *data, GError **error)
{
    Download *download = data;
    download->size += size;
    if (download->size > MAX_DOWNLOAD_BYTES)
        return fail_with(error, KILN_ERROR_LIMIT, "the file is over %d MiB",
                         (int)(MAX_DOWNLOAD_BYTES >> 20));
    if (write(download->fd, bytes, size) != (ssize_t)size)
        return fail_with(error, KILN_ERROR_FAILED, "%s is full", g_get_tmp_dir());
    return true;
}

/* The file, or -1. There is no error if the server just does not have it. */
static int download_from(Fetch *fetch, const char *server, const char *build_id, GError **error)
{
    Download download = {open(g_get_tmp_dir(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600)};
    if (download.fd < 0) {
        fail_with(error, KILN_ERROR_FAILED, "cannot write to %s: %s; set TMPDIR", g_get_tmp_dir(),
                  g_strerror(errno));
        return -1;
    }
    g_autofree char *url = g_build_path("/", server, "buildid", build_id, "debuginfo", NULL);
    HttpClientRequest request = {.url = url,
                                 .follow_redirects = true,
                                 .timeout_ms = DOWNLOAD_LIMIT_MS,
                                 .cancel = fetch->cancel,
                                 .on_data = save_piece,
                                 .data = &download};
    g_autoptr(HttpResponse) response = http_client_send(fetch->client, &request, error);
    int fd = -1;
    if (response && http_response_ok(response)) {
        fd = g_steal_fd(&download.fd);
    } else if (response && response->status != NOT_FOUND) {
        fail_with(error, KILN_ERROR_FAILED, "the server answered %u", response->status);
    }
    if (download.fd >= 0)
        close(download.fd);
    return fd;
}

static int download_from_any(Fetch *fetch, const char *build_id, ElfSummary *summary)
{
    for (char *const *server = fetch->urls; *server; server++) {
        g_autoptr(GError) error = NULL;
        int fd = download_from(fetch, *server, build_id, &error);
        if (error && error->code != KILN_ERROR_CANCELLED) {
            g_message("debuginfod: build id %s: %s", build_id, error->message);
            fetch->problem = PROBLEM_DOWNLOAD_FAILED;
        }
        if (fd < 0)
            continue;
        if (!debug_files_inspect(fetch->parser, fd, summary) &&
            g_str_equal(summary->build_id, build_id))
            return fd;
        fetch->problem = PROBLEM_DEBUG_FILE_MISMATCH;
        close(fd);
    }
    return -1;
}

SymbolProblem debuginfod_fetch(Parser *parser, char *const *urls, const char *build_id,
                               const Cancel *cancel, DebugFiles *found)
{
    g_autoptr(HttpClient) client = http_client_new();
    Fetch fetch = {parser, urls, cancel, client};
    ElfSummary debug_file, shared;
    *found = NO_DEBUG_FILES;
    found->debug_fd = download_from_any(&fetch, build_id, &debug_file);
    if (found->debug_fd < 0)
        return fetch.problem;

    found->has_dwarf = debug_file.has_dwarf;
    if (debug_file.shared_debug_build_id[0])
        found->shared_debug_fd =
            download_from_any(&fetch, debug_file.shared_debug_build_id, &shared);
    return PROBLEM_NONE;
}
