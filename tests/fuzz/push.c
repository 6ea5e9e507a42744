/* One push, by either route, either gives an error or profiles that a store takes and gives back.
 */
#include "lib/push/push.h"

#include "collector/ingest/deposit.h"
#include "tests/fuzz/support/fuzz.h"

/* A parameter is "name=value". The parts of the body are joined, so that a profile inside a form
 * can be changed as a message. With an RPC_BODY, it is a call of PusherService. */
enum {
    PARAMETER = 1,
    CONTENT_TYPE,
    CONTENT_ENCODING,
    BODY_PART,
    RPC_BODY
};

static void add_parameter(json_t *params, char *text)
{
    char *value = strchr(text, '=');
    if (!value || !g_utf8_validate(text, -1, NULL))
        return;
    *value++ = '\0';
    json_array_append_new(json_object_get(params, text) ?: json_add_array(params, text),
                          json_string(value));
}

/* As the route does, it refuses what ends too far ahead. */
static void store(const GPtrArray *profiles)
{
    for (unsigned i = 0; i < profiles->len; i++) {
        const Profile *profile = profiles->pdata[i];
        g_assert_cmpstr(labels_get(profile->labels, "source"), ==, "push");
        g_assert_cmpstr(labels_get(profile->labels, "service"), !=, "");
        g_assert_cmpint(profile_total(profile), >=, 0);
        if (profile->to > NOW + STORE_MAX_AHEAD)
            return;
    }
    g_auto(ScratchStore) scratch;
    scratch_store_open(&scratch);
    g_autoptr(GError) error = NULL;
    if (!deposit_profiles(scratch.store, profiles, &error))
        g_assert_true(error->code != KILN_ERROR_FAILED && error->code != KILN_ERROR_UNAVAILABLE);
    scratch_store_check(&scratch);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(json_t) params = json_object();
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GByteArray) parts = g_byte_array_new();
    Push push = {params, .now = NOW};
    bool is_rpc = false;
    g_autoptr(GBytes) input = g_bytes_new_static(data, size);
    for (ProtoFields fields = proto_fields_start(input); proto_fields_next(&fields);) {
        if (!fields.data)
            continue;
        char *text = g_strndup((const char *)fields.data, fields.value);
        g_ptr_array_add(texts, text);
        is_rpc |= fields.number == RPC_BODY;
        if (fields.number == PARAMETER)
            add_parameter(params, text);
        else if (fields.number == CONTENT_TYPE)
            push.content_type = text;
        else if (fields.number == CONTENT_ENCODING)
            push.content_encoding = text;
        else
            g_byte_array_append(parts, fields.data, fields.value);
    }
    g_autoptr(GBytes) body = push.body = g_bytes_new(parts->data, parts->len);

    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) profiles = (is_rpc ? push_decode_rpc : push_decode_ingest)(&push, &error);
    g_assert_true(!profiles != !error);
    if (profiles && profiles->len)
        store(profiles);
    return 0;
}
