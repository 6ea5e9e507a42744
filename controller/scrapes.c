#include "controller/scrapes.h"

#include "controller/resource.h"
#include "lib/base/error.h"
#include "lib/base/time.h"

#define PROFILE "(heap|allocs|goroutine|mutex|block|cpu)"

/* What the CRD's schema checks for a policy. */
static const struct {
    const char *key;
    const char *pattern;
    const char *expected;
} ANNOTATIONS[] = {
    {"port", "^[a-z0-9-]{1,15}$", "a port's number or name"},
    {"scheme", "^https?$", "http or https"},
    {"path", "^/[A-Za-z0-9/._~-]{0,255}$", "a path such as /debug/pprof"},
    {"profiles", "^" PROFILE "(\\s*,\\s*" PROFILE "){0,5}$",
     "some of heap, allocs, goroutine, mutex, block and cpu, separated by commas"},
    {"interval", "^([0-9]{1,6}[smh]){1,3}$", "a duration such as 30s"},
};

/* Sets the number and the container of a port that is given by number or by name. */
static bool resolve_port(const PodInfo *pod, json_t *scrape, bool may_be_undeclared)
{
    const char *name = json_string_at(scrape, "port");
    guint64 number = json_integer_value(json_at(scrape, "port"));
    const char *container = pod->containers[0];
    bool declared = false;
    if (name)
        g_ascii_string_to_unsigned(name, 10, 1, G_MAXUINT16, &number, NULL);
    for (unsigned i = 0; i < pod->port_count; i++) {
        const PodPort *port = &pod->ports[i];
        if (port->number == number || (name && g_strcmp0(port->name, name) == 0)) {
            number = port->number;
            container = port->container;
            declared = true;
            break;
        }
    }
    json_object_set_new(scrape, "port", json_integer((json_int_t)number));
    json_object_set_new(scrape, "container", json_string(container));
    return number > 0 && (declared || may_be_undeclared);
}

/* False if the pod has no such port. The first endpoint on a port wins, as two would count its
 * profiles twice. */
static bool add_scrape(json_t *scrapes, const PodInfo *pod, const json_t *endpoint,
                       bool may_be_undeclared)
{
    g_autoptr(json_t) scrape = json_deep_copy(endpoint);
    if (!resolve_port(pod, scrape, may_be_undeclared))
        return false;
    int64_t interval = resource_duration(scrape, "interval", 0);
    json_object_set_new(scrape, "intervalSeconds", json_integer(interval / NS_PER_SECOND));
    size_t i;
    json_t *earlier;
    json_array_foreach (scrapes, i, earlier)
        if (json_equal(json_at(earlier, "port"), json_at(scrape, "port")))
            return true;
    json_array_append(scrapes, scrape);
    return true;
}

static json_t *split_list(const char *text)
{
    json_t *list = json_array();
    g_auto(GStrv) items = g_strsplit(text, ",", -1);
    for (char **item = items; *item; item++)
        json_array_append_new(list, json_text(g_strstrip(*item)));
    return list;
}

static bool read_annotation(json_t *endpoint, const char *key, const char *text, GError **error)
{
    g_autofree char *value = g_strstrip(g_strdup(text));
    for (size_t i = 0; i < G_N_ELEMENTS(ANNOTATIONS); i++) {
        if (!g_str_equal(key, ANNOTATIONS[i].key))
            continue;
        if (!g_regex_match_simple(ANNOTATIONS[i].pattern, value, 0, 0))
            return fail_with(error, KILN_ERROR_INVALID, SCRAPE_ANNOTATION_PREFIX "%s must be %s",
                             key, ANNOTATIONS[i].expected);
        json_object_set_new(endpoint, key,
                            g_str_equal(key, "profiles") ? split_list(value) : json_text(value));
        return true;
    }
    return fail_with(error, KILN_ERROR_INVALID,
                     SCRAPE_ANNOTATION_PREFIX
                     "%s is unknown; the endings are port, scheme, path, profiles and interval",
                     key);
}

static bool add_annotated(json_t *scrapes, const PodInfo *pod, GError **error)
{
    g_autoptr(json_t) endpoint = json_object();
    for (char **pair = pod->annotations; *pair; pair += 2)
        if (g_str_has_prefix(pair[0], SCRAPE_ANNOTATION_PREFIX) &&
            !read_annotation(endpoint, pair[0] + strlen(SCRAPE_ANNOTATION_PREFIX), pair[1], error))
            return false;
    return !json_object_size(endpoint) || add_scrape(scrapes, pod, endpoint, true) ||
           fail_with(error, KILN_ERROR_INVALID,
                     SCRAPE_ANNOTATION_PREFIX
                     "port must be from 1 to 65535, or the name of a container's port");
}

json_t *scrapes_for_pod(const PodInfo *pod, const json_t *endpoints, GError **error)
{
    json_t *scrapes = json_array();
    add_annotated(scrapes, pod, error);
    size_t i;
    json_t *endpoint;
    /* On the node's network, a port that the pod does not claim may be another namespace's. */
    json_array_foreach (endpoints, i, endpoint)
        add_scrape(scrapes, pod, endpoint, !pod->host_network);
    return scrapes;
}
