#include "lib/base/error.h"
#include "lib/base/gzip.h"
#include "lib/base/proto.h"
#include "lib/formats/format.h"
#include "lib/formats/native.h"
#include "proto/pprof.pb-c.h"
#include "tests/unit/support/folded_profile.h"
#include "tests/unit/support/test.h"

static void test_folded_text_reads_the_same_however_it_was_saved(void **state)
{
    const char *forms[] = {
        "main;do work 3\nmain 1\n",
        "\xef\xbb\xbfmain;do work 3\r\nmain 1",
        "# made by perf\n\nmain;do work\t3  \rmain 1.0\r",
        "main;do work 1\n\xef\xbb\xbfmain;do work_[k] 2\n// end\nmain_[j]; 1e0\n",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
        g_autoptr(Profile) profile = profile_from_folded(forms[i]);
        assert_folded_equal(profile, "main 1\nmain;do work 3\n");
        assert_int_equal(profile->warnings->len, 0);
    }
}

static void test_fractional_counts_add_up_exactly(void **state)
{
    g_autoptr(Profile) profile = profile_from_folded("a 0.1\na 0.2\nb 7\nc 0.000001\n");
    assert_folded_equal(profile, "a 0.3\nb 7\nc 0.000001\n");
}

static void test_skipped_lines_are_reported(void **state)
{
    g_autoptr(Profile) profile = profile_from_folded("a;b 1\r\nstack count\r\nb 1,5\r\na 2");
    assert_folded_equal(profile, "a 2\na;b 1\n");
    assert_contains(profile->warnings->pdata[0], "skipped 2 lines");
    assert_contains(profile->warnings->pdata[0], "line 2");
}

static void test_unreadable_files_name_the_cause(void **state)
{
    const char *cases[][2] = {{"", "empty"},
                              {"\xff\xfe"
                               "a",
                               "UTF-16"},
                              {"<html>Not found</html>\n", "not a profile"},
                              {"\x1f\x8b\x08", "cut off"},
                              {"\x0a\x04\x08\x01\x10\x02\x12\x7f", "cut off"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(GBytes) bytes = g_bytes_new_static(cases[i][0], strlen(cases[i][0]));
        assert_null(format_decode(bytes, &error));
        assert_error_contains(error, cases[i][1]);
    }
}

static void test_a_stack_past_the_depth_limit_keeps_its_leaf(void **state)
{
    g_autoptr(GString) line = g_string_new(NULL);
    for (int i = 0; i < MAX_STACK_DEPTH; i++)
        g_string_append(line, "f;");
    g_autoptr(Profile) profile = profile_from_folded(g_string_append(line, "leaf 2")->str);
    g_autofree char *folded = profile_to_folded(profile);
    assert_true(g_str_has_prefix(folded, "[truncated];f;"));
    assert_true(g_str_has_suffix(folded, "f;leaf 2\n"));
    assert_contains(profile->warnings->pdata[0], "deeper than 8192");
}

static void test_pprof_keeps_inlining_labels_and_nameless_frames(void **state)
{
    g_autoptr(Profile) profile = profile_new(PROFILE_TYPE_CPU, NULL);
    StackTable *table = profile->table;
    Frame nameless = {.binary = stack_table_add_string(table, "/lib/libz.so"),
                      .build_id = stack_table_add_string(table, "abc"),
                      .offset = 0x1234};
    const FrameId frames[] = {stack_table_add_frame(table, nameless),
                              stack_table_add_named_frame(table, "outer", FRAME_NATIVE),
                              stack_table_add_named_frame(table, "inner", FRAME_INLINED),
                              stack_table_add_named_frame(table, "sys_read", FRAME_KERNEL)};
    StackId stack = STACK_ROOT;
    for (size_t i = 0; i < G_N_ELEMENTS(frames); i++)
        stack = stack_table_push(table, stack, frames[i]);
    StringId thread = stack_table_add_string(table, "thread");
    profile_add(profile, stack, stack_table_add_label(table, NO_LABELS, thread, nameless.build_id),
                7);

    g_autoptr(GBytes) bytes = format_encode(profile, OUTPUT_PPROF, NULL);
    g_autoptr(ProfileFile) file = format_decode(bytes, NULL);
    const Profile *read = profile_file_pick(file, "cpu", NULL);
    g_autoptr(CallTree) tree = call_tree_new(read, &(TreeOptions){.by = BY_LINE});
    assert_int_equal(tree->count, 5);
    assert_string_equal(tree->sites[tree->nodes[1].site].name, "libz.so+0x1234");
    assert_int_equal(tree->sites[tree->nodes[3].site].kind, FRAME_INLINED);
    assert_int_equal(tree->sites[tree->nodes[4].site].kind, FRAME_KERNEL);
    assert_string_equal(stack_table_label(read->table, profile_samples(read)->labels, "thread"),
                        "abc");
}

static void append_part(GByteArray *file, Pprof__Profile part)
{
    part.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&pprof__profile__descriptor);
    g_autoptr(GBytes) bytes = proto_pack(&part);
    g_byte_array_append(file, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

static GByteArray *plain_pprof(const char *folded)
{
    g_autoptr(Profile) profile = profile_from_folded(folded);
    g_autoptr(GBytes) gzipped = format_encode(profile, OUTPUT_PPROF, NULL);
    return g_bytes_unref_to_array(gzip_decompress(gzipped, 4096, NULL));
}

static void test_one_odd_sample_does_not_reject_a_pprof_file(void **state)
{
    GByteArray *plain = plain_pprof("main 5\n");
    Pprof__Sample no_values = PPROF__SAMPLE__INIT, lost_location = PPROF__SAMPLE__INIT;
    lost_location.n_values = lost_location.n_location_ids = 1;
    lost_location.values = (int64_t[]){2};
    lost_location.location_ids = (uint64_t[]){999};
    append_part(plain,
                (Pprof__Profile){.n_samples = 2,
                                 .samples = (Pprof__Sample *[]){&no_values, &lost_location}});

    g_autoptr(GBytes) bytes = g_byte_array_free_to_bytes(plain);
    g_autoptr(ProfileFile) file = format_decode(bytes, NULL);
    const Profile *profile = profile_file_pick(file, NULL, NULL);
    assert_folded_equal(profile, "[unknown] 2\nmain 5\n");
    assert_int_equal(profile->warnings->len, 2);
}

static void test_drop_frames_cuts_a_stack_below_the_programs_own_frames(void **state)
{
    GByteArray *plain = plain_pprof("malloc;main;malloc(unsigned long);sbrk 5\n");
    append_part(plain, (Pprof__Profile){.drop_frames = 1}); /* the first name in the file */

    g_autoptr(GBytes) bytes = g_byte_array_free_to_bytes(plain);
    g_autoptr(ProfileFile) file = format_decode(bytes, NULL);
    assert_folded_equal(profile_file_pick(file, NULL, NULL), "malloc;main 5\n");
}

static void test_the_native_form_keeps_times_labels_and_warnings(void **state)
{
    g_autoptr(Profile) profile =
        profile_new((ProfileType){"inuse_space", "bytes", TYPE_SNAPSHOT}, NULL);
    labels_set(profile->labels, "service", "web");
    profile_warn(profile, "an agent is silent");
    profile->from = 10;
    profile->to = 20;
    profile->pod_time = 30;

    g_autoptr(GBytes) bytes = native_encode(profile);
    g_autoptr(Profile) read = native_decode(bytes, NULL);
    assert_true(labels_equal(read->labels, profile->labels));
    assert_int_equal(read->type.kind, TYPE_SNAPSHOT);
    assert_true(read->from == 10 && read->to == 20 && read->pod_time == 30);
    assert_string_equal(read->warnings->pdata[0], "an agent is silent");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_folded_text_reads_the_same_however_it_was_saved),
        cmocka_unit_test(test_fractional_counts_add_up_exactly),
        cmocka_unit_test(test_skipped_lines_are_reported),
        cmocka_unit_test(test_unreadable_files_name_the_cause),
        cmocka_unit_test(test_a_stack_past_the_depth_limit_keeps_its_leaf),
        cmocka_unit_test(test_pprof_keeps_inlining_labels_and_nameless_frames),
        cmocka_unit_test(test_one_odd_sample_does_not_reject_a_pprof_file),
        cmocka_unit_test(test_drop_frames_cuts_a_stack_below_the_programs_own_frames),
        cmocka_unit_test(test_the_native_form_keeps_times_labels_and_warnings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
