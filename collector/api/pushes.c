/* What Pyroscope's SDKs send. */
#include "collector/api/handlers.h"
#include "collector/pods/sender.h"
#include "lib/base/reserve.h"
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

/* The store looks only at where a profile starts. */
static bool check_ends(const GPtrArray *profiles, int64_t now, GError **error)
{
    for (unsigned i = 0; i < profiles->len; i++) {
        int64_t end = ((const Profile *)profiles->pdata[i])->to;
        if (end <= now + STORE_MAX_AHEAD)
            continue;
        g_autofree char *time = time_format(end);
        g_autofree char *limit = duration_format(STORE_MAX_AHEAD);
        return fail_with(error, KILN_ERROR_LIMIT,
                         "%s is more than %s ahead of the collector: check both machines' clocks",
                         time, limit);
    }
    return true;
}

/* Everything is read and checked before anything is stored. Returns the warnings. */
static GBytes *store_push(ApiCall *call, GPtrArray *(*decode)(const Push *, GError **),
                          GError **error)
{
    Push push = push_from_request(call->request);
    g_autoptr(GPtrArray) profiles = decode(&push, error);
    if (!profiles || !memory_reserve(0, error) || !check_ends(profiles, push.now, error) ||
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
