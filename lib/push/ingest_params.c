#include "lib/push/ingest_params.h"

#include "lib/base/error.h"
#include "lib/formats/runtime_types.h"
#include "lib/push/batch.h"

#define DEFAULT_SAMPLE_RATE 100

static const char *text_of(const json_t *query, const char *name)
{
    return json_string_value(json_array_get(json_object_get(query, name), 0)) ?: "";
}

/* `list` is "a=1,b=2}". */
static bool read_tags(Labels *tags, char *list, GError **error)
{
    char *end = strrchr(list, '}');
    if (!end || end[1])
        return fail_with(error, KILN_ERROR_USAGE, "name: expected it to end with }");
    *end = '\0';
    g_auto(GStrv) pairs = g_strsplit(list, ",", -1);
    for (char **pair = pairs; *pair; pair++) {
        if (!*g_strstrip(*pair))
            continue;
        char *equals = strchr(*pair, '=');
        if (!equals || equals == *pair)
            return fail_with(error, KILN_ERROR_USAGE, "name: expected label=value, not \"%s\"",
                             *pair);
        *equals = '\0';
        if (!push_tag(tags, g_strstrip(*pair), g_strstrip(equals + 1), error))
            return false;
    }
    return true;
}

static bool read_name(IngestParams *params, const char *name, GError **error)
{
    g_autofree char *application = g_strstrip(g_strdup(name));
    char *brace = strchr(application, '{');
    if (brace) {
        *brace = '\0';
        if (!read_tags(params->tags, brace + 1, error))
            return false;
    }
    char *dot = strrchr(g_strstrip(application), '.');
    params->type = dot ? runtime_type_named(dot + 1) : NULL;
    if (dot && params->type)
        *dot = '\0';
    if (*labels_get(params->tags, "service_name"))
        return true;
    return *application ? push_tag(params->tags, "service_name", application, error)
                        : fail_with(error, KILN_ERROR_USAGE,
                                    "name: is required, such as shop or shop{region=eu}");
}

static bool read_time(const json_t *query, const char *name, int64_t now, int64_t *time,
                      GError **error)
{
    const char *text = text_of(query, name);
    if (!*text || time_parse(text, now, time, error))
        return true;
    g_prefix_error(error, "%s: ", name);
    return false;
}

bool ingest_params_read(IngestParams *params, const json_t *query, int64_t now, GError **error)
{
    guint64 rate = DEFAULT_SAMPLE_RATE;
    g_ascii_string_to_unsigned(text_of(query, "sampleRate"), 10, 1, NS_PER_SECOND, &rate, NULL);
    *params = (IngestParams){.tags = labels_new(),
                             .format = text_of(query, "format"),
                             .units = text_of(query, "units"),
                             .period = NS_PER_SECOND / (int64_t)rate};
    return read_name(params, text_of(query, "name"), error) &&
           read_time(query, "from", now, &params->from, error) &&
           read_time(query, "until", now, &params->until, error);
}

void ingest_params_clear(IngestParams *params)
{
    g_clear_pointer(&params->tags, labels_free);
}
