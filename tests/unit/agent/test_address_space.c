#include "tests/unit/support/test.h"

#include <sys/mman.h>
#include <unistd.h>

#include "agent/process/process_table.h"
#include "lib/base/time.h"

static const char MAPS[] =
    "00400000-00401000 r--p 00000000 08:01 11 /usr/bin/app\n"
    "00401000-00405000 r-xp 00001000 08:01 11                 /usr/bin/my app (deleted)\n"
    "7f0000000000-7f0000001000 rwxp 00000000 00:00 0 \n"
    "7f0000001000-7f0000002000 r-xp 00000000 00:00 0 [anon:jit]\n"
    "7ffc00000000-7ffc00002000 r-xp 00000000 00:00 0          [vdso]\n";

static void test_maps_give_executable_mappings_only(void **state)
{
    uint64_t serials = 0;
    g_autoptr(AddressSpace) space = address_space_parse(MAPS, NULL, &serials);
    assert_int_equal(space->count, 3);
    assert_null(address_space_find(space, 0x400fff));
    assert_null(address_space_find(space, 0x405000));

    const Mapping *program = address_space_find(space, 0x404fff);
    assert_string_equal(program->file->path, "/usr/bin/my app");
    assert_int_equal(program->offset, 0x1000);
    assert_int_equal(program->file->inode, 11);
    assert_null(address_space_find(space, 0x7f0000001800)->file);
    assert_string_equal(address_space_find(space, 0x7ffc00000000)->file->path, VDSO_PATH);
}

static void test_generated_code_beside_a_file_is_not_taken_for_its_moved_code(void **state)
{
    static const char maps[] = "003ff000-00400000 r-xp 00000000 00:00 0 \n"
                               "00400000-00401000 r--p 00000000 08:01 11 /app\n"
                               "00401000-00405000 r-xp 00001000 08:01 11 /app\n"
                               "00405000-00406000 rw-p 00005000 08:01 11 /app\n"
                               "00406000-00408000 rwxp 00000000 00:00 0 \n"
                               "00408000-00409000 rw-p 00001000 08:01 12 /classes.jsa\n"
                               "00409000-0040c000 rwxp 00000000 00:00 0 \n"
                               "0040c000-0040d000 rw-p 00090000 08:01 12 /classes.jsa\n";
    uint64_t serials = 0;
    g_autoptr(AddressSpace) space = address_space_parse(maps, "/app", &serials);
    assert_null(address_space_find(space, 0x3ff000)->file);
    assert_null(address_space_find(space, 0x406000)->file);
    assert_null(address_space_find(space, 0x409000)->file);
}

static void test_a_mapping_splits_the_one_under_it(void **state)
{
    uint64_t serials = 0;
    g_autoptr(AddressSpace) before = address_space_parse(MAPS, NULL, &serials);
    MappingReport library = {0x402000, 0x403000, 0x9000, 1, 22, "/lib/new.so"};
    g_autoptr(AddressSpace) after = address_space_with(before, &library, &serials);

    assert_int_equal(address_space_find(after, 0x401000)->end, 0x402000);
    assert_string_equal(address_space_find(after, 0x402000)->file->path, "/lib/new.so");
    assert_int_equal(address_space_find(after, 0x403000)->offset, 0x3000);
    assert_int_not_equal(after->files_serial, before->files_serial);
    assert_string_equal(address_space_find(before, 0x402000)->file->path, "/usr/bin/my app");
}

static void test_generated_code_changes_files_only_by_covering_one(void **state)
{
    uint64_t serials = 0;
    g_autoptr(AddressSpace) space = address_space_parse(MAPS, NULL, &serials);
    MappingReport again = {0x7f0000000000, 0x7f0000001000, .path = "//anon"};
    MappingReport beside = {0x7f0000002000, 0x7f0000003000, .path = "//anon"};
    MappingReport over = {0x400000, 0x500000, .path = "//anon"};
    g_autoptr(AddressSpace) same = address_space_with(space, &again, &serials);
    g_autoptr(AddressSpace) grown = address_space_with(space, &beside, &serials);
    g_autoptr(AddressSpace) covered = address_space_with(space, &over, &serials);

    assert_ptr_equal(same, space);
    assert_int_equal(grown->count, 3);
    assert_int_equal(grown->files_serial, space->files_serial);
    assert_int_not_equal(grown->serial, space->serial);
    assert_int_not_equal(covered->files_serial, space->files_serial);
    assert_null(address_space_find(covered, 0x401000)->file);
}

/* Above any real PID, so that /proc knows nothing of them. */
enum {
    PARENT = 1 << 23,
    CHILD
};

static void apply(ProcessTable *table, ProcessEventType type, pid_t pid, const char *path)
{
    ProcessEvent event = {type, .pid = pid, .parent = PARENT, {0x1000, 0x2000, 0, 1, 1, path}};
    process_table_apply(table, &event);
}

static const char *program_of(ProcessTable *table, pid_t pid)
{
    const Mapping *mapping = address_space_find(process_table_follow(table, pid, 1, false), 0x1000);
    return mapping ? mapping->file->path : "";
}

static void note_change(pid_t pid, uint32_t target, AddressSpace *space, void *log)
{
    g_string_append_printf(log, "%s%d ", space ? "+" : "-", pid - PARENT);
}

static void assert_report(ProcessTable *table, const char *expected)
{
    g_autoptr(GString) log = g_string_new(NULL);
    process_table_report(table, note_change, log);
    assert_string_equal(log->str, expected);
}

static void test_a_child_has_its_parents_mappings_until_exec(void **state)
{
    ProcessTable *table = process_table_new();
    apply(table, PROCESS_EXECUTED, PARENT, NULL);
    apply(table, PROCESS_MAPPED, PARENT, "/bin/sh");
    apply(table, PROCESS_FORKED, CHILD, NULL);
    assert_report(table, "");
    assert_string_equal(program_of(table, CHILD), "/bin/sh");
    assert_report(table, "+1 ");

    apply(table, PROCESS_EXECUTED, CHILD, NULL);
    assert_string_equal(program_of(table, CHILD), "");
    apply(table, PROCESS_MAPPED, CHILD, "/bin/ls");
    assert_string_equal(program_of(table, CHILD), "/bin/ls");
    assert_report(table, "+1 ");
    assert_string_equal(program_of(table, PARENT), "/bin/sh");
    process_table_free(table);
}

static void test_a_process_outlasts_its_exit_by_one_sweep(void **state)
{
    ProcessTable *table = process_table_new();
    apply(table, PROCESS_EXECUTED, CHILD, NULL);
    apply(table, PROCESS_MAPPED, CHILD, "/bin/ls");
    program_of(table, CHILD);
    assert_report(table, "+1 ");

    apply(table, PROCESS_EXITED, CHILD, NULL);
    process_table_sweep(table);
    assert_string_equal(program_of(table, CHILD), "/bin/ls");
    process_table_sweep(table);
    assert_report(table, "-1 ");
    process_table_free(table);
}

static void test_a_reused_pid_inherits_nothing(void **state)
{
    ProcessTable *table = process_table_new();
    apply(table, PROCESS_EXECUTED, CHILD, NULL);
    apply(table, PROCESS_MAPPED, CHILD, "/bin/ls");
    program_of(table, CHILD);
    apply(table, PROCESS_FORKED, CHILD, NULL);
    assert_report(table, "-1 ");
    assert_string_equal(program_of(table, CHILD), "");
    process_table_free(table);
}

static void test_lost_events_make_it_read_proc_again(void **state)
{
    ProcessTable *table = process_table_new();
    uint64_t code = (uintptr_t)process_table_new;
    apply(table, PROCESS_EXECUTED, getpid(), NULL);
    assert_null(address_space_find(process_table_follow(table, getpid(), 1, false), code));
    apply(table, PROCESS_EVENTS_LOST, 0, NULL);
    assert_non_null(address_space_find(process_table_follow(table, getpid(), 1, false), code));
    process_table_free(table);
}

static void test_a_reading_of_proc_makes_up_for_every_earlier_loss(void **state)
{
    ProcessTable *table = process_table_new();
    process_table_follow(table, getpid(), 1, false);
    void *page = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    apply(table, PROCESS_EXECUTED, getpid(), NULL);
    apply(table, PROCESS_EVENTS_LOST, 0, NULL);
    AddressSpace *space = process_table_follow(table, getpid(), 1, false);
    assert_non_null(address_space_find(space, (uintptr_t)process_table_new));
    assert_null(address_space_find(space, (uintptr_t)page));

    process_table_apply(table, &(ProcessEvent){PROCESS_EVENTS_LOST, time_monotonic()});
    space = process_table_follow(table, getpid(), 1, false);
    assert_non_null(address_space_find(space, (uintptr_t)page));
    munmap(page, 1);
    process_table_free(table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_maps_give_executable_mappings_only),
        cmocka_unit_test(test_generated_code_beside_a_file_is_not_taken_for_its_moved_code),
        cmocka_unit_test(test_a_mapping_splits_the_one_under_it),
        cmocka_unit_test(test_generated_code_changes_files_only_by_covering_one),
        cmocka_unit_test(test_a_child_has_its_parents_mappings_until_exec),
        cmocka_unit_test(test_a_process_outlasts_its_exit_by_one_sweep),
        cmocka_unit_test(test_a_reused_pid_inherits_nothing),
        cmocka_unit_test(test_lost_events_make_it_read_proc_again),
        cmocka_unit_test(test_a_reading_of_proc_makes_up_for_every_earlier_loss),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
