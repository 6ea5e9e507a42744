/* Uploaded files. */
#include "collector/ingest/import.h"
#include "tests/unit/support/store_rig.h"

static void test_an_upload_with_no_time_is_found_from_the_reply(void **state)
{
    Rig *rig = *state;
    g_autoptr(Labels) labels = labels_new();
    labels_set(labels, "service", "ci");
    g_autoptr(GBytes) junk = g_bytes_new_static("\x00\x01\x02", 3);
    assert_null(import_file(rig->store, junk, NULL, labels, NULL));
    g_autoptr(GBytes) file = g_bytes_new_static("main;f 3\n", 9);
    g_autoptr(json_t) reply = import_file(rig->store, file, NULL, labels, NULL);

    int64_t from, to;
    assert_true(time_parse(json_string_at(reply, "from"), 0, &from, NULL));
    assert_true(time_parse(json_string_at(reply, "to"), 0, &to, NULL));
    assert_string_equal(rig_merged(rig, "{service='ci', source='upload'}", from, to), "main;f 3");
    g_autoptr(GArray) list = store_list(rig->store, rig_select(rig, "{}", 0, INT64_MAX), 0, NULL);
    assert_int_equal(list->len, 1);
    assert_string_equal(g_array_index(list, StoredProfile, 0).id, json_string_at(reply, "id"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(test_an_upload_with_no_time_is_found_from_the_reply),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
