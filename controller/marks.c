#include "controller/marks.h"

#include "controller/capture.h"
#include "controller/identity.h"
#include "controller/policy.h"
#include "lib/base/time.h"

/* Sets the number and the container of a port that is given by number or by name. */
static void resolve_port(const PodInfo *pod, json_t *scrape)
{
    const char *name = json_string_at(scrape, "port");
    guint64 number = json_integer_value(json_at(scrape, "port"));
    const char *container = pod->containers[0];
    if (name)
        g_ascii_string_to_unsigned(name, 10, 1, G_MAXUINT16, &number, NULL);
    for (unsigned i = 0; i < pod->port_count; i++) {
        const PodPort *port = &pod->ports[i];
        if (port->number == number || (name && g_strcmp0(port->name, name) == 0)) {
            number = port->number;
            container = port->container;
            break;
        }
    }
    json_object_set_new(scrape, "port", json_integer((json_int_t)number));
    json_object_set_new(scrape, "container", json_string(container));
}

/* The pod's kiln.dev/scrape-* annotations, in the shape of a policy's endpoint; NULL for none. */
static json_t *annotated_scrape(const PodInfo *pod)
{
    if (!kube_labels_get(pod->annotations, SCRAPE_ANNOTATION_PREFIX "port"))
        return NULL;
    json_t *scrape = json_object();
    for (char **pair = pod->annotations; *pair; pair += 2) {
        if (!g_str_has_prefix(pair[0], SCRAPE_ANNOTATION_PREFIX))
            continue;
        const char *key = pair[0] + strlen(SCRAPE_ANNOTATION_PREFIX);
        g_autofree char *value = g_strstrip(g_strdup(pair[1]));
        if (!g_str_equal(key, "profiles")) {
            json_object_set_new(scrape, key, json_text(value));
            continue;
        }
        json_t *profiles = json_array();
        g_auto(GStrv) names = g_strsplit(value, ",", 16);
        for (char **name = names; *name; name++)
            json_array_append_new(profiles, json_text(g_strstrip(*name)));
        json_object_set_new(scrape, key, profiles);
    }
    return scrape;
}

/* The first endpoint on a port wins, as two would count its profiles twice. */
static void add_scrape(json_t *scrapes, const PodInfo *pod, const json_t *endpoint)
{
    g_autoptr(json_t) scrape = json_deep_copy(endpoint);
    resolve_port(pod, scrape);
    int64_t interval = resource_duration(scrape, "interval", 0);
    json_object_set_new(scrape, "intervalSeconds", json_integer(interval / NS_PER_SECOND));
    size_t i;
    json_t *earlier;
    json_array_foreach (scrapes, i, earlier)
        if (json_equal(json_at(earlier, "port"), json_at(scrape, "port")))
            return;
    json_array_append(scrapes, scrape);
}

/* Goes through the agents' parser, so that what is written is what they will accept. */
static PodTarget *settings_for(const State *state, const PodInfo *pod, const Policy *policy)
{
    const json_t *spec = policy ? json_at(policy->resource.object, "spec") : NULL;
    json_t *labels = json_object();
    json_t *scrapes = json_array();
    g_autoptr(json_t) settings = json_pack("{so so}", "labels", labels, "scrape", scrapes);
    g_autoptr(json_t) annotated = annotated_scrape(pod);
    if (annotated)
        add_scrape(scrapes, pod, annotated);
    size_t i;
    json_t *item;
    json_array_foreach (json_at(spec, "scrape"), i, item)
        add_scrape(scrapes, pod, item);
    json_array_foreach (json_at(spec, "podLabels"), i, item) {
        const char *key = json_string_value(item) ?: "";
        json_object_set_new(labels, key, json_string(kube_labels_get(pod->labels, key)));
    }
    const char *const sampling[] = {"frequency", "types", "containers"};
    for (i = 0; i < G_N_ELEMENTS(sampling); i++)
        json_object_set(settings, sampling[i], json_at(spec, sampling[i]));
    if (policy)
        json_object_set_new(
            settings, "policy",
            json_sprintf("%s/%s", policy->resource.namespace, policy->resource.name));
    else
        json_object_set_new(settings, "types", json_array());
    return pod_target_from_json(settings, state->settings.max_frequency);
}

char *marks_desired(const State *state, const PodInfo *pod)
{
    if (!state_allows_pod(state, pod))
        return NULL;
    g_autoptr(PodTarget) target = settings_for(state, pod, policy_for_pod(state, pod));
    const Capture *capture = capture_for_pod(state, pod);
    if (capture) {
        target->capture = g_new(TargetCapture, 1);
        *target->capture = (TargetCapture){g_strdup(capture->id), capture->start, capture->end,
                                           resource_sampling(&capture->resource, state)};
    }
    if (!*target->sampling.types && !target->scrape_count && !capture)
        return NULL;
    identity_resolve(state, pod, target);
    return pod_target_encode(target);
}

bool marks_match(const PodInfo *pod, const char *annotation)
{
    return g_strcmp0(pod->target_label, annotation ? "true" : NULL) == 0 &&
           g_strcmp0(pod_target_annotation(pod), annotation) == 0;
}

json_t *marks_patch(const char *uid, const char *annotation)
{
    return json_pack("{s{ss* s{ss?} s{ss?}}}", "metadata", "uid", uid, "labels", TARGET_LABEL,
                     annotation ? "true" : NULL, "annotations", TARGET_ANNOTATION, annotation);
}
