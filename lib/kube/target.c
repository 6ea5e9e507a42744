#include "lib/kube/target.h"

#include "lib/base/time.h"
#include "lib/profile/types.h"

#define MAX_LIST_ITEMS 64
#define MAX_NAME_BYTES 512
#define DEFAULT_SCRAPE_PATH "/debug/pprof"
#define PATH_CHARACTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "/._~-"

static const struct {
    const char *key;
    size_t offset;
} STRINGS[] = {
    {"policy", offsetof(PodTarget, policy)},
    {"service", offsetof(PodTarget, service)},
    {"services", offsetof(PodTarget, services)},
    {"workload", offsetof(PodTarget, workload)},
    {"workloadKind", offsetof(PodTarget, workload_kind)},
    {"job", offsetof(PodTarget, job)},
    {"revision", offsetof(PodTarget, revision)},
    {"zone", offsetof(PodTarget, zone)},
    {"cluster", offsetof(PodTarget, cluster)},
    {"warning", offsetof(PodTarget, warning)},
};

#define STRING_AT(target, index) G_STRUCT_MEMBER(char *, target, STRINGS[index].offset)

bool pod_target_label_is_reserved(const char *name)
{
    const char *const reserved[] = {
        "service", "services", "namespace", "pod",     "container",     "node",    "workload",
        "job",     "revision", "image",     "version", "zone",          "cluster", "workload_kind",
        "source",  "capture",  "thread",    "process", NODE_UNIT_LABEL, NULL};
    return g_str_has_prefix(name, "__") || g_strv_contains(reserved, name);
}

PodTarget *pod_target_new(void)
{
    PodTarget *target = g_new0(PodTarget, 1);
    target->labels = labels_new();
    return target;
}

static void sampling_clear(TargetSampling *sampling)
{
    g_strfreev(sampling->types);
    g_strfreev(sampling->containers);
}

void pod_target_free(PodTarget *target)
{
    if (!target)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(STRINGS); i++)
        g_free(STRING_AT(target, i));
    labels_free(target->labels);
    sampling_clear(&target->sampling);
    if (target->capture) {
        g_free(target->capture->id);
        sampling_clear(&target->capture->sampling);
        g_free(target->capture);
    }
    for (unsigned i = 0; i < target->scrape_count; i++) {
        g_free(target->scrapes[i].container);
        g_free(target->scrapes[i].path);
        g_strfreev(target->scrapes[i].profiles);
    }
    g_free(target);
}

static json_t *encode_list(char *const *list)
{
    json_t *array = json_array();
    for (; list && *list; list++)
        json_array_append_new(array, json_text(*list));
    return array;
}

static void encode_sampling(json_t *object, const TargetSampling *sampling)
{
    json_object_set_new(object, "frequency", json_integer(sampling->frequency));
    json_object_set_new(object, "types", encode_list(sampling->types));
    if (sampling->containers && *sampling->containers)
        json_object_set_new(object, "containers", encode_list(sampling->containers));
}

static json_t *encode_capture(const TargetCapture *capture)
{
    g_autofree char *start = time_format(capture->start);
    g_autofree char *end = time_format(capture->end);
    json_t *object = json_pack("{ss ss ss}", "id", capture->id, "start", start, "end", end);
    encode_sampling(object, &capture->sampling);
    return object;
}

static json_t *encode_scrapes(const PodTarget *target)
{
    json_t *array = json_array();
    for (unsigned i = 0; i < target->scrape_count; i++) {
        const TargetScrape *scrape = &target->scrapes[i];
        json_array_append_new(
            array,
            json_pack("{si ss* ss ss* so si}", "port", scrape->port, "container", scrape->container,
                      "scheme", scrape->https ? "https" : "http", "path", scrape->path, "profiles",
                      encode_list(scrape->profiles), "intervalSeconds", scrape->interval_seconds));
    }
    return array;
}

char *pod_target_encode(const PodTarget *target)
{
    g_autoptr(json_t) object = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(STRINGS); i++)
        if (STRING_AT(target, i))
            json_object_set_new(object, STRINGS[i].key, json_text(STRING_AT(target, i)));
    encode_sampling(object, &target->sampling);
    if (target->labels->count)
        json_object_set_new(object, "labels", labels_to_json(target->labels));
    if (target->capture)
        json_object_set_new(object, "capture", encode_capture(target->capture));
    if (target->scrape_count)
        json_object_set_new(object, "scrape", encode_scrapes(target));
    return json_to_text(object);
}

static char *parse_string(const json_t *value, size_t max_bytes)
{
    const char *text = json_string_value(value);
    return text && *text && strlen(text) <= max_bytes ? g_strdup(text) : NULL;
}

static unsigned parse_number(const json_t *value, unsigned fallback, unsigned max)
{
    json_int_t number = json_integer_value(value);
    return MIN(number > 0 ? number : fallback, max);
}

static bool is_scraped(const char *profile)
{
    for (const KnownType *known = KNOWN_TYPES; known->type.name; known++)
        if (g_strcmp0(known->scraped_from, profile) == 0)
            return true;
    return false;
}

/* The distinct strings that are `known`, if that is given. `fallback` is separated by commas. */
static char **parse_list(const json_t *array, bool (*known)(const char *), const char *fallback)
{
    if (!json_is_array(array))
        return g_strsplit(fallback, ",", -1);
    size_t size = MIN(json_array_size(array), MAX_LIST_ITEMS);
    char **list = g_new0(char *, size + 1);
    for (size_t i = 0, count = 0; i < size; i++) {
        g_autofree char *item = parse_string(json_array_get(array, i), MAX_NAME_BYTES);
        if (item && (!known || known(item)) && !g_strv_contains((const char *const *)list, item))
            list[count++] = g_steal_pointer(&item);
    }
    return list;
}

static TargetSampling parse_sampling(const json_t *object, unsigned max_frequency)
{
    return (TargetSampling){
        .frequency =
            parse_number(json_at(object, "frequency"), TARGET_DEFAULT_FREQUENCY, max_frequency),
        .types = parse_list(json_at(object, "types"), type_is_sampled, "cpu"),
        .containers = parse_list(json_at(object, "containers"), NULL, ""),
    };
}

static TargetCapture *parse_capture(const json_t *object, unsigned max_frequency)
{
    TargetCapture capture = {0};
    if (!time_parse(json_string_at(object, "start") ?: "", 0, &capture.start, NULL) ||
        !time_parse(json_string_at(object, "end") ?: "", 0, &capture.end, NULL) ||
        capture.end <= capture.start ||
        !(capture.id = parse_string(json_at(object, "id"), MAX_NAME_BYTES)))
        return NULL;
    capture.sampling = parse_sampling(object, max_frequency);
    return g_memdup2(&capture, sizeof capture);
}

static void parse_scrape(PodTarget *target, const json_t *object)
{
    json_int_t port = json_integer_value(json_at(object, "port"));
    g_autofree char *path =
        parse_string(json_at(object, "path"), MAX_NAME_BYTES) ?: g_strdup(DEFAULT_SCRAPE_PATH);
    if (port < 1 || port > G_MAXUINT16 || *path != '/' || path[strspn(path, PATH_CHARACTERS)] ||
        target->scrape_count == TARGET_MAX_SCRAPES)
        return;
    for (size_t end = strlen(path); end > 0 && path[end - 1] == '/'; end--)
        path[end - 1] = '\0';
    target->scrapes[target->scrape_count++] = (TargetScrape){
        .port = port,
        .container = parse_string(json_at(object, "container"), MAX_NAME_BYTES),
        .https = g_strcmp0(json_string_at(object, "scheme"), "https") == 0,
        .path = g_steal_pointer(&path),
        .profiles = parse_list(json_at(object, "profiles"), is_scraped,
                               "heap,allocs,goroutine,mutex,block"),
        .interval_seconds =
            parse_number(json_at(object, "intervalSeconds"), TARGET_DEFAULT_SCRAPE_SECONDS, 3600),
    };
}

static void parse_labels(Labels *labels, json_t *object)
{
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value) {
        if (labels->count == TARGET_MAX_COPIED_LABELS)
            return;
        g_autofree char *name = label_name_sanitize(key);
        g_autofree char *text = parse_string(value, MAX_NAME_BYTES);
        if (*key && strlen(name) <= MAX_LABEL_NAME_BYTES && !pod_target_label_is_reserved(name))
            labels_set(labels, name, text);
    }
}

PodTarget *pod_target_from_json(const json_t *object, unsigned max_frequency)
{
    if (!json_is_object(object))
        return NULL;
    PodTarget *target = pod_target_new();
    for (size_t i = 0; i < G_N_ELEMENTS(STRINGS); i++)
        STRING_AT(target, i) = parse_string(json_at(object, STRINGS[i].key), MAX_LABEL_VALUE_BYTES);
    parse_labels(target->labels, json_at(object, "labels"));
    target->sampling = parse_sampling(object, max_frequency);
    target->capture = parse_capture(json_at(object, "capture"), max_frequency);
    size_t i;
    json_t *scrape;
    json_array_foreach (json_at(object, "scrape"), i, scrape)
        parse_scrape(target, scrape);
    return target;
}

PodTarget *pod_target_parse(const char *text, unsigned max_frequency)
{
    g_autoptr(json_t) object = text ? json_loads(text, 0, NULL) : NULL;
    return pod_target_from_json(object, max_frequency);
}

PodTarget *pod_target_from_pod(const json_t *pod, unsigned max_frequency)
{
    const json_t *annotations = json_at(pod, "metadata.annotations");
    if (pod_target_opts_out(json_string_value(json_object_get(annotations, PROFILE_ANNOTATION))))
        return NULL;
    return pod_target_parse(json_string_value(json_object_get(annotations, TARGET_ANNOTATION)),
                            max_frequency);
}

bool pod_target_opts_out(const char *profile_annotation)
{
    g_autofree char *value = g_ascii_strdown(profile_annotation ?: "", -1);
    const char *const refusals[] = {"false", "no", "off", "0", NULL};
    return g_strv_contains(refusals, g_strstrip(value));
}

bool target_sampling_covers(const TargetSampling *sampling, const char *container, const char *type)
{
    const char *const *containers = (const char *const *)sampling->containers;
    return g_strv_contains((const char *const *)sampling->types, type) &&
           (!*containers || (container && g_strv_contains(containers, container)));
}
