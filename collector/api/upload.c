#include "collector/api/handlers.h"
#include "collector/ingest/import.h"

static Labels *read_labels(ApiCall *call, GError **error)
{
    char **pairs = params_list(call->params, "label");
    if (!params_check(call->params, error))
        return NULL;
    g_autoptr(Labels) labels = labels_new();
    for (; pairs && *pairs; pairs++)
        if (!labels_set_pair(labels, *pairs, error))
            return NULL;
    return scope_claim(call->scope, labels, error) ? g_steal_pointer(&labels) : NULL;
}

bool handle_upload(ApiCall *call, GError **error)
{
    const char *type = params_text(call->params, "type", NULL);
    g_autoptr(Labels) labels = read_labels(call, error);
    if (!labels)
        return false;
    const char *media_type = http_request_header(call->request, "Content-Type");
    if (media_type && g_str_has_prefix(media_type, "multipart/"))
        return fail_with(
            error, KILN_ERROR_USAGE,
            "send the file itself as the body, not in a form: curl --data-binary @FILE");

    Collector *collector = call->collector;
    g_autoptr(json_t) reply =
        import_file(collector->store, http_request_body(call->request), type, labels, error);
    if (!reply)
        return false;

    int64_t from, to;
    if (time_parse(json_string_at(reply, "from"), call->context.now, &from, NULL) &&
        time_parse(json_string_at(reply, "to"), call->context.now, &to, NULL))
        collector_note_stored(collector, from, to);
    http_respond_json(call->request, 200, reply);
    return true;
}
