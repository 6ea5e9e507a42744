#include "lib/base/gzip.h"
#include "lib/formats/pprof.h"
#include "lib/push/coverage.h"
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

/* Milliseconds after NOW, which is a whole minute. */
#define AT(ms) (NOW + (ms)*NS_PER_MS)

static void test_a_push_covers_the_time_that_was_profiled(void **state)
{
    const struct {
        const char *what, *type;
        StatedTimes stated;
        int64_t time, duration_ms; /* the file's */
        int64_t from, to;
    } cases[] = {
        {"Go", "cpu", {AT(6590), AT(21595), true}, AT(6591), 15004, AT(6590), AT(21595)},
        {"Go's heap",
         "inuse_space",
         {AT(6590), AT(21590), true},
         AT(21601),
         0,
         AT(6590),
         AT(21590)},
        {"Go's first", "inuse_space", {AT(0), AT(21590), true}, AT(21613), 0, AT(6590), AT(21590)},
        {"Go's first of 10 s",
         "alloc_space",
         {AT(10000), AT(22500), true},
         AT(22510),
         0,
         AT(12500),
         AT(22500)},
        {"Go's Flush", "inuse_space", {AT(6590), AT(0), true}, AT(9000), 0, AT(6590), AT(9000)},
        {"Java", "cpu", {AT(1000), AT(11000)}, AT(2040), 9031, AT(2040), AT(11071)},
        {"Java's heap", "live_bytes", {AT(1000), AT(11000)}, AT(2040), 9031, AT(1000), AT(11000)},
        {"Node", "wall", {AT(7000), AT(18000)}, AT(18020), 10036, AT(7984), AT(18020)},
        {"Node each second", "wall", {AT(7000), AT(8000)}, AT(8400), 1000, AT(7400), AT(8400)},
        {"Node's heap", "inuse_space", {AT(7000), AT(17000)}, AT(17536), 0, AT(7000), AT(17000)},
        {"Python", "cpu", {0}, AT(6940), 10002, AT(6940), AT(16942)},
        {"another time", "cpu", {AT(60000), AT(70000)}, AT(500), 10000, AT(60000), AT(70000)},
        {"only from", "cpu", {AT(60000)}, AT(500), 3000, AT(60000), AT(63000)},
        {"only until", "cpu", {0, AT(60000)}, AT(500), 3000, AT(57000), AT(60000)},
        {"no duration", "inuse_space", {AT(500)}, 0, 0, AT(500), AT(500)},
        {"only a duration", "cpu", {0}, 0, 3000, AT(-3000), NOW},
        {"nothing", "cpu", {0}, 0, 0, NOW, NOW},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Profile) profile = profile_new(type_for_name(cases[i].type), NULL);
        profile->pod_time = cases[i].duration_ms * NS_PER_MS;
        profile->from = cases[i].time;
        profile->to = cases[i].time ? cases[i].time + profile->pod_time : 0;
        assert_true(coverage_set(profile, cases[i].stated, NOW, NULL));
        if (profile->from != cases[i].from || profile->to != cases[i].to)
            fail_msg("%s: from %d to %d ms", cases[i].what,
                     (int)((profile->from - NOW) / NS_PER_MS),
                     (int)((profile->to - NOW) / NS_PER_MS));
        assert_int_equal(profile->pod_time, profile->to - profile->from);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_rarer_spellings_of_forms_and_json_are_read),
        cmocka_unit_test(test_a_push_covers_the_time_that_was_profiled),
        cmocka_unit_test(test_a_damaged_body_gives_valid_profiles_or_an_error),
        cmocka_unit_test(test_json_of_many_small_values_is_refused_before_it_is_parsed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
