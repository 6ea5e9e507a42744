#include <glib/gstdio.h>

#include "collector/access/token_file.h"
#include "tests/unit/support/test.h"

static void test_a_bad_line_in_a_secret_is_left_out_and_costs_nobody_else(void **state)
{
    g_autofree char *folder = g_dir_make_tmp("kiln-tokens-XXXXXX", NULL);
    g_autofree char *path = g_build_filename(folder, "grafana", NULL);
    g_file_set_contents(path, "// rotated\r\n-----\r\nold shop\r\nnew # since May\r\n", -1, NULL);
    TokenFile *file = token_file_open_folder(folder, NULL);

    g_auto(GStrv) users = token_file_find(file, "new");
    assert_int_equal(g_strv_length(users), 1);
    assert_string_equal(users[0], "grafana");
    const char *const others[] = {"//", "// rotated", "-----", "old", "old shop"};
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        assert_null(token_file_find(file, others[i]));

    token_file_free(file);
    g_remove(path);
    g_rmdir(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_bad_line_in_a_secret_is_left_out_and_costs_nobody_else),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
