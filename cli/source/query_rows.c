#include "cli/source/query_rows.h"

#include "cli/source/empty.h"

json_t *query_rows(Source *source, const GString *path, const char *rows, GError **error)
{
    g_autoptr(json_t) answer = remote_request_json(source->remote, path->str, NULL, error);
    if (!answer)
        return NULL;
    size_t index;
    const json_t *warning;
    json_array_foreach (json_at(answer, "warnings"), index, warning)
        query_warn(json_string_value(warning));
    if (json_array_size(json_at(answer, rows)))
        return g_steal_pointer(&answer);
    empty_explain(source, error);
    return NULL;
}
