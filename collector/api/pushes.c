/* What Pyroscope's SDKs send. */
#include "collector/api/handlers.h"
#include "collector/pods/sender.h"
#include "lib/base/text.h"
#include "lib/net/server/connect.h"
#include "lib/push/push.h"

#define MAX_WARNINGS 8

/* Puts each in a header, and returns them as lines. */
static GBytes *tell_warnings(HttpRequest *request, const GPtrArray *profiles)
{
    g_autoptr(GHashTable) told = g_hash_table_new(g_str_hash, g_str_equal);
    GString *lines = g_string_new(NULL);
    for (unsigned i = 0; i < profiles->len; i++) {
        const GPtrArray *warnings = ((const Profile *)profiles->pdata[i])->warnings;
        for (unsigned w = 0; w < warnings->len && g_hash_table_size(told) < MAX_WARNINGS; w++) {
            if (!g_hash_table_add(told, warnings->pdata[w]))
                continue;
            g_autofree char *text = text_printable(warnings->pdata[w]);
            g_autofree char *ascii = g_str_to_ascii(text, "C");
            http_add_header(request, "X-Kiln-Warning", ascii);
            g_string_append_printf(lines, "warning: %s\n", text);
        }
    }
    return g_string_free_to_bytes(lines);
}

/* Everything is read and checked before anything is stored. Returns the warnings. */
static GBytes *store_push(ApiCall *call, GPtrArray *(*decode)(const Push *, GError **),
                          GError **error)
{
    Push push = push_from_request(call->request);
    g_autoptr(GPtrArray) profiles = decode(&push, error);
    if (!profiles ||
        !sender_label_profiles(call->collector->pods, call->request, call->scope, profiles,
                               error) ||
        !collector_deposit(call->collector, profiles, error))
        return NULL;
    return tell_warnings(call->request, profiles);
}

bool handle_ingest(ApiCall *call, GError **error)
{
    g_autoptr(GBytes) warnings = store_push(call, push_decode_ingest, error);
    if (warnings)
        http_respond(call->request, 200, "text/plain; charset=utf-8", warnings);
    return warnings;
}

bool handle_push(ApiCall *call, GError **error)
{
    g_autoptr(GBytes) warnings = store_push(call, push_decode_rpc, error);
    if (warnings)
        connect_respond_empty(call->request);
    return warnings;
}
