#include "lib/base/csv.h"
#include "lib/base/error.h"
#include "lib/base/gzip.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/base/time.h"
#include "lib/profile/units.h"
#include "tests/unit/support/test.h"

#define NOW (INT64_C(1769850000) * NS_PER_SECOND) /* 2026-01-31T09:00:00Z */

static void test_durations_read_exactly(void **state)
{
    const struct {
        const char *text;
        int64_t value;
    } cases[] = {{"0", 0},
                 {"250ms", 250 * NS_PER_MS},
                 {"1.5h", 90 * NS_PER_MINUTE},
                 {"1h30m", 90 * NS_PER_MINUTE},
                 {"2w", 14 * NS_PER_DAY},
                 {"0.000000001s", 1}};
    int64_t value;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        assert_true(duration_parse(cases[i].text, &value, NULL));
        assert_int_equal(value, cases[i].value);
    }
    const char *bad[] = {"",       "5", "m", "-5m", "5 m", "1.h", "5min", "99999999999999999999s",
                         "300000d"};
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        assert_false(duration_parse(bad[i], &value, NULL));
}

static void test_every_spelling_of_a_time_is_the_same_time(void **state)
{
    const char *spellings[] = {
        "2026-01-31T09:00:00Z", "2026-01-31T10:00:00+01:00", "1769850000", "1769850000000",
        "1769850000000000",     "1769850000000000000",       "now-1h"};
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        int64_t time;
        assert_true(time_parse(spellings[i], NOW + NS_PER_HOUR, &time, NULL));
        assert_int_equal(time, NOW);
    }
}

static void test_a_time_with_no_zone_is_refused(void **state)
{
    int64_t time;
    g_autoptr(GError) error = NULL;
    assert_false(time_parse("2026-01-31T09:00:00", NOW, &time, &error));
    assert_error_contains(error, "time zone");
}

static void test_values_show_in_a_unit_of_their_size(void **state)
{
    const struct {
        double value;
        const char *unit, *text;
    } cases[] = {{1.25e9, "nanoseconds", "1.25s"},
                 {340, "milliseconds", "340ms"},
                 {12.5 * 1024 * 1024, "bytes", "12.5MiB"},
                 {1204, "count", "1204"},
                 {0.125, "share", "12.5%"},
                 {-2048, "bytes/s", "-2.00KiB/s"},
                 {0.35, "cores", "0.35 cores"},
                 {2500, "millicount", "2.50"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = value_format(cases[i].value, cases[i].unit);
        assert_string_equal(text, cases[i].text);
    }
}

static void test_terminal_escapes_and_formulas_stay_text(void **state)
{
    g_autofree char *printable = text_printable("a\033[2Jb\xff");
    assert_string_equal(printable, "a\uFFFD[2Jb\uFFFD");

    g_autoptr(GString) csv = g_string_new(NULL);
    csv_append_text(csv, "=SUM(\"a\",1)");
    assert_string_equal(csv->str, "\"'=SUM(\"\"a\"\",1)\"");
}

static void test_gzip_reads_joined_members_and_stops_at_the_limit(void **state)
{
    g_autoptr(GBytes) member = gzip_compress("hello", 5, 1);
    GByteArray *joined = g_byte_array_new();
    for (int i = 0; i < 2; i++)
        g_byte_array_append(joined, g_bytes_get_data(member, NULL), g_bytes_get_size(member));
    g_autoptr(GBytes) both = g_byte_array_free_to_bytes(joined);

    g_autoptr(GBytes) plain = gzip_decompress(both, 10, NULL);
    assert_int_equal(g_bytes_get_size(plain), 10);
    assert_memory_equal(g_bytes_get_data(plain, NULL), "hellohello", 10);

    g_autoptr(GError) error = NULL;
    assert_null(gzip_decompress(both, 9, &error));
    assert_int_equal(error->code, KILN_ERROR_LIMIT);
}

static void test_json_is_written_as_jansson_writes_it(void **state)
{
    g_autoptr(json_t) value =
        json_loads("{\"b\": [0, -1, 9223372036854775807, -9223372036854775808, 0.25, [], {}],"
                   " \"a\\n\": [\"\", \"plain /~\", \"\\\"\", \"\\\\\", \"\\u001f\", \"\\u007f\","
                   " \"\\u00e9\", \"a\\u0000b\", true, false, null]}",
                   JSON_ALLOW_NUL, NULL);
    g_autofree char *ours = json_to_text(value), *theirs = json_dumps(value, JSON_COMPACT);
    assert_string_equal(ours, theirs);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_durations_read_exactly),
        cmocka_unit_test(test_every_spelling_of_a_time_is_the_same_time),
        cmocka_unit_test(test_a_time_with_no_zone_is_refused),
        cmocka_unit_test(test_values_show_in_a_unit_of_their_size),
        cmocka_unit_test(test_terminal_escapes_and_formulas_stay_text),
        cmocka_unit_test(test_json_is_written_as_jansson_writes_it),
        cmocka_unit_test(test_gzip_reads_joined_members_and_stops_at_the_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
