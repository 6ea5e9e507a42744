#include "lib/push/ingest_params.h"

#include "lib/base/error.h"
#include "lib/formats/runtime_types.h"
#include "lib/profile/units.h"
#include "lib/push/batch.h"

#define MIN_SAMPLE_RATE 0.001

static const char *const NAMES[] = {"name",  "from",       "until",           "format",
                                    "units", "sampleRate", "aggregationType", NULL};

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

/* The parameter that a slip such as "sample_rate" or "to" stands for, or NULL. */
static const char *name_meant(const char *given)
{
    g_auto(GStrv) words = g_strsplit_set(given, "_-", -1);
    g_autofree char *joined = g_strjoinv("", words);
    for (const char *const *name = NAMES; *name; name++)
        if (g_ascii_strcasecmp(joined, *name) == 0)
            return *name;
    return g_str_equal(given, "to") ? "until" : g_str_equal(given, "unit") ? "units" : NULL;
}

/* Other names pass, as SDKs add their own. */
static bool check_names(const json_t *query, GError **error)
{
    const char *given;
    json_t *values;
    json_object_foreach ((json_t *)query, given, values) {
        const char *name = name_meant(given);
        if (name && !g_str_equal(name, given))
            return fail_with(error, KILN_ERROR_USAGE, "%s: the parameter is called %s", given,
                             name);
        for (size_t i = 1; name && i < json_array_size(values); i++)
            if (!json_equal(json_array_get(values, i), json_array_get(values, 0)))
                return fail_with(error, KILN_ERROR_USAGE, "%s: is given twice, with two values",
                                 name);
    }
    return true;
}

static bool read_time(const json_t *query, const char *name, int64_t now, int64_t *time,
                      GError **error)
{
    const char *text = text_of(query, name);
    if (*text && !time_parse(text, now, time, error)) {
        g_prefix_error(error, "%s: ", name);
        return false;
    }
    return *time >= 0 || fail_with(error, KILN_ERROR_USAGE, "%s: %s is before 1970", name, text);
}

static bool read_times(StatedTimes *times, const json_t *query, int64_t now, GError **error)
{
    /* Its first versions sent seconds, and kept to the clock. */
    times->from_go_sdk = g_str_equal(text_of(query, "spyName"), "gospy") &&
                         strspn(text_of(query, "from"), G_CSET_DIGITS) >= 19;
    return read_time(query, "from", now, &times->from, error) &&
           read_time(query, "until", now, &times->until, error);
}

static bool read_rate(IngestParams *params, const char *text, GError **error)
{
    if (!*text)
        return true;
    char *end;
    double rate = g_ascii_strtod(text, &end);
    if (*end || text[strspn(text, G_CSET_DIGITS ".eE+-")] ||
        (rate != 0 && (rate < MIN_SAMPLE_RATE || rate > NS_PER_SECOND)))
        return fail_with(error, KILN_ERROR_USAGE,
                         "sampleRate: expected samples a second, from 0.001 to 1e9, not \"%s\"",
                         text);
    params->zero_rate = rate == 0;
    params->period = rate == 0 ? 0 : NS_PER_SECOND / rate;
    return true;
}

static bool read_units(IngestParams *params, GError **error)
{
    const char *units = params->units;
    if (!*units || g_str_equal(units, "samples"))
        return true;
    const char *const counts[] = {"objects", "goroutines", "lock_samples", "exceptions", NULL};
    params->unit = g_strv_contains(counts, units)           ? "count"
                   : g_str_equal(units, "lock_nanoseconds") ? "nanoseconds"
                                                            : units;
    double factor;
    return g_strv_contains((const char *[]){"nanoseconds", "bytes", "count", NULL},
                           unit_base(params->unit, &factor)) ||
           fail_with(error, KILN_ERROR_USAGE,
                     "units: expected samples, objects, goroutines, lock_samples, or a unit of "
                     "time or size such as nanoseconds or bytes, not \"%s\"",
                     units);
}

bool ingest_read_aggregation(const char *name, const char *text, bool *averaged, GError **error)
{
    *averaged = g_str_equal(text, "average");
    return *averaged || !*text || g_str_equal(text, "sum") ||
           fail_with(error, KILN_ERROR_USAGE, "%s: expected sum or average, not \"%s\"", name,
                     text);
}

bool ingest_params_read(IngestParams *params, const json_t *query, int64_t now, GError **error)
{
    *params = (IngestParams){
        .tags = labels_new(), .format = text_of(query, "format"), .units = text_of(query, "units")};
    return check_names(query, error) && read_name(params, text_of(query, "name"), error) &&
           read_times(&params->times, query, now, error) &&
           read_rate(params, text_of(query, "sampleRate"), error) && read_units(params, error) &&
           ingest_read_aggregation("aggregationType", text_of(query, "aggregationType"),
                                   &params->averaged, error);
}

void ingest_params_clear(IngestParams *params)
{
    g_clear_pointer(&params->tags, labels_free);
}
