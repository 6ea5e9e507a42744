#include "collector/scrape/endpoint.h"

#include <arpa/inet.h>
#include <xxhash.h>

#include "lib/base/time.h"

/* The collector's own services and a cloud's are at such addresses, and no pod is. */
static bool is_local_v4(const uint8_t *bytes)
{
    return bytes[0] == 0 || bytes[0] == 127 || (bytes[0] == 169 && bytes[1] == 254);
}

/* The address as a URL holds it, or NULL if it cannot be a pod's. */
static char *url_host(const char *ip)
{
    uint8_t v4[4];
    struct in6_addr v6;
    if (inet_pton(AF_INET, ip, v4) == 1)
        return is_local_v4(v4) ? NULL : g_strdup(ip);
    if (inet_pton(AF_INET6, ip, &v6) != 1 || IN6_IS_ADDR_UNSPECIFIED(&v6) ||
        IN6_IS_ADDR_LOOPBACK(&v6) || IN6_IS_ADDR_LINKLOCAL(&v6) || IN6_IS_ADDR_V4MAPPED(&v6))
        return NULL;
    return g_strdup_printf("[%s]", ip);
}

static int64_t container_start(const json_t *pod, const char *container)
{
    const char *const lists[] = {"status.containerStatuses", "status.initContainerStatuses"};
    int64_t time = 0;
    for (size_t list = 0; list < G_N_ELEMENTS(lists); list++) {
        size_t i;
        json_t *status;
        json_array_foreach (json_at(pod, lists[list]), i, status) {
            const char *text = json_string_at(status, "state.running.startedAt");
            if (text && g_strcmp0(json_string_at(status, "name"), container) == 0)
                time_parse(text, 0, &time, NULL);
        }
    }
    return time;
}

static char **pick_profiles(char **profiles, bool cpu)
{
    g_autoptr(GStrvBuilder) picked = g_strv_builder_new();
    for (; *profiles; profiles++)
        if (g_str_equal(*profiles, "cpu") == cpu)
            g_strv_builder_add(picked, *profiles);
    return g_strv_builder_end(picked);
}

static void add_endpoint(GPtrArray *endpoints, const json_t *pod, const PodTarget *target,
                         const TargetScrape *scrape, const char *host, bool cpu)
{
    g_auto(GStrv) profiles = pick_profiles(scrape->profiles, cpu);
    if (!*profiles)
        return;
    const char *uid = json_string_at(pod, "metadata.uid") ?: "";
    Endpoint *endpoint = g_atomic_rc_box_new(Endpoint);
    *endpoint = (Endpoint){
        .key = g_strdup_printf("%s:%u%s", uid, scrape->port, cpu ? ":cpu" : ""),
        .uid = g_strdup(uid),
        .labels = pod_target_labels(target, pod, scrape->container),
        .url = g_strdup_printf("%s://%s:%u%s", scrape->https ? "https" : "http", host, scrape->port,
                               scrape->path),
        .port = scrape->port,
        .profiles = g_steal_pointer(&profiles),
        .interval = scrape->interval_seconds * NS_PER_SECOND,
        .started = container_start(pod, scrape->container),
    };
    labels_set(endpoint->labels, "source", "scrape");
    g_ptr_array_add(endpoints, endpoint);
}

/* Two processes of one container would be one series, whose snapshots are averaged. */
static void tell_ports_apart(GPtrArray *endpoints)
{
    for (unsigned i = 0; i < endpoints->len; i++) {
        Endpoint *endpoint = endpoints->pdata[i];
        g_autofree char *port = g_strdup_printf("%u", endpoint->port);
        labels_set(endpoint->labels, "port", port);
    }
}

GPtrArray *endpoints_of_pod(const json_t *pod)
{
    /* The address of a pod that has ended may be another's by now. */
    if (g_strcmp0(json_string_at(pod, "status.phase"), "Running") != 0)
        return NULL;
    g_autoptr(PodTarget) target = pod_target_from_pod(pod, TARGET_DEFAULT_FREQUENCY);
    g_autofree char *host = url_host(json_string_at(pod, "status.podIP") ?: "");
    if (!target || !target->scrape_count || !host)
        return NULL;

    GPtrArray *endpoints = g_ptr_array_new_with_free_func((GDestroyNotify)endpoint_unref);
    for (unsigned i = 0; i < target->scrape_count; i++) {
        add_endpoint(endpoints, pod, target, &target->scrapes[i], host, false);
        add_endpoint(endpoints, pod, target, &target->scrapes[i], host, true);
    }
    if (target->scrape_count > 1)
        tell_ports_apart(endpoints);
    return endpoints;
}

Endpoint *endpoint_ref(Endpoint *endpoint)
{
    return g_atomic_rc_box_acquire(endpoint);
}

static void endpoint_clear(void *data)
{
    Endpoint *endpoint = data;
    g_free(endpoint->key);
    g_free(endpoint->uid);
    labels_free(endpoint->labels);
    g_free(endpoint->url);
    g_strfreev(endpoint->profiles);
}

void endpoint_unref(Endpoint *endpoint)
{
    g_atomic_rc_box_release_full(endpoint, endpoint_clear);
}

bool endpoint_wants(const Endpoint *endpoint, const char *profile)
{
    return g_strv_contains((const char *const *)endpoint->profiles, profile);
}

int64_t endpoint_next_time(const Endpoint *endpoint, int64_t time)
{
    uint64_t hash = XXH3_64bits(endpoint->key, strlen(endpoint->key));
    int64_t place = (int64_t)(hash % (uint64_t)endpoint->interval);
    return time - (time - place) % endpoint->interval + endpoint->interval;
}
