#include "cli/view/answer.h"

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

const json_t *answer_find(const json_t *array, const char *member, const char *value)
{
    size_t index;
    const json_t *item;
    json_array_foreach (array, index, item)
        if (g_str_equal(answer_text(item, member), value))
            return item;
    return NULL;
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
