#include "cli/remote/answer.h"

#include "lib/base/time.h"

const char *answer_text(const json_t *object, const char *path)
{
    const char *text = json_string_at(object, path);
    return text ? text : "";
}

double answer_number(const json_t *object, const char *path)
{
    return json_number_value(json_at(object, path));
}

int64_t answer_time(const json_t *object, const char *path)
{
    int64_t time = 0;
    return time_parse(answer_text(object, path), 0, &time, NULL) ? time : 0;
}

char *answer_join(const json_t *array, const char *separator)
{
    GString *text = g_string_new(NULL);
    size_t index;
    const json_t *item;
    json_array_foreach (array, index, item)
        if (json_is_string(item))
            g_string_append_printf(text, "%s%s", index ? separator : "", json_string_value(item));
    return g_string_free(text, FALSE);
}

void answer_exact_cell(Table *table, const json_t *number)
{
    if (json_is_integer(number))
        table_cell(table, "%" JSON_INTEGER_FORMAT, json_integer_value(number));
    else if (json_is_real(number))
        table_cell(table, "%.15g", json_real_value(number));
    else
        table_text(table, NULL);
}

bool answer_is_snapshot(const json_t *answer)
{
    const char *unit = answer_text(answer, "rate_unit");
    return *unit && !g_str_equal(unit, "cores") && !g_str_has_suffix(unit, "/s");
}

bool answer_has_namespaces(const json_t *groups)
{
    return json_string_at(json_array_get(groups, 0), "namespace");
}

bool answer_spans_namespaces(const json_t *groups)
{
    const char *first = answer_text(json_array_get(groups, 0), "namespace");
    size_t index;
    const json_t *group;
    json_array_foreach (groups, index, group)
        if (!g_str_equal(answer_text(group, "namespace"), first))
            return true;
    return false;
}
