#include "lib/formats/json_span.h"

#include "lib/base/json.h"

/* These return where the value ends, or NULL if the text does first. */
static const char *skip_string(const char *at, const char *end)
{
    for (at++; at < end; at++) {
        if (*at == '"')
            return at + 1;
        if (*at == '\\' && ++at == end)
            break;
    }
    return NULL;
}

static const char *skip_value(const char *at, const char *end)
{
    if (*at == '"')
        return skip_string(at, end);
    if (*at != '{' && *at != '[') {
        while (++at < end && *at != ',' && *at != ']' && *at != '}' && !g_ascii_isspace(*at))
            continue;
        return at;
    }
    for (size_t depth = 0; at && at < end;) {
        depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
        at = *at == '"' ? skip_string(at, end) : at + 1;
        if (!depth)
            return at;
    }
    return NULL;
}

bool json_span_is_whole(Span text)
{
    text = span_trim(text);
    return span_only(span_head(text, 1), "{[") && skip_value(text.start, text.end) == text.end;
}

/* Also steps through an object, whose names and values then come in turns. */
bool json_span_next(Span *rest, Span *item)
{
    const char *at = rest->start;
    while (at < rest->end && (*at == ',' || *at == ':' || g_ascii_isspace(*at)))
        at++;
    if (at == rest->end || *at == ']' || *at == '}')
        return false;
    rest->start = skip_value(at, rest->end) ?: rest->end;
    *item = (Span){at, rest->start};
    return true;
}

static Span inside(Span value, const char *bracket)
{
    return span_take_prefix(&value, bracket) ? value : (Span){value.end, value.end};
}

Span json_span_items(Span array)
{
    return inside(array, "[");
}

void json_span_members(Span object, const char *const *names, Span *values)
{
    for (size_t i = 0; names[i]; i++)
        values[i] = span_of_string("");
    for (Span rest = inside(object, "{"), name, value;
         json_span_next(&rest, &name) && json_span_next(&rest, &value);)
        for (size_t i = 0; names[i] && span_length(name) >= 2; i++)
            if (span_is((Span){name.start + 1, name.end - 1}, names[i]))
                values[i] = value;
}

StringId json_span_string(Span value, StackTable *table)
{
    if (span_length(value) < 2 || *value.start != '"')
        return 0;
    g_autoptr(json_t) string =
        span_find(value, "\\")
            ? json_loadb(value.start, span_length(value), JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL)
            : NULL;
    if (string)
        return stack_table_add_bytes(table, json_string_value(string), json_string_length(string));
    return stack_table_add_bytes(table, value.start + 1, span_length(value) - 2);
}
