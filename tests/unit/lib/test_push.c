#include "lib/base/gzip.h"
#include "lib/formats/pprof.h"
#include "lib/push/push.h"
#include "tests/unit/support/folded_profile.h"
#include "tests/unit/support/test.h"

#define FORM "multipart/form-data; boundary=\"cut\""
#define NOW (1800000000 * NS_PER_SECOND)

typedef GPtrArray *Decoder(const Push *push, GError **error);

static GBytes *plain_pprof(void)
{
    g_autoptr(Profile) profile = profile_from_folded("main;work 7\n");
    profile_set_type(profile, PROFILE_TYPE_CPU);
    g_autoptr(GBytes) zipped = pprof_encode(profile);
    return gzip_decompress(zipped, MAX_PUSH_BYTES, NULL);
}

static GString *form_body(void)
{
    g_autoptr(GBytes) pprof = plain_pprof();
    GString *body = g_string_new("preamble\r\n--cut\r\ncontent-disposition: form-data; "
                                 "filename=\"other\"; name=profile\r\n\r\n");
    g_string_append_len(body, g_bytes_get_data(pprof, NULL), (gssize)g_bytes_get_size(pprof));
    return g_string_append(body, "\r\n--cut\r\nContent-Disposition: form-data; "
                                 "name=\"sample_type_config\"\r\n\r\n{\"cpu\": {}}\r\n--cut--");
}

/* With a field's own name, and base64's other alphabet. */
static GString *json_body(void)
{
    g_autoptr(GBytes) pprof = plain_pprof();
    g_autofree char *text = g_base64_encode(g_bytes_get_data(pprof, NULL), g_bytes_get_size(pprof));
    g_strdelimit(g_strdelimit(g_strdelimit(text, "+", '-'), "/", '_'), "=", '\0');
    GString *body = g_string_new(NULL);
    g_string_printf(
        body,
        "{\"series\": [{\"labels\": [{\"name\": \"service_name\", \"value\": \"shop\"}], "
        "\"new\": 1, \"samples\": [{\"raw_profile\": \"%s\"}]}]}",
        text);
    return body;
}

static GPtrArray *decode(Decoder *decoder, const char *type, const char *bytes, size_t size,
                         GError **error)
{
    g_autoptr(json_t) params = json_pack("{s:[s]}", "name", "shop");
    g_autoptr(GBytes) body = g_bytes_new(bytes, size);
    return decoder(&(Push){params, type, NULL, body, NOW}, error);
}

static void assert_decodes(Decoder *decoder, const char *type, const GString *body)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) profiles = decode(decoder, type, body->str, body->len, &error);
    assert_no_error(error);
    assert_int_equal(profiles->len, 1);
    const Profile *profile = profiles->pdata[0];
    g_autofree char *stacks = profile_to_folded(profile);
    g_autofree char *labels = labels_to_string(profile->labels);
    assert_string_equal(stacks, "main;work 7\n");
    assert_string_equal(labels, "{service=\"shop\", source=\"push\"}");
    assert_int_equal(profile->from, NOW);
}

static void test_the_rarer_spellings_of_forms_and_json_are_read(void **state)
{
    g_autoptr(GString) form = form_body();
    g_autoptr(GString) json = json_body();
    assert_decodes(push_decode_ingest, FORM, form);
    assert_decodes(push_decode_rpc, "application/json; charset=utf-8", json);
}

static void assert_survives_damage(Decoder *decoder, const char *type, const GString *body)
{
    for (size_t size = 1; size < body->len; size++)
        assert_null(decode(decoder, type, body->str, size, NULL));

    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 1000; round++) {
        g_autofree char *bytes = g_memdup2(body->str, body->len);
        for (int i = 0; i <= round % 3; i++)
            bytes[g_rand_int(random) % body->len] = (char)g_rand_int(random);
        g_autoptr(GError) error = NULL;
        g_autoptr(GPtrArray) profiles = decode(decoder, type, bytes, body->len, &error);
        assert_true(!profiles != !error);
        for (unsigned i = 0; profiles && i < profiles->len; i++)
            assert_true(labels_validate(((Profile *)profiles->pdata[i])->labels, NULL));
    }
}

static void test_a_damaged_body_gives_valid_profiles_or_an_error(void **state)
{
    g_autoptr(GString) form = form_body();
    g_autoptr(GString) json = json_body();
    assert_survives_damage(push_decode_ingest, FORM, form);
    assert_survives_damage(push_decode_rpc, "application/json", json);
}

static void test_json_of_many_small_values_is_refused_before_it_is_parsed(void **state)
{
    g_autofree char *commas = g_strnfill(200001, ',');
    g_autoptr(GError) error = NULL;
    assert_null(decode(push_decode_rpc, "application/json", commas, strlen(commas), &error));
    assert_error_contains(error, "limit of 200000 JSON values");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_rarer_spellings_of_forms_and_json_are_read),
        cmocka_unit_test(test_a_damaged_body_gives_valid_profiles_or_an_error),
        cmocka_unit_test(test_json_of_many_small_values_is_refused_before_it_is_parsed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
