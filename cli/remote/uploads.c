#include "cli/remote/uploads.h"

#include "lib/base/error.h"

bool uploads_set_namespace(const Args *args, Remote *remote, Labels *labels, GError **error)
{
    const char *labelled = labels_get(labels, "namespace"), *namespace = NULL;
    if (*labelled && !args_given(args, "namespace"))
        return true;
    if (!remote_namespace(remote, &namespace, error))
        return false;
    if (*labelled && g_strcmp0(labelled, namespace) != 0)
        return fail_with(error, KILN_ERROR_USAGE, "-n and --label namespace=%s disagree", labelled);
    labels_set(labels, "namespace", namespace);
    return true;
}

json_t *uploads_send(Remote *remote, GBytes *file, const char *type, const Labels *labels,
                     GError **error)
{
    g_autoptr(GString) path = g_string_new("/api/v1/profiles");
    for (unsigned i = 0; i < labels->count; i++) {
        g_autofree char *pair =
            g_strconcat(labels->items[i].name, "=", labels->items[i].value, NULL);
        url_append_query(path, "label", pair);
    }
    if (type)
        url_append_query(path, "type", type);
    return remote_request_json(remote, path->str, file, error);
}
