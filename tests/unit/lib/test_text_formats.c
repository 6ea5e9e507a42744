#include "lib/base/error.h"
#include "lib/formats/declared_type.h"
#include "lib/formats/format.h"
#include "tests/unit/support/folded_profile.h"
#include "tests/unit/support/test.h"

static ProfileFile *decode(const char *text, GError **error)
{
    g_autoptr(GBytes) bytes = g_bytes_new_static(text, strlen(text));
    return format_decode(bytes, error);
}

static ProfileFile *decode_pushed(const char *text, FoldedForm form, GError **error)
{
    g_autoptr(GBytes) bytes = g_bytes_new_static(text, strlen(text));
    return format_decode_folded(bytes, form, error);
}

static void test_other_text_is_never_read_as_stacks(void **state)
{
    const char *cases[][2] = {
        {"Error 502", "not a profile"},
        {"HTTP 503\n", "not a profile"},
        {"Bad Gateway 502\n", "not a profile"},
        {"error code: 1020\n", "not a profile"},
        {"upstream timed out; retry in 30\n", "not a profile"},
        {"<html>\n<title>Oops</title>\nError 502\n</html>\n", "HTML"},
        {"<!DOCTYPE html><style>p{margin:0;top:0;left:0}</style>Error 502", "HTML"},
        {"2026-03-02 08:00:01 port 8080\n2026-03-02 08:00:02 text/html;q=1;v=2 200\n", "not a"},
        {"\x1b[1;32mINFO\x1b[0m listening on 8080\n", "not a profile"},
        {"INFO listening on port 8080\nINFO workers 4\n", "not a profile"},
        {"name, self\nmain, 3\nparse, 4\n", "not a profile"},
        {"name\tself\na\t1\nb\t2\nc\t3\nd\t4\ne\t5\n", "not a profile"},
        {"name;city;street\nada;London;Baker 221\nbob;Paris;Rivoli 7\n", "not a profile"},
        {"{\n  \"path\": \"a;b;c\",\n  \"code\": 502\n}\n", "JSON"},
        {"replicas: 3\nport: 8080\n", "not a profile"},
        {"1 2\n3 4\n", "not a profile"},
        {"for (i = 0; i < n; i++) x += 2\n", "not a profile"},
        {"Folded stacks\nlook like this:\nmain;a 3\nand that is all.\n", "most lines"},
        {"# TYPE go_threads gauge\ngo_threads 12\n", "Prometheus"},
        {"up 1\nhttp_total{code=\"200\"} 7\n", "Prometheus"},
        {"goroutine profile: total 4\n1 @ 0x43e 0x44f\n", "without debug=1"},
        {"goroutine 1 [running]:\nmain.main()\ncreated by main.run in goroutine 1\n", "debug=2"},
        {"Type: cpu\n      flat  flat%   sum%        cum   cum%\n", "go tool pprof -proto"},
        {"Full thread dump OpenJDK:\n\"main\" #1 prio=5\nJNI weak refs: 0\n", "jstack"},
        {"# callgrind format\nevents: Ir\nfn=main\n15 90\n", "callgrind"},
        {"{\"traceEvents\": []}", "Chrome trace"},
        {"{\"snapshot\":{\"meta\":{}},\"nodes\":[1]}", "heap snapshot"},
        {"PERFILE2h", "perf script -i"},
        {"PK\3\4\nmain;a 1\nmain;b 2\n", "unzip"},
        {"\x28\xb5\x2f\xfd", "zstd -d"},
        {"Nettrace\x14", "dotnet-trace convert"},
        {"JAVA PROFILE 1.0.2", "hprof"},
        {"\xfb\x29\x03", "pstats"},
        {"{\"$schema\": \"speedscope\", \"profiles\": [{", "cut off"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        if (decode(cases[i][0], &error))
            fail_msg("read as a profile: %s", cases[i][0]);
        assert_error_contains(error, cases[i][1]);
    }
}

static void test_the_folded_stacks_of_real_tools_are_read_whole(void **state)
{
    const char *cases[] = {
        "main 5\n",
        " 12\n",
        "a 1\nb 502\n",
        "Web Content;main 2\n",
        "run app.py:9 2\n",
        "G1 Young RemSet Sampling 3\njava;Ljava/lang/String:::hashCode 2\n",
        "<module> (app.py:3) 5\n",
        "process 12:\"python app.py --port=80 a b c\";<module> (app.py:3);run (app.py:9) 4\n",
        "<main> - /app/a.rb:1;block in run - /app/a.rb:7 9\n",
        "[main tid=17];java/lang/Thread.run 1\n",
        "{main};PDO->query 2\n",
        "operator new(unsigned long) 3\nstd::vector<int, std::allocator<int> >::at 1\n",
        "app;-[View drawRect:];<Foo as Bar>::baz 7\n",
        "pool;poll 5\npool;worker 3 12\n",
        "pool;worker 3 12\npool;worker 4 5\n",
        "a.py line 1;b.py line 2 5\na.py line 1;c.py line 7 1\n",
        "main;free -64\nmain;malloc 128\n",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Profile) profile = profile_from_folded(cases[i]);
        assert_folded_equal(profile, cases[i]);
        assert_int_equal(profile->warnings->len, 0);
    }
}

static void test_a_banner_that_ends_in_a_number_is_no_stack(void **state)
{
    g_autoptr(Profile) profile =
        profile_from_folded("Sampling at 99 Hertz for PID 4100\nmain;a 3\nmain;b 4\nTotal: 7\n");
    assert_folded_equal(profile, "main;a 3\nmain;b 4\n");
    assert_contains(profile->warnings->pdata[0], "skipped 2 lines");
}

static void test_a_stray_byte_costs_one_character(void **state)
{
    g_autoptr(Profile) profile = profile_from_folded("a;b 1\na;caf\xe9 2\n");
    assert_folded_equal(profile, "a;b 1\na;caf\uFFFD 2\n");
    assert_contains(profile->warnings->pdata[0], "line 2 is not UTF-8");
}

static void test_a_push_learns_of_lines_that_were_left_out(void **state)
{
    g_autoptr(ProfileFile) file = decode_pushed("a;b 1\na;c\na;d -1\na 2\n", FOLDED_COUNTS, NULL);
    assert_int_equal(file->skipped, 2);
    assert_int_equal(file->first_skipped_line, 2);
    assert_int_equal(profile_total(file->profiles->pdata[0]), 3);
}

static void test_a_push_takes_only_plain_stacks(void **state)
{
    const char *cases[][2] = {{"a;b 1 2\na;c 3 4\n", "two counts"},
                              {"@[\n    main+1\n]: 3\n", "bpftrace"},
                              {"<html><p style=\"a:0;b:0;c:0\">502</p></html>", "HTML"},
                              {"502 Bad Gateway\n", "not a profile"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        assert_null(decode_pushed(cases[i][0], i < 2 ? FOLDED_COUNTS : FOLDED_LINES, &error));
        assert_error_contains(error, cases[i][1]);
    }
}

static void test_the_user_says_what_stacks_count(void **state)
{
    const struct {
        const char *given;
        ProfileType type;
        int64_t total;
    } cases[] = {
        {"inuse_space", {"inuse_space", "bytes", TYPE_SNAPSHOT}, 3},
        {"alloc_space:kB", {"alloc_space", "bytes"}, 3072},
        {"cpu:10ms", {"cpu", "nanoseconds"}, 30000000},
        {"offcpu:\u00b5s", {"offcpu", "nanoseconds"}, 3000},
        {"goroutine", {"goroutines", "count", TYPE_SNAPSHOT}, 3},
        {"retries:count", {"retries", "count"}, 3},
        {"samples", {"samples", "count"}, 3},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(ProfileFile) file = decode("a;b 1\na 2\n", NULL);
        const Profile *profile = declared_type_pick(file, cases[i].given, NULL);
        assert_string_equal(profile->type.name, cases[i].type.name);
        assert_string_equal(profile->type.unit, cases[i].type.unit);
        assert_int_equal(profile->type.kind, cases[i].type.kind);
        assert_int_equal(profile_total(profile), cases[i].total);
    }
}

static void test_a_type_that_leaves_the_counts_in_doubt_is_refused(void **state)
{
    const char *cases[][2] = {{"cpu", "cpu:10ms"},
                              {"cpu:bytes", "measured in nanoseconds"},
                              {"aloc_space", "there is no type"},
                              {"cpu:0ms", "there is no type"},
                              {"cpu:1000000h", "too large"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(ProfileFile) file = decode("a;b 10\n", NULL);
        assert_null(declared_type_pick(file, cases[i][0], &error));
        assert_error_contains(error, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_other_text_is_never_read_as_stacks),
        cmocka_unit_test(test_the_folded_stacks_of_real_tools_are_read_whole),
        cmocka_unit_test(test_a_banner_that_ends_in_a_number_is_no_stack),
        cmocka_unit_test(test_a_stray_byte_costs_one_character),
        cmocka_unit_test(test_a_push_learns_of_lines_that_were_left_out),
        cmocka_unit_test(test_a_push_takes_only_plain_stacks),
        cmocka_unit_test(test_the_user_says_what_stacks_count),
        cmocka_unit_test(test_a_type_that_leaves_the_counts_in_doubt_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
