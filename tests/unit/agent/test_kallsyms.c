#include <sys/mman.h>
#include <unistd.h>

#include "agent/symbols/kallsyms.h"
#include "tests/unit/support/test.h"

static Kallsyms *read_text(const char *text)
{
    int fd = memfd_create("kallsyms", 0);
    assert_int_equal(write(fd, text, strlen(text)), strlen(text));
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    Kallsyms *kallsyms = kallsyms_read(path);
    close(fd);
    return kallsyms;
}

static void test_functions_of_the_kernel_and_its_modules_are_found(void **state)
{
    g_autoptr(Kallsyms) kallsyms = read_text("ffffffff81000000 T _stext\n"
                                             "ffffffff81000000 T startup\n"
                                             "ffffffff810000f0 t __pfx_copy_page.isra.0\n"
                                             "ffffffff81000100 t copy_page.isra.0\n"
                                             "ffffffff81000200 T _etext\n"
                                             "ffffffff81000300 D jiffies\n"
                                             "ffffffffc0002000 t xfs_read\t[xfs]\n"
                                             "ffffffffc0001000 t bpf_prog_ab_filter\t[bpf]\n");
    assert_string_equal(kallsyms_find(kallsyms, 0xffffffff81000000), "startup");
    assert_string_equal(kallsyms_find(kallsyms, 0xffffffff810001ff), "copy_page");
    assert_string_equal(kallsyms_find(kallsyms, 0xffffffffc0001010), "bpf_prog_ab_filter");
    assert_string_equal(kallsyms_find(kallsyms, 0xffffffffc0002010), "xfs_read");
    assert_null(kallsyms_find(kallsyms, 0xffffffff80ffffff));
    assert_null(kallsyms_find(kallsyms, 0xffffffff81000300));
    assert_null(kallsyms_find(kallsyms, 0xffffffffd0000000));
    assert_true(kallsyms_is_built_in(kallsyms, 0xffffffff81000100));
    assert_false(kallsyms_is_built_in(kallsyms, 0xffffffffc0002010));
}

static void test_hidden_addresses_give_no_table(void **state)
{
    assert_null(read_text("0000000000000000 T _stext\n0000000000000000 T schedule\n"));
    assert_null(read_text(""));
}

static void test_a_section_marker_hides_no_function(void **state)
{
    g_autoptr(Kallsyms) kallsyms = read_text("ffffffff81000000 T __schedule\n"
                                             "ffffffff81000000 T __sched_text_start\n"
                                             "ffffffff81001000 T __kprobes_text_end\n"
                                             "ffffffff81001000 T __do_softirq\n"
                                             "ffffffff81001000 T __softirqentry_text_start\n");
    assert_string_equal(kallsyms_find(kallsyms, 0xffffffff81000010), "__schedule");
    assert_string_equal(kallsyms_find(kallsyms, 0xffffffff81001010), "__do_softirq");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_section_marker_hides_no_function),
        cmocka_unit_test(test_functions_of_the_kernel_and_its_modules_are_found),
        cmocka_unit_test(test_hidden_addresses_give_no_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
