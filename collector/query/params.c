#include "collector/query/params.h"

#include "lib/base/text.h"
#include "lib/base/time.h"

struct Params {
    json_t *values;
    GPtrArray *asked; /* names, in order */
    GPtrArray *lists; /* what params_list has returned */
    GError *error;
};

Params *params_new(json_t *values)
{
    Params *params = g_new(Params, 1);
    *params = (Params){json_incref(values), g_ptr_array_new_with_free_func(g_free),
                       g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev)};
    return params;
}

void params_free(Params *params)
{
    json_decref(params->values);
    g_ptr_array_unref(params->asked);
    g_ptr_array_unref(params->lists);
    g_clear_error(&params->error);
    g_free(params);
}

void params_fail(Params *params, const char *name, GError *error)
{
    if (params->error) {
        g_error_free(error);
        return;
    }
    g_prefix_error(&error, "%s: ", name);
    params->error = error;
}

void params_reject(Params *params, const char *name, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    params_fail(params, name, g_error_new_valist(KILN_ERROR, KILN_ERROR_USAGE, format, arguments));
    va_end(arguments);
}

static bool was_asked(const Params *params, const char *name)
{
    return g_ptr_array_find_with_equal_func(params->asked, name, g_str_equal, NULL);
}

static void add_text(Params *params, const char *name, const json_t *value, GPtrArray *texts)
{
    if (json_is_object(value) || json_is_array(value))
        params_reject(params, name, "expected a string or a number");
    else if (json_is_number(value) || json_is_boolean(value))
        g_ptr_array_add(texts, json_to_text(value));
    else if (json_string_length(value))
        g_ptr_array_add(texts, g_strdup(json_string_value(value)));
}

char **params_list(Params *params, const char *name)
{
    if (!was_asked(params, name))
        g_ptr_array_add(params->asked, g_strdup(name));

    const json_t *value = json_object_get(params->values, name);
    g_autoptr(GPtrArray) texts = g_ptr_array_new();
    for (size_t i = 0; i < json_array_size(value); i++)
        add_text(params, name, json_array_get(value, i), texts);
    if (!json_is_array(value))
        add_text(params, name, value, texts);
    if (!texts->len)
        return NULL;
    g_ptr_array_add(texts, NULL);
    char **list = (char **)g_ptr_array_steal(texts, NULL);
    g_ptr_array_add(params->lists, list);
    return list;
}

const char *params_text(Params *params, const char *name, const char *fallback)
{
    char **list = params_list(params, name);
    if (list && list[1])
        params_reject(params, name, "may be given only once");
    return list ? list[0] : fallback;
}

unsigned params_count(Params *params, const char *name, unsigned fallback, unsigned max)
{
    const char *text = params_text(params, name, NULL);
    guint64 count;
    if (text && g_ascii_string_to_unsigned(text, 10, 0, max, &count, NULL))
        return count;
    if (text)
        params_reject(params, name, "expected a whole number from 0 to %u, not \"%s\"", max, text);
    return fallback;
}

double params_percent(Params *params, const char *name, double fallback)
{
    const char *text = params_text(params, name, NULL);
    if (!text)
        return fallback;
    char *end;
    double percent = g_ascii_strtod(text, &end);
    if (percent > 0 && percent <= 100 && (!*end || g_str_equal(end, "%")))
        return percent;
    params_reject(params, name, "expected a percentage above 0 and up to 100, not \"%s\"", text);
    return fallback;
}

bool params_flag(Params *params, const char *name, bool fallback)
{
    if (!params_text(params, name, NULL))
        return fallback;
    return params_choice(params, name, (const char *[]){"false", "true", NULL});
}

int64_t params_time(Params *params, const char *name, int64_t now, int64_t fallback)
{
    const char *text = params_text(params, name, NULL);
    GError *error = NULL;
    int64_t time;
    if (text && time_parse(text, now, &time, &error))
        return time;
    if (error)
        params_fail(params, name, error);
    return fallback;
}

int64_t params_duration(Params *params, const char *name, int64_t fallback)
{
    const char *text = params_text(params, name, NULL);
    GError *error = NULL;
    int64_t duration;
    if (text && duration_parse(text, &duration, &error))
        return duration;
    if (error)
        params_fail(params, name, error);
    return fallback;
}

unsigned params_choice(Params *params, const char *name, const char *const *choices)
{
    const char *text = params_text(params, name, choices[0]);
    for (unsigned i = 0; choices[i]; i++)
        if (g_str_equal(text, choices[i]))
            return i;
    g_autofree char *expected = g_strjoinv(", ", (char **)choices);
    params_reject(params, name, "expected one of %s, not \"%s\"", expected, text);
    return 0;
}

bool params_check(Params *params, GError **error)
{
    if (params->error) {
        g_propagate_error(error, g_error_copy(params->error));
        return false;
    }
    const char *name;
    json_t *value;
    json_object_foreach (params->values, name, value) {
        if (was_asked(params, name))
            continue;
        if (!params->asked->len)
            return fail_with(error, KILN_ERROR_USAGE, "unknown parameter \"%s\"; expected none",
                             name);
        g_autofree char *expected = text_join(", ", params->asked);
        return fail_with(error, KILN_ERROR_USAGE, "unknown parameter \"%s\"; expected one of %s",
                         name, expected);
    }
    return true;
}
