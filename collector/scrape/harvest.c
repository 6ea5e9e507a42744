#include "collector/scrape/harvest.h"

#include <errno.h>

#include "collector/memory/work.h"
#include "lib/base/gzip.h"
#include "lib/formats/pprof.h"
#include "lib/formats/runtime_types.h"
#include "lib/profile/baseline.h"

#define CONNECT_TIMEOUT_MS 2000

/* One of the profiles that a policy names. */
typedef struct {
    const char *profile;
    GBytes *body; /* NULL if it could not be fetched */
    int64_t from, to;
} Page;

static void page_clear(void *page)
{
    g_bytes_unref(((Page *)page)->body);
}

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

static bool fetch(const Harvester *harvester, const Endpoint *endpoint, Page *page, GError **error)
{
    unsigned seconds = g_str_equal(page->profile, "cpu") ? cpu_seconds(endpoint) : 0;
    g_autoptr(GString) url = g_string_new(endpoint->url);
    url_append_segment(url, seconds ? "profile" : page->profile);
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
    page->from = time_now();
    page->to = page->from + seconds * NS_PER_SECOND;
    g_autoptr(HttpResponse) response = http_client_send(harvester->http, &request, error);
    page->body = response ? body_of(response, error) : NULL;
    return page->body;
}

static ProfileFile *read_page(const Page *page, GError **error)
{
    GBytes *body = page->body;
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
    if (file && !memory_reserve(0, error))
        g_clear_pointer(&file, profile_file_free);
    if (file)
        runtime_types_apply(file, page->profile, 0);
    return file;
}

/* Only the listed types are kept, so a pod cannot make up others. */
static bool add_profiles(GPtrArray *profiles, const Endpoint *endpoint, Counters *counters,
                         const Page *page, GError **error)
{
    g_autoptr(ProfileFile) file = read_page(page, error);
    if (!file)
        return false;
    bool found = false;
    const char *expected = NULL;
    for (const KnownType *known = KNOWN_TYPES; known->type.name; known++) {
        if (g_strcmp0(known->scraped_from, page->profile) != 0)
            continue;
        expected = expected ?: known->type.name;
        Profile *picked = profile_file_pick(file, known->type.name, NULL);
        unsigned index;
        if (!picked || !g_str_equal(picked->type.unit, known->type.unit) ||
            !g_ptr_array_find(file->profiles, picked, &index))
            continue;
        found = true;
        g_autoptr(Profile) profile = g_ptr_array_steal_index(file->profiles, index);
        labels_merge(profile->labels, endpoint->labels);
        profile->from = page->from;
        profile->to = page->to;
        /* Go labels a heap sample with its size, which splits a stack into hundreds. */
        if (g_str_equal(page->profile, "heap"))
            profile_drop_sample_labels(profile);
        if (!memory_reserve(2 * stack_table_copy_bytes(profile->table), error))
            return false;
        if (counters_take(counters, endpoint, profile))
            g_ptr_array_add(profiles, g_steal_pointer(&profile));
    }
    return found || fail_with(error, KILN_ERROR_INVALID, "the profile has no %s", expected);
}

static void keep_first(GError **first, GError *error, const Page *page)
{
    if (*first)
        g_error_free(error);
    else
        g_propagate_prefixed_error(first, error, "%s: ", page->profile);
}

static const Page *find_page(const GArray *pages, const char *profile)
{
    for (unsigned i = 0; i < pages->len; i++)
        if (g_str_equal(g_array_index(pages, Page, i).profile, profile))
            return &g_array_index(pages, Page, i);
    return NULL;
}

static GArray *fetch_pages(const Harvester *harvester, const Endpoint *endpoint, GError **first)
{
    GArray *pages = g_array_new(FALSE, FALSE, sizeof(Page));
    g_array_set_clear_func(pages, page_clear);
    bool unreachable = false;
    for (const KnownType *known = KNOWN_TYPES; known->type.name && !unreachable; known++) {
        Page page = {known->scraped_from};
        if (!page.profile || !endpoint_wants(endpoint, page.profile) ||
            find_page(pages, page.profile))
            continue;
        /* Go's heap and allocs pages hold the same samples. */
        const Page *heap = g_str_equal(page.profile, "allocs") ? find_page(pages, "heap") : NULL;
        GError *error = NULL;
        if (heap && heap->body) {
            page = (Page){page.profile, g_bytes_ref(heap->body), heap->from, heap->to};
        } else if (!fetch(harvester, endpoint, &page, &error)) {
            unreachable = error->code == KILN_ERROR_UNAVAILABLE;
            keep_first(first, error, &page);
        }
        g_array_append_val(pages, page);
    }
    return pages;
}

typedef struct {
    Harvester *harvester;
    const Endpoint *endpoint;
    Counters *counters;
    const GArray *pages;
    GError *problem; /* of the first page that had one */
} Crop;

static bool store_pages(void *data, GError **error)
{
    Crop *crop = data;
    Harvester *harvester = crop->harvester;
    g_clear_error(&crop->problem);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&harvester->reading);
    g_autoptr(GPtrArray) profiles = profile_array_new();
    for (unsigned i = 0; i < crop->pages->len; i++) {
        const Page *page = &g_array_index(crop->pages, Page, i);
        GError *problem = NULL;
        if (page->body && !add_profiles(profiles, crop->endpoint, crop->counters, page, &problem))
            keep_first(&crop->problem, problem, page);
    }
    bool stored = memory_reserve(0, error) &&
                  (!profiles->len || harvester->sink(harvester->sink_data, profiles, error));
    counters_settle(crop->counters, stored);
    return stored;
}

static bool is_stopping(void *harvester)
{
    return cancel_is_triggered(((Harvester *)harvester)->cancel);
}

bool harvest(Harvester *harvester, const Endpoint *endpoint, Counters *counters, GError **error)
{
    GError *first = NULL;
    g_autoptr(GArray) pages = fetch_pages(harvester, endpoint, &first);

    g_autofree char *caller =
        g_strconcat("namespace ", labels_get(endpoint->labels, "namespace"), NULL);
    Crop crop = {harvester, endpoint, counters, pages};
    g_autoptr(GError) refusal = NULL;
    bool stored =
        work_run(&(Work){caller, true, 0, is_stopping, harvester}, store_pages, &crop, &refusal);
    g_autoptr(GError) problem = crop.problem;
    first = first ?: g_steal_pointer(&problem);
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
