#include "cli/source/empty.h"

#include "cli/frame/report.h"
#include "cli/frame/suggest.h"
#include "cli/remote/answer.h"
#include "cli/remote/pods.h"
#include "cli/source/query.h"
#include "lib/kube/target.h"
#include "lib/profile/types.h"

#define MAX_NAMESPACES_NAMED 5

/* How a service comes to have profiles of this type, or NULL for a type that Kiln does not know. */
static const char *how_to_get(const char *type)
{
    const KnownType *known = known_type(type);
    if (!known)
        return NULL;
    if (known->thread_states)
        return "the agent samples the types in spec.types of the pod's ProfilingPolicy: add it "
               "there, or take it once with \"capture --type\"";
    if (known->scraped_from)
        return "this type comes from the program itself: name its /debug/pprof port in "
               "spec.scrape of a ProfilingPolicy, push with a Pyroscope SDK, or upload a file";
    return "this type comes from the program itself: push with a Pyroscope SDK, or upload a file";
}

/* For a word such as "heap" or "alloc": the first type that is scraped from it, or starts so. */
static const char *type_meant_by(const char *word)
{
    for (const KnownType *known = KNOWN_TYPES; !known_type(word) && known->type.name; known++)
        if (g_strcmp0(known->scraped_from, word) == 0 || g_str_has_prefix(known->type.name, word))
            return known->type.name;
    return NULL;
}

static void explain_types(const Source *source, const json_t *types, GError **error)
{
    Suggestion suggestion = {.typed = source->type ? source->type : ""};
    size_t index;
    const json_t *type;
    json_array_foreach (types, index, type)
        suggestion_offer(&suggestion, json_string_value(type));

    if (source->type && g_strcmp0(suggestion.best, source->type) != 0) {
        g_autofree char *names = answer_join(types, ", ");
        error_append(error, ": it has only %s", names);
        if (suggestion.best)
            error_hint(error, "did you mean --type %s?", suggestion.best);
        else if (how_to_get(source->type))
            error_hint(error, "%s", how_to_get(source->type));
        else if (type_meant_by(source->type))
            error_hint(error, "did you mean --type %s? If so, %s", type_meant_by(source->type),
                       how_to_get(type_meant_by(source->type)));
    } else if (query_has_filters(source->args)) {
        error_append(error, ": no stack passes the filters");
        error_hint(error, "filters match part of a function's name or file, and case matters");
    } else {
        error_append(error, ": it was being profiled, and was idle");
    }
}

static bool explain_namespace(const Source *source, GError **error)
{
    Source everywhere = *source;
    everywhere.namespace = NULL;
    g_autoptr(GString) path = query_path(&everywhere, "labels", QUERY_SERIES);
    url_append_query(path, "name", "namespace");
    query_append_number(path, "limit", MAX_NAMESPACES_NAMED);
    g_autoptr(json_t) answer = remote_request_json(source->remote, path->str, NULL, NULL);
    const json_t *values = json_at(answer, "values");
    if (!json_array_size(values))
        return false;

    g_autofree char *names = answer_join(values, ", ");
    error_hint(error, "there are some in %s %s%s: add -n %s, or -A",
               json_array_size(values) > 1 ? "the namespaces" : "namespace", names,
               json_is_true(json_at(answer, "more")) ? ", ..." : "",
               json_string_value(json_array_get(values, 0)));
    return true;
}

/* An uploaded file keeps its own time, which may be years ago. */
static bool explain_time(const Source *source, GError **error)
{
    Source always = *source;
    always.range = (Range){.from = "1970-01-02T00:00:00Z", .to = "2200-01-01T00:00:00Z"};
    g_autoptr(GString) path = query_path(&always, "profiles", QUERY_SERIES);
    query_append_number(path, "limit", 1);
    g_autoptr(json_t) answer = remote_request_json(source->remote, path->str, NULL, NULL);
    const json_t *newest = json_array_get(json_at(answer, "profiles"), 0);
    if (newest)
        error_hint(error, "its newest profile is from %s: widen --since, or pass --from and --to",
                   answer_text(newest, "from"));
    return newest != NULL;
}

static bool explain_pods(const Source *source, GError **error)
{
    if (!source->resource || source->resource->cluster_wide || !source->namespace ||
        remote_is_direct(source->remote))
        return false;
    g_autoptr(GError) cause = NULL;
    LiveResource resource = {remote_kube(source->remote, NULL), source->resource, source->namespace,
                             source->resource_name};
    g_autoptr(json_t) pods = pods_of(&resource, &cause);
    if (g_error_matches(cause, KILN_ERROR, KILN_ERROR_NOT_FOUND))
        error_append(error, ": the cluster has no such %s now", source->resource->kind);
    else if (pods && !json_array_size(pods))
        error_append(error, ": it has no pods");
    if (!json_array_size(pods))
        return false;

    size_t index, opted_out = 0;
    const json_t *pod;
    json_array_foreach (pods, index, pod)
        opted_out += pod_opts_out(pod);
    if (opted_out == 1 && json_array_size(pods) == 1)
        error_append(error, ": the pod opts out with " PROFILE_ANNOTATION "=false");
    else if (opted_out == json_array_size(pods))
        error_append(error, ": its %zu pods opt out with " PROFILE_ANNOTATION "=false", opted_out);
    error_hint(error, "%s why pod/%s -n %s", program_name(),
               json_string_at(json_array_get(pods, 0), "metadata.name"), source->namespace);
    return true;
}

void empty_explain(Source *source, GError **error)
{
    g_autofree char *subject = source_describe(source);
    fail_with(error, KILN_ERROR_NOT_FOUND, "no samples of type %s for %s",
              source->type ? source->type : PROFILE_TYPE_CPU.name, subject);

    const json_t *types = source_types(source, NULL);
    if (json_array_size(types)) {
        explain_types(source, types, error);
        return;
    }
    bool explained = explain_pods(source, error) ||
                     (source->namespace && explain_namespace(source, error)) ||
                     explain_time(source, error);
    if (!explained)
        error_hint(error, "\"%s labels service -A\" lists the services that have profiles",
                   program_name());
}
