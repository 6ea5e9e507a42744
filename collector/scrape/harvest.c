#include "collector/scrape/harvest.h"

#include <errno.h>

#include "lib/base/gzip.h"
#include "lib/formats/pprof.h"
#include "lib/formats/runtime_types.h"
#include "lib/profile/baseline.h"

#define CONNECT_TIMEOUT_MS 2000

/* Only these types are kept, so a pod cannot make up others. */
typedef struct {
    const char *profile, *page;
    bool cumulative;
    const char *types[3];
} Part;

static const Part PARTS[] = {
    {"heap", "heap", false, {"inuse_objects", "inuse_space"}},
    {"allocs", "allocs", true, {"alloc_objects", "alloc_space"}},
    {"goroutine", "goroutine", false, {"goroutines"}},
    {"mutex", "mutex", true, {"mutex_contentions", "mutex_delay"}},
    {"block", "block", true, {"block_contentions", "block_delay"}},
    {"cpu", "profile", false, {"cpu"}},
};
#define PART_COUNT G_N_ELEMENTS(PARTS)

typedef struct {
    GBytes *body;
    int64_t time;
} Page;

static unsigned cpu_seconds(const Endpoint *endpoint)
{
    return MIN(endpoint->interval / NS_PER_SECOND, MAX_CPU_SCRAPE_SECONDS);
}

/* Nothing of the body goes into an error: whoever reads that may not be allowed to see it. */
static GBytes *body_of(HttpResponse *response, GError **error)
{
    if (response->status / 100 == 3)
        fail_with(error, KILN_ERROR_INVALID, "it redirects (%u), and scrapes follow no redirect",
                  response->status);
    else if (!http_response_ok(response))
        fail_with(error, response->status == 404 ? KILN_ERROR_NOT_FOUND : KILN_ERROR_INVALID,
                  "it answers with the status %u", response->status);
    return http_response_ok(response) ? g_bytes_new(response->body, response->size) : NULL;
}

static bool fetch(const Harvester *harvester, const Endpoint *endpoint, const Part *part,
                  Page *page, GError **error)
{
    unsigned seconds = g_str_equal(part->profile, "cpu") ? cpu_seconds(endpoint) : 0;
    g_autoptr(GString) url = g_string_new(endpoint->url);
    url_append_segment(url, part->page);
    if (seconds)
        g_string_append_printf(url, "?seconds=%u", seconds);
    unsigned timeout_ms = harvester->timeout_ms + 1000 * seconds;
    HttpClientRequest request = {
        .url = url->str,
        .headers = (const char *[]){"Connection: close", NULL},
        .tls = {.insecure = true}, /* no certificate names a pod's IP, and no secret is sent */
        .proxy = "",
        .connect_timeout_ms = CONNECT_TIMEOUT_MS,
        .idle_timeout_ms = timeout_ms,
        .timeout_ms = timeout_ms,
        .max_bytes = MAX_SCRAPE_BYTES,
        .cancel = harvester->cancel,
    };
    page->time = time_now();
    g_autoptr(HttpResponse) response = http_client_send(harvester->http, &request, error);
    page->body = response ? body_of(response, error) : NULL;
    return page->body;
}

static ProfileFile *read_page(GBytes *body, const Part *part, GError **error)
{
    g_autoptr(GBytes) plain = gzip_recognize(body)
                                  ? gzip_decompress(body, MAX_SCRAPE_PLAIN_BYTES, error)
                                  : g_bytes_ref(body);
    if (!plain)
        return NULL;
    if (!pprof_recognize(plain)) {
        fail_with(error, KILN_ERROR_NOT_FOUND, "the answer is not pprof");
        return NULL;
    }
    ProfileFile *file = pprof_decode(plain, error);
    if (file)
        runtime_types_apply(file, part->profile, 0);
    return file;
}

static bool add_profiles(GPtrArray *profiles, const Endpoint *endpoint, Counters *counters,
                         const Part *part, Page page, GError **error)
{
    g_autoptr(ProfileFile) file = read_page(page.body, part, error);
    if (!file)
        return false;
    bool found = false;
    for (const char *const *type = part->types; *type; type++) {
        Profile *picked = profile_file_pick(file, *type, NULL);
        unsigned index;
        if (!picked || !g_ptr_array_find(file->profiles, picked, &index))
            continue;
        found = true;
        g_autoptr(Profile) profile = g_ptr_array_steal_index(file->profiles, index);
        labels_merge(profile->labels, endpoint->labels);
        profile->from = profile->to = page.time;
        profile->pod_time =
            g_str_equal(*type, "cpu") ? cpu_seconds(endpoint) * NS_PER_SECOND : endpoint->interval;
        /* Go labels a heap sample with its size, which splits a stack into hundreds. */
        if (g_str_equal(part->profile, "heap"))
            profile_drop_sample_labels(profile);
        if (!part->cumulative || counters_take(counters, endpoint, profile))
            g_ptr_array_add(profiles, g_steal_pointer(&profile));
    }
    return found || fail_with(error, KILN_ERROR_INVALID, "the profile has no %s", part->types[0]);
}

static void keep_first(GError **first, GError *error, const Part *part)
{
    if (*first)
        g_error_free(error);
    else
        g_propagate_prefixed_error(first, error, "%s: ", part->profile);
}

static void fetch_pages(const Harvester *harvester, const Endpoint *endpoint, Page *pages,
                        GError **first)
{
    for (size_t i = 0; i < PART_COUNT; i++) {
        if (!endpoint_wants(endpoint, PARTS[i].profile))
            continue;
        /* Go's heap and allocs pages hold the same samples. */
        if (g_str_equal(PARTS[i].profile, "allocs") && pages[0].body) {
            pages[i] = (Page){g_bytes_ref(pages[0].body), pages[0].time};
            continue;
        }
        GError *error = NULL;
        if (fetch(harvester, endpoint, &PARTS[i], &pages[i], &error))
            continue;
        bool unreachable = error->code == KILN_ERROR_UNAVAILABLE;
        keep_first(first, error, &PARTS[i]);
        if (unreachable)
            return;
    }
}

bool harvest(Harvester *harvester, const Endpoint *endpoint, Counters *counters, GError **error)
{
    GError *first = NULL;
    Page pages[PART_COUNT] = {0};
    fetch_pages(harvester, endpoint, pages, &first);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&harvester->reading);
    g_autoptr(GPtrArray) profiles = profile_array_new();
    for (size_t i = 0; i < PART_COUNT; i++) {
        g_autoptr(GBytes) body = pages[i].body;
        GError *problem = NULL;
        if (body && !add_profiles(profiles, endpoint, counters, &PARTS[i], pages[i], &problem))
            keep_first(&first, problem, &PARTS[i]);
    }
    g_autoptr(GError) refusal = NULL;
    bool stored = !profiles->len || harvester->sink(harvester->sink_data, profiles, &refusal);
    counters_settle(counters, stored);
    if (!stored && !first)
        fail_with(&first, KILN_ERROR_FAILED, "the profiles cannot be stored: %s", refusal->message);
    if (first)
        g_propagate_error(error, first);
    return !first;
}

char *harvest_hint(const Endpoint *endpoint, const GError *error)
{
    unsigned port = endpoint->port;
    if (error->code == KILN_ERROR_UNAVAILABLE && strstr(error->message, g_strerror(ECONNREFUSED)))
        return g_strdup_printf(
            "many Go services listen only on localhost, which only their own pod can reach. Listen "
            "on \":%u\" instead of \"localhost:%u\", add a sidecar that forwards a port to it, or "
            "push with an SDK. For one look, use kubectl port-forward and a URL as the SOURCE",
            port, port);
    if (error->code == KILN_ERROR_UNAVAILABLE)
        return g_strdup_printf("if the pod is well, a NetworkPolicy or a service mesh may keep the "
                               "collector from port %u; see networkPolicy.scrapeInto in the chart",
                               port);
    if (error->code == KILN_ERROR_NOT_FOUND)
        return g_strdup_printf("import _ \"net/http/pprof\" and serve its handlers on port %u, or "
                               "set the scrape's port, path and profiles to what the service has",
                               port);
    return NULL;
}
