#include "controller/policy.h"

void *policy_from_json(json_t *object)
{
    Policy *policy = g_new0(Policy, 1);
    resource_init(&policy->resource, object, TARGET_DEFAULT_FREQUENCY);
    policy->priority = json_integer_value(json_at(object, "spec.priority"));
    const json_t *namespaces = json_at(object, "spec.namespaceSelector");
    g_autoptr(GError) error = NULL;
    if (json_is_object(namespaces))
        policy->namespace_selector = label_selector_from_json(namespaces, &error);
    if (error && !policy->resource.problem)
        policy->resource.problem = g_strconcat("spec.namespaceSelector: ", error->message, NULL);
    return policy;
}

void policy_free(void *item)
{
    Policy *policy = item;
    resource_clear(&policy->resource);
    label_selector_free(policy->namespace_selector);
    g_free(policy);
}

static bool oversteps(const State *state, const Policy *policy)
{
    return policy->namespace_selector &&
           !g_str_equal(policy->resource.namespace, state->settings.namespace);
}

static bool covers_namespace(const State *state, const Policy *policy, const char *namespace)
{
    if (!policy->namespace_selector)
        return g_str_equal(policy->resource.namespace, namespace);
    /* Until the namespace is in view, a NotIn on its labels would match by mistake. */
    char *const *labels = state_get(state, KIND_NAMESPACE, NULL, namespace);
    return !oversteps(state, policy) &&
           (labels || label_selector_size(policy->namespace_selector) == 0) &&
           label_selector_matches(policy->namespace_selector, labels);
}

static bool selects(const State *state, const Policy *policy, const PodInfo *pod)
{
    return covers_namespace(state, policy, pod->namespace) &&
           resource_matches(&policy->resource, pod) && state_allows_pod(state, pod);
}

static unsigned specificity(const Policy *policy)
{
    return label_selector_size(policy->resource.selector) +
           (policy->namespace_selector ? label_selector_size(policy->namespace_selector) : 0);
}

static bool outranks(const Policy *a, const Policy *b)
{
    if (a->priority != b->priority)
        return a->priority > b->priority;
    if (!a->namespace_selector != !b->namespace_selector)
        return !a->namespace_selector;
    if (specificity(a) != specificity(b))
        return specificity(a) > specificity(b);
    return strcmp(a->resource.name, b->resource.name) < 0;
}

const Policy *policy_for_pod(const State *state, const PodInfo *pod)
{
    const Policy *best = NULL;
    const Policy *policy;
    for (Each each = state_each(state, KIND_POLICY); each_next(&each, &policy);)
        if (selects(state, policy, pod) && (!best || outranks(policy, best)))
            best = policy;
    return best;
}

typedef struct {
    unsigned matched;
    unsigned active;
    const Policy *rival; /* the highest-ranking policy that takes some of its pods */
} Tally;

static Tally count_pods(const State *state, const Policy *policy)
{
    Tally tally = {0};
    const PodInfo *pod;
    for (Each each = state_each(state, KIND_POD); each_next(&each, &pod);) {
        if (pod->finished || !selects(state, policy, pod))
            continue;
        const Policy *winner = policy_for_pod(state, pod);
        tally.matched++;
        if (winner == policy)
            tally.active++;
        else if (!tally.rival || outranks(winner, tally.rival))
            tally.rival = winner;
    }
    return tally;
}

static const char *reserved_pod_label(const Policy *policy)
{
    size_t i;
    json_t *key;
    json_array_foreach (json_at(policy->resource.object, "spec.podLabels"), i, key) {
        g_autofree char *name = label_name_sanitize(json_string_value(key) ?: "");
        if (pod_target_label_is_reserved(name))
            return json_string_value(key);
    }
    return NULL;
}

/* Why the policy has no effect, with `message`; NULL if it has. */
static const char *refusal(const State *state, const Policy *policy, GString *message)
{
    const Resource *resource = &policy->resource;
    if (resource->problem) {
        g_string_assign(message, resource->problem);
        return "InvalidSpec";
    }
    if (oversteps(state, policy)) {
        g_string_printf(message,
                        "only a policy in the namespace %s may have a namespaceSelector; remove it",
                        state->settings.namespace);
        return "NamespaceSelectorNotAllowed";
    }
    if (!policy->namespace_selector && !state_allows_namespace(state, resource->namespace)) {
        g_string_printf(message, "Kiln's administrator excludes the namespace %s",
                        resource->namespace);
        return "NamespaceExcluded";
    }
    return NULL;
}

static const char *describe_effect(const State *state, const Policy *policy, GString *message)
{
    const Resource *resource = &policy->resource;
    g_autofree char *types = g_strjoinv(", ", resource->sampling.types);
    g_autofree char *rate = resource_describe_rate(resource, state);
    if (*types)
        g_string_printf(message, "samples %s at %s", types, rate);
    else
        g_string_assign(message, "samples nothing");
    if (json_array_size(json_at(resource->object, "spec.scrape")))
        g_string_append(message, "; scrapes pprof endpoints");
    const char *reserved = reserved_pod_label(policy);
    if (reserved)
        g_string_append_printf(message, "; does not copy the pod label %s, a name that Kiln uses",
                               reserved);
    return resource->sampling.frequency > state->settings.max_frequency ? "FrequencyCapped"
                                                                        : "Applied";
}

json_t *policy_status(const State *state, const Policy *policy, int64_t now)
{
    const Resource *resource = &policy->resource;
    Tally tally = count_pods(state, policy);
    json_t *status =
        json_pack("{sI si si si}", "observedGeneration", resource->generation, "matchedPods",
                  tally.matched, "activePods", tally.active, "frequency",
                  MIN(resource->sampling.frequency, state->settings.max_frequency));

    g_autoptr(GString) message = g_string_new("");
    const char *refused = refusal(state, policy, message);
    const char *reason = refused ?: describe_effect(state, policy, message);
    resource_add_condition(resource, status, "Ready", !refused, reason, message->str, now);

    if (tally.rival)
        g_string_printf(message, "%s/%s takes precedence for %s of its pods",
                        tally.rival->resource.namespace, tally.rival->resource.name,
                        tally.active ? "some" : "all");
    else
        g_string_assign(message, "no other policy takes precedence");
    resource_add_condition(resource, status, "Overridden", tally.rival,
                           tally.rival ? "Overridden" : "NoOverlap", message->str, now);
    return status;
}
