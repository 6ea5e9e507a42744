/* What the embedded store makes of the files that a crash leaves, and of writes during a backup. */
#include <glib/gstdio.h>

#include "collector/store/embedded/backup.h"
#include "collector/store/embedded/restore.h"
#include "collector/store/embedded/sealed_file.h"
#include "collector/store/embedded/state.h"
#include "tests/unit/support/thin_rig.h"

#define DAY_END (T0 + NS_PER_DAY)

static void copy_file(const char *from, const char *to)
{
    g_autofree char *bytes = NULL;
    size_t size;
    assert_true(g_file_get_contents(from, &bytes, &size, NULL));
    assert_true(g_file_set_contents_full(to, bytes, (gssize)size, 0, 0644, NULL));
}

/* Moves the files aside, adds them to the record, and returns their paths. */
static GPtrArray *put_aside(Rig *rig, GString *record, char sign)
{
    rig_close(rig);
    GPtrArray *paths = rig_files(rig, "*.db");
    for (unsigned i = 0; i < paths->len; i++) {
        g_autofree char *aside = g_strconcat(paths->pdata[i], ".aside", NULL);
        copy_file(paths->pdata[i], aside);
        g_string_append_printf(record, "%c%s\n", sign, strrchr(paths->pdata[i], '/') + 1);
    }
    return paths;
}

static void bring_back(const GPtrArray *paths, unsigned from, unsigned to)
{
    for (unsigned i = from; i < to; i++) {
        g_autofree char *aside = g_strconcat(paths->pdata[i], ".aside", NULL);
        copy_file(aside, paths->pdata[i]);
    }
}

static void test_a_crash_at_any_point_leaves_all_old_files_or_all_new(void **state)
{
    Rig *rig = *state;
    rig->now = DAY_END;
    for (int hour = 0; hour < 2; hour++) {
        rig_put(rig, T0 + hour * NS_PER_HOUR, "namespace=a", "f 1");
        rig_put(rig, T0 + hour * NS_PER_HOUR, "namespace=b", "g 1");
    }
    g_autoptr(GString) record = g_string_new(NULL);
    g_autoptr(GPtrArray) old = put_aside(rig, record, '-');
    rig_reopen(rig);
    rig_thin(rig, "a", LEVEL_SIX_HOURS, T0);
    g_autoptr(GPtrArray) new = put_aside(rig, record, '+');
    g_autofree char *path = g_build_filename(rig->folder, "replacing", NULL);

    for (unsigned done = 0; done <= new->len + old->len; done++) {
        rig_close(rig);
        g_autoptr(GPtrArray) present = rig_files(rig, "*.db");
        for (unsigned i = 0; i < present->len; i++)
            g_unlink(present->pdata[i]);
        bring_back(new, 0, MIN(done, new->len));
        bring_back(old, done - MIN(done, new->len), old->len);
        g_autoptr(GString) text = g_string_new(record->str);
        assert_true(sealed_file_save(path, text, NULL));

        rig_reopen(rig);
        assert_string_equal(rig_merged(rig, "{}", T0, DAY_END), "f 2, g 2");
        assert_int_equal(strstr(rig_warnings(rig), "thinned") != NULL, done >= new->len);
        assert_false(g_file_test(path, G_FILE_TEST_EXISTS));
    }
}

static bool write_to_file(const char *bytes, size_t length, void *file, GError **error)
{
    return fwrite(bytes, 1, length, file) == length;
}

static void test_a_backup_holds_what_was_there_as_it_began(void **state)
{
    Rig *rig = *state;
    rig->now = DAY_END;
    for (int hour = 0; hour < 6; hour++)
        rig_put(rig, T0 + hour * NS_PER_HOUR, "pod=a", "before 1");

    /* A reader keeps the first hour's log from being emptied. */
    Catalog *catalog = ((Embedded *)rig->store)->catalog;
    g_autoptr(Partition) first = catalog_find(catalog, LEVEL_HOUR, T0);
    Database *reader = catalog_read(catalog, first);
    assert_int_equal(database_number(reader, "SELECT count(*) FROM profiles", NULL), 1);
    rig_put(rig, T0, "pod=a", "logged 1");
    Backup *backup = backup_begin(rig->store, NULL);
    assert_true(partition_measure_log(first));
    assert_true(catalog_end_read(catalog, first, reader, NULL));
    g_autoptr(GError) error = NULL;
    assert_null(backup_begin(rig->store, &error));
    assert_error_contains(error, "another backup");

    for (int hour = 0; hour < 7; hour++)
        rig_put(rig, T0 + hour * NS_PER_HOUR, "pod=a", "after 1");
    rig_advance(rig, NS_PER_MINUTE);
    rig_advance(rig, NS_PER_MINUTE);
    rig_thin(rig, "", LEVEL_SIX_HOURS, T0);
    FILE *archive = tmpfile();
    assert_true(backup_write(backup, write_to_file, archive, NULL));
    backup_free(backup);

    rewind(archive);
    int64_t until;
    assert_true(restore_stage(rig->folder, archive, &until, NULL));
    fclose(archive);
    assert_int_equal(until, T0 + 6 * NS_PER_HOUR);
    rig_reopen(rig);
    assert_string_equal(rig_merged(rig, "{}", T0, DAY_END), "after 1, before 6, logged 1");
}

static bool stage(Rig *rig, FILE *archive, GError **error)
{
    rewind(archive);
    int64_t until;
    return restore_stage(rig->folder, archive, &until, error);
}

static void test_a_restore_never_takes_later_hours_with_a_thinned_file(void **state)
{
    Rig *rig = *state;
    rig->now = DAY_END;
    rig_put(rig, T0 + 9 * NS_PER_HOUR, "pod=a", "early 1");
    FILE *archive = tmpfile();
    Backup *backup = backup_begin(rig->store, NULL);
    assert_true(backup_write(backup, write_to_file, archive, NULL));
    backup_free(backup);
    rig_put(rig, T0 + 15 * NS_PER_HOUR, "pod=a", "late 1");

    /* Thinned between the two steps. */
    assert_true(stage(rig, archive, NULL));
    rig_thin(rig, "", LEVEL_DAY, T0);
    rig_reopen(rig);
    assert_string_equal(rig_merged(rig, "{}", T0, DAY_END), "early 1, late 1");
    g_autoptr(GPtrArray) left = rig_files(rig, "restore*");
    assert_int_equal(left->len, 0);

    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) thinned = rig_files(rig, "*+thin*.db");
    assert_false(stage(rig, archive, &error));
    assert_error_contains(error, "until 2025-03-02T00:00:00Z, which would be lost");
    assert_error_contains(error, strrchr(thinned->pdata[0], '/') + 1);

    rig_close(rig);
    assert_int_equal(g_unlink(thinned->pdata[0]), 0);
    assert_true(stage(rig, archive, NULL));
    fclose(archive);
    rig_reopen(rig);
    assert_string_equal(rig_merged(rig, "{}", T0, DAY_END), "early 1");
}

static bool thin_beside_a_copy(const char *bytes, size_t length, void *rig, GError **error)
{
    g_autoptr(GPtrArray) copies = rig_files(rig, "*.tmp");
    if (copies->len && rig_metric(rig, "kiln_store_thinnings_total") == 1)
        rig_thin(rig, "", LEVEL_TEN_MINUTES, T0);
    return true;
}

static void test_a_backups_copy_shares_no_name_with_a_later_edition(void **state)
{
    Rig *rig = *state;
    rig->now = DAY_END;
    rig_put(rig, T0, "pod=a", "before 1");
    Catalog *catalog = ((Embedded *)rig->store)->catalog;
    g_autoptr(Partition) hour = catalog_find(catalog, LEVEL_HOUR, T0);
    Database *reader = catalog_read(catalog, hour);
    assert_int_equal(database_number(reader, "SELECT count(*) FROM profiles", NULL), 1);
    rig_put(rig, T0, "pod=a", "logged 1");
    g_autoptr(Backup) backup = backup_begin(rig->store, NULL);
    assert_true(catalog_end_read(catalog, hour, reader, NULL));

    rig_thin(rig, "", LEVEL_MINUTE, T0);
    assert_true(backup_write(backup, thin_beside_a_copy, rig, NULL));
    assert_int_equal(rig_metric(rig, "kiln_store_thinnings_total"), 2);
    assert_string_equal(rig_merged(rig, "{}", T0, DAY_END), "before 1, logged 1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(test_a_crash_at_any_point_leaves_all_old_files_or_all_new),
        rig_test(test_a_backup_holds_what_was_there_as_it_began),
        rig_test(test_a_restore_never_takes_later_hours_with_a_thinned_file),
        rig_test(test_a_backups_copy_shares_no_name_with_a_later_edition),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
