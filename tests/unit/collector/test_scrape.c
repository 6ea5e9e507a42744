#include "collector/scrape/harvest.h"
#include "tests/unit/support/folded_profile.h"
#include "tests/unit/support/scripted_server.h"
#include "tests/unit/support/test.h"

#define SECONDS(count) ((1800000000 + (count)) * NS_PER_SECOND)

static GPtrArray *endpoints_at(const char *uid, const char *ip, const char *phase)
{
    g_autoptr(json_t) pod = json_pack(
        "{s:{s:s, s:s, s:s, s:{s:s}, s:{s:s}}, s:{s:s, s:s}}", "metadata", "uid", uid, "namespace",
        "shop", "name", "web", "labels", TARGET_LABEL, "true", "annotations", TARGET_ANNOTATION,
        "{\"scrape\": [{\"port\": 6060, \"profiles\": [\"heap\", \"cpu\"]}]}", "status", "phase",
        phase, "podIP", ip);
    return endpoints_of_pod(pod);
}

static void test_only_a_running_pods_own_address_makes_an_endpoint(void **state)
{
    g_autoptr(GPtrArray) endpoints = endpoints_at("a", "fd00::5", "Running");
    assert_int_equal(endpoints->len, 2);
    const Endpoint *quick = endpoints->pdata[0], *cpu = endpoints->pdata[1];
    assert_string_equal(quick->url, "http://[fd00::5]:6060/debug/pprof");
    assert_true(endpoint_wants(quick, "heap") && !endpoint_wants(quick, "cpu"));
    assert_true(endpoint_wants(cpu, "cpu"));

    assert_null(endpoints_at("a", "10.0.0.5", "Succeeded"));
    const char *const refused[] = {"", "example.test", "10.0.0.5/x", "127.0.0.1", "::1", "fe80::1"};
    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++)
        assert_null(endpoints_at("a", refused[i], "Running"));
}

static void test_scrapes_are_spread_over_the_interval(void **state)
{
    unsigned in_third[3] = {0};
    for (int i = 0; i < 300; i++) {
        g_autofree char *uid = g_strdup_printf("pod-%d", i);
        g_autoptr(GPtrArray) endpoints = endpoints_at(uid, "10.0.0.5", "Running");
        int64_t first = endpoint_next_time(endpoints->pdata[0], SECONDS(0));
        assert_in_range(first, SECONDS(0) + 1, SECONDS(30));
        assert_int_equal(endpoint_next_time(endpoints->pdata[0], first),
                         first + 30 * NS_PER_SECOND);
        in_third[(first - SECONDS(0) - 1) / (10 * NS_PER_SECOND)]++;
    }
    for (int i = 0; i < 3; i++)
        assert_in_range(in_third[i], 70, 130);
}

/* Times are in seconds. `expected` is NULL where nothing may be stored. */
typedef struct {
    int time, started;
    const char *counts, *expected;
    bool lost;
} Step;

static void assert_deltas(const Step *steps)
{
    g_autoptr(Counters) counters = counters_new(SECONDS(0));
    for (const Step *step = steps; step->counts; step++) {
        Endpoint endpoint = {.interval = 30 * NS_PER_SECOND, .started = SECONDS(step->started)};
        g_autoptr(Profile) profile = profile_from_folded(step->counts);
        profile_set_type(profile, type_for_name("alloc_objects"));
        profile->from = profile->to = SECONDS(step->time);
        assert_int_equal(counters_take(counters, &endpoint, profile), step->expected != NULL);
        g_autofree char *delta = profile_to_folded(profile);
        if (step->expected)
            assert_string_equal(delta, step->expected);
        counters_settle(counters, !step->lost);
    }
}

static void test_an_older_process_counts_from_its_first_scrape(void **state)
{
    assert_deltas((const Step[]){
        {10, -5, "a 100\nb 50\nc 9"}, {40, -5, "d 1\nc 8\nb 50\na 130", "a 30\nd 1\n"}, {0}});
    assert_deltas((const Step[]){{9000, 5, "a 100"}, {0}});
}

static void test_a_new_process_counts_from_its_start(void **state)
{
    assert_deltas((const Step[]){{10, 5, "a 100", "a 100\n"},
                                 {40, 20, "a 150", "a 150\n"},
                                 {70, 20, "a 151", "a 1\n"},
                                 {0}});
}

static void test_a_restart_that_the_pod_reports_late_counts_once(void **state)
{
    assert_deltas((const Step[]){
        {10, -5, "a 100"}, {40, -5, "a 70", "a 70\n"}, {70, 35, "a 75", "a 5\n"}, {0}});
}

static void test_what_could_not_be_stored_comes_with_the_next_scrape(void **state)
{
    assert_deltas((const Step[]){{10, -5, "a 100"},
                                 {40, -5, "a 110", "a 10\n", .lost = true},
                                 {70, -5, "a 115", "a 15\n"},
                                 {0}});
}

/* Times are in seconds. Each scrape reads "a 600", and a CPU profile lasts 60 s. */
typedef struct {
    int time, started;
    int from, to, total;
    bool lost;
} Cover;

static void assert_covers(const char *type, int interval, const Cover *steps)
{
    g_autoptr(Counters) counters = counters_new(SECONDS(0));
    for (const Cover *step = steps; step->time; step++) {
        Endpoint endpoint = {.interval = interval * NS_PER_SECOND,
                             .started = SECONDS(step->started)};
        g_autoptr(Profile) profile = profile_from_folded("a 600");
        profile_set_type(profile, type_for_name(type));
        profile->from = SECONDS(step->time);
        profile->to = SECONDS(step->time + (g_str_equal(type, "cpu") ? 60 : 0));
        assert_true(counters_take(counters, &endpoint, profile));
        assert_int_equal(profile->from, SECONDS(step->from));
        assert_int_equal(profile->to, SECONDS(step->to));
        assert_int_equal(profile->pod_time, profile->to - profile->from);
        assert_int_equal(profile_total(profile), step->total);
        counters_settle(counters, !step->lost);
    }
}

static void test_a_delta_covers_the_time_since_the_last_stored_scrape(void **state)
{
    assert_covers("alloc_space", 30,
                  (const Cover[]){{10, 5, 5, 10, 600},
                                  {40, 5, 10, 40, 0, .lost = true},
                                  {70, 5, 10, 70, 0},
                                  {100, 92, 92, 100, 600},
                                  {0}});
}

static void test_a_snapshot_never_reaches_back_before_its_container(void **state)
{
    assert_covers("inuse_space", 30,
                  (const Cover[]){{10, 5, 5, 10, 600},
                                  {41, 5, 10, 41, 600},
                                  {100, 5, 41, 100, 600},
                                  {130, 122, 122, 130, 600},
                                  {0}});
    assert_covers("goroutines", 30, (const Cover[]){{100, -900, 70, 100, 600}, {0}});
}

static void test_a_cpu_profile_stands_for_its_interval_but_not_for_an_outage(void **state)
{
    assert_covers("cpu", 300,
                  (const Cover[]){{100, 5, 100, 160, 600},
                                  {400, 5, 160, 460, 3000},
                                  {701, 5, 460, 761, 3010},
                                  {1300, 5, 1300, 1360, 600},
                                  {1600, 1500, 1600, 1660, 600},
                                  {0}});
}

static bool refuse_profiles(void *data, const GPtrArray *profiles, GError **error)
{
    fail_msg("a failed scrape stored something");
    return false;
}

/* Also checks that one request was made, and that nothing of the body is in the error. */
static void assert_scrape_fails(const char *reply, const char *cause, const char *advice)
{
    g_autoptr(ScriptedServer) server = scripted_server_new((const char *[]){reply, NULL});
    g_autoptr(HttpClient) http = http_client_new();
    g_autoptr(Counters) counters = counters_new(0);
    Harvester harvester = {http, NULL, reply ? 60000 : 300, refuse_profiles};
    g_autoptr(Labels) labels = labels_new();
    Endpoint endpoint = {.url = (char *)scripted_server_url(server),
                         .labels = labels,
                         .profiles = (char *[]){"heap", NULL}};
    g_autoptr(GError) error = NULL;
    assert_false(harvest(&harvester, &endpoint, counters, &error));
    assert_error_contains(error, cause);
    assert_null(strstr(error->message, "private"));
    g_autofree char *hint = harvest_hint(&endpoint, error);
    assert_contains(hint ?: "none", advice);
    if (reply)
        assert_int_equal(scripted_server_connections(server), 1);
    g_mutex_clear(&harvester.reading);
}

static void test_a_bad_answer_is_an_error_with_its_cause(void **state)
{
    assert_scrape_fails(
        "HTTP/1.1 302 X\r\nLocation: /private\r\nConnection: close\r\n\r\n" THEN_CLOSE,
        "follow no redirect", "none");
    assert_scrape_fails(REPLY(404) "private" THEN_CLOSE, "status 404", "net/http/pprof");
    assert_scrape_fails(REPLY(200) "private 1" THEN_CLOSE, "not pprof", "net/http/pprof");
    assert_scrape_fails(NULL, "timed out", "NetworkPolicy");

    g_autofree char *filler = g_strnfill(MAX_SCRAPE_BYTES + 1, 'x');
    g_autofree char *large = g_strconcat(REPLY(200), filler, THEN_CLOSE, NULL);
    assert_scrape_fails(large, "larger than the limit", "none");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_only_a_running_pods_own_address_makes_an_endpoint),
        cmocka_unit_test(test_scrapes_are_spread_over_the_interval),
        cmocka_unit_test(test_an_older_process_counts_from_its_first_scrape),
        cmocka_unit_test(test_a_new_process_counts_from_its_start),
        cmocka_unit_test(test_a_restart_that_the_pod_reports_late_counts_once),
        cmocka_unit_test(test_what_could_not_be_stored_comes_with_the_next_scrape),
        cmocka_unit_test(test_a_delta_covers_the_time_since_the_last_stored_scrape),
        cmocka_unit_test(test_a_snapshot_never_reaches_back_before_its_container),
        cmocka_unit_test(test_a_cpu_profile_stands_for_its_interval_but_not_for_an_outage),
        cmocka_unit_test(test_a_bad_answer_is_an_error_with_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
