#include <inttypes.h>

#include "lib/profile/filter.h"
#include "lib/profile/top.h"
#include "tests/unit/support/test.h"

/* NAME[,FILE[,LINE,START_LINE[,SYMBOL]]]; the file "kernel" stands for that kind. */
static FrameId add_frame(StackTable *table, const char *text, const char *binary, const char *build)
{
    g_auto(GStrv) parts = g_strsplit(text, ",", -1);
    unsigned count = g_strv_length(parts);
    const char *file = count > 1 ? parts[1] : "";
    FrameKind kind = g_str_equal(file, "kernel")     ? FRAME_KERNEL
                     : g_str_has_suffix(file, ".py") ? FRAME_PYTHON
                                                     : FRAME_NATIVE;
    Function function = {
        .name = stack_table_add_string(table, parts[0]),
        .system_name = stack_table_add_string(table, count > 4 ? parts[4] : ""),
        .file = stack_table_add_string(table, kind == FRAME_KERNEL ? "" : file),
        .start_line = count > 3 ? g_ascii_strtoull(parts[3], NULL, 10) : 0,
    };
    Frame frame = {stack_table_add_function(table, function),
                   count > 2 ? g_ascii_strtoull(parts[2], NULL, 10) : 0, kind};
    if (kind == FRAME_NATIVE) {
        frame.binary = stack_table_add_string(table, binary);
        frame.build_id = stack_table_add_string(table, build);
    }
    return stack_table_add_frame(table, frame);
}

/* Lines of "FRAME;FRAME VALUE [BINARY BUILD_ID]". */
static Profile *profile_of(const char *text, bool backwards)
{
    Profile *profile = profile_new(PROFILE_TYPE_CPU, NULL);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    unsigned count = g_strv_length(lines);
    for (unsigned i = 0; i < count; i++) {
        g_auto(GStrv) words = g_strsplit(lines[backwards ? count - 1 - i : i], " ", -1);
        g_auto(GStrv) frames = g_strsplit(words[0], ";", -1);
        StackId stack = STACK_ROOT;
        for (char **frame = frames; *frame; frame++)
            stack = stack_table_push(
                profile->table, stack,
                add_frame(profile->table, *frame, words[2], words[2] ? words[3] : NULL));
        profile_add(profile, stack, NO_LABELS, g_ascii_strtoll(words[1], NULL, 10));
    }
    return profile;
}

/* The rows with a self, as "LABEL=SELF", or with a base "LABEL=BASE>SELF". */
static void check_by(Granularity by, const char *base_text, const char *text, const char *expected)
{
    for (int backwards = 0; backwards < 2; backwards++) {
        g_autoptr(Profile) profile = profile_of(text, backwards);
        g_autoptr(Profile) base = base_text ? profile_of(base_text, backwards) : NULL;
        g_autoptr(Top) top = base ? top_compare(base, profile, by) : top_new(profile, by);
        g_autoptr(GString) out = g_string_new(NULL);
        for (const TopRow *row = top->rows; row < top->rows + top->count; row++) {
            if (!row->self && !row->base_self)
                continue;
            g_autofree char *name = site_to_string(row->site);
            g_string_append_printf(out, "%s%s=", out->len ? ", " : "", name);
            if (base)
                g_string_append_printf(out, "%" PRId64 ">", row->base_self);
            g_string_append_printf(out, "%" PRId64, row->self);
        }
        assert_string_equal(out->str, expected);
    }
}

static void check(const char *text, const char *expected)
{
    check_by(BY_FUNCTION, NULL, text, expected);
}

static void check_diff(const char *base, const char *text, const char *expected)
{
    check_by(BY_FUNCTION, base, text, expected);
}

#define TWO_FLUSHES "main;flush,/b/journal.c,6,5 3 app 1\nmain;flush,/b/socket.c,6,5 1 app 1"

static void test_static_functions_in_two_files_are_two(void **state)
{
    check(TWO_FLUSHES, "flush (journal.c)=3, flush (socket.c)=1");
    check("init,/b/net/util.c,6,5 3 app 1\ninit,/b/db/util.c,6,5 1 app 1",
          "init (net/util.c)=3, init (db/util.c)=1");
    check("init,/b/foo/util.c 3 libfoo.so 1\ninit,/b/bar/util.c 1 libbar.so 2",
          "init (foo/util.c)=3, init (bar/util.c)=1");
    check("f,/b/a.cc,6,5,_ZL1fv 3 app 1\nf,/b/b.cc,6,5,_ZL1fv 1 app 1", "f (a.cc)=3, f (b.cc)=1");
}

static void test_a_namesake_with_no_samples_gives_no_label(void **state)
{
    check("flush,journal.c 3\nflush,socket.c 0", "flush=3");
}

static void test_builds_in_other_folders_merge(void **state)
{
    check("f,/ci/x/a.c,6,5 3 app 1\nf,/home/me/y/a.c,9,8 1 app-v2 2\nf,./a.c 1 app 3", "f=5");
    check("f,/p/net/u.c 4 app 1\nf,/p/db/u.c 1 app 1\nf,/q/net/u.c 4 app 2\nf,/q/db/u.c 1 app 2",
          "f (net/u.c)=8, f (db/u.c)=2");
    check("f,/p/net/u.c 4 app 1\nf,/p/u.c 1 app 1\nf,/q/net/u.c 4 app 2\nf,/q/u.c 1 app 2",
          "f (net/u.c)=8, f (p/u.c)=2");
    check("f,/p/net/u.c 4 app 1\nf,/p/db/u.c 2 app 1\nf,/q/net/u.c 4 app 2\nf,/q/ui/u.c 1 app 2",
          "f (net/u.c)=8, f (db/u.c)=2, f (ui/u.c)=1");
    check_by(BY_LINE, NULL, "f,/p/a.c,6,5 3 app 1\nf,/q/a.c,6,5 1 app 2", "f /p/a.c:6=4");
}

static void test_copies_and_pieces_of_one_function_are_one(void **state)
{
    check("f,/b/x/../inc/f.h,6,5 3 app 1\nf,../inc/f.h,6,5 1 app 1\nf,/usr/f.h,7,5 1 app 1", "f=5");
    check("run,/b/vm.c,20,10 3 app 1\nrun,/b/ops.def,30,10 1 app 1", "run=4");
    check("run,/b/vm.c,90,80 3 app 1\nrun,/b/ops.c,3,80 1 app 1", "run=4");
    check("a::f,/b/a.rs,6,5,_ZN1a1f17h0E 3 app 1\na::f,/b/m.rs,9,5,_ZN1a1f17h0E 1 app 1", "a::f=4");
    check("io.Copy,/go/io/io.go 3\nio.Copy,<autogenerated> 1", "io.Copy=4");
    check("f,/b/a.c,6,5 4 app 1\nf,/b/x.h,9,5 1 app 1\nf,/b/b.c,51,50 2 app 1\n"
          "f,/b/x.h,9,50 1 app 1",
          "f (a.c)=5, f (b.c)=3");
}

#define SERVER "work,/venv/lib/python3.12/site-packages/server/base.py;"

static void test_scripts_of_one_program_are_told_apart(void **state)
{
    check("<module>,/app/m.py;run,/app/v1/t.py 3\n<module>,/app/m.py;run,/app/v2/t.py 1",
          "run (v1/t.py)=3, run (v2/t.py)=1");
    check(SERVER "run,/app/billing/t.py 3\n" SERVER "run,/app/mail/t.py 1",
          "run (billing/t.py)=3, run (mail/t.py)=1");
    check("run,/app/t.py 3\nrun,/app/db/__init__.py 1", "run (t.py)=3, run (db/__init__.py)=1");
    check("run,t.py 3\nrun,mail/t.py 1", "run (t.py)=3, run (mail/t.py)=1");
    check("run,/app/utils.py 3\nrun,/v/site-packages/click/utils.py 1",
          "run (app/utils.py)=3, run (click/utils.py)=1");
}

static void test_copies_of_a_script_merge(void **state)
{
    check("<module>,/x/blue/m.py;run,/x/blue/lib/t.py 3\n"
          "<module>,/x/green/m.py;run,/x/green/lib/t.py 1",
          "run=4");
    check(SERVER "run,/srv/v1/t.py 3\n" SERVER "run,/srv/v2/t.py 1\n" SERVER "run,/app/t.py 1",
          "run=5");
    check(
        "<module>,/a/m.py;run,/a/rel/20260101/t.py 3\n<module>,/a/m.py;run,/a/rel/20260102/t.py 1",
        "run=4");
    check("run,/usr/lib/python3.11/threading.py 3\nrun,/opt/lib/python3.12/threading.py 1",
          "run=4");
    check_diff("run,/x/old/t.js 3", "run,/x/new/t.js 1", "run=3>1");
}

static void test_a_frame_with_no_file_joins_the_one_that_it_can_be(void **state)
{
    check("f,/b/a.c 3 app 1\nf 1 app 2\nf 1\nf,?? 1 app 1", "f=6");
    check("read,/app/io.py 4\nread 2 libc.so.6 1\nread,kernel 1",
          "read (io.py)=4, read (libc.so.6)=2, read (kernel)=1");
    check(TWO_FLUSHES "\nflush 2 app 2", "flush (journal.c)=3, flush (app)=2, flush (socket.c)=1");
    check("read,/app/io.js 4\nread 2 libc.so.6 1", "read (io.js)=4, read (libc.so.6)=2");
    check("Shop.pay,Shop.java 4\nShop.pay 2 java 1", "Shop.pay=6");
    check_diff("flush 4 app 2", TWO_FLUSHES, "flush=4>4");
}

static void test_a_comparison_matches_each_with_itself(void **state)
{
    check_diff(TWO_FLUSHES, "main;flush,/c/journal.c,9,8 3 new 2\nmain;flush,/c/socket.c 2 new 2",
               "flush (journal.c)=3>3, flush (socket.c)=1>2");
    check_diff("main;flush,/a/socket.c 1 app 0", TWO_FLUSHES,
               "flush (journal.c)=0>3, flush (socket.c)=1>1");
}

static void test_a_comparison_follows_a_function_to_another_file(void **state)
{
    check_diff("main;f,old.c 3 app 1", "main;f,new.c 4 app 2", "f=3>4");
    check_diff("a;f,a.c 3 app 1", "b;f,b.c 4 app 2", "f (b.c)=0>4, f (a.c)=3>0");
    check_diff("main;f,a.c 3 app 1", "main;f,b.c 4 app 1", "f (b.c)=0>4, f (a.c)=3>0");
}

static int64_t total_of(const char *text, TreeOptions options)
{
    g_autoptr(Profile) profile = profile_of(text, false);
    g_autoptr(CallTree) tree = call_tree_new(profile, &options);
    return tree->values[0].total;
}

static void test_a_name_selects_all_and_a_label_one(void **state)
{
    for (TreeShape shape = TREE_CALLEES; shape <= TREE_CALLERS; shape++) {
        for (Granularity by = BY_FUNCTION; by <= BY_LINE; by++) {
            TreeOptions one = {by, shape, "flush (socket.c)"};
            assert_int_equal(total_of(TWO_FLUSHES, (TreeOptions){by, shape, "flush"}), 4);
            assert_int_equal(total_of(TWO_FLUSHES, one), 1);
            assert_int_equal(total_of(TWO_FLUSHES, (TreeOptions){by, shape, "flush (b/socket.c)"}),
                             1);
            assert_int_equal(total_of("flush,/c/socket.c 7", one), 7);
            assert_int_equal(total_of("flush,/c/websocket.c 7", one), 0);
        }
    }
    g_autoptr(Profile) profile = profile_of(TWO_FLUSHES, false);
    g_autoptr(Profile) left = profile_filter(
        profile, &(ProfileFilter){.hide = (char *[]){"flush (socket.c)", NULL}}, NULL);
    assert_int_equal(profile_total(left), 3);
}

static void test_very_many_namesakes_stay_apart(void **state)
{
    g_autoptr(GString) text = g_string_new("<module>,/app/main.py 1");
    for (int i = 0; i < 20000; i++)
        g_string_append_printf(text, "\n<module>,/app/main.py;<module>,/app/p%d/__init__.py 1", i);
    g_autoptr(Profile) profile = profile_of(text->str, false);
    g_autoptr(Top) top = top_new(profile, BY_FUNCTION);
    assert_int_equal(top->count, 20001);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_static_functions_in_two_files_are_two),
        cmocka_unit_test(test_a_namesake_with_no_samples_gives_no_label),
        cmocka_unit_test(test_builds_in_other_folders_merge),
        cmocka_unit_test(test_copies_and_pieces_of_one_function_are_one),
        cmocka_unit_test(test_scripts_of_one_program_are_told_apart),
        cmocka_unit_test(test_copies_of_a_script_merge),
        cmocka_unit_test(test_a_frame_with_no_file_joins_the_one_that_it_can_be),
        cmocka_unit_test(test_a_comparison_matches_each_with_itself),
        cmocka_unit_test(test_a_comparison_follows_a_function_to_another_file),
        cmocka_unit_test(test_a_name_selects_all_and_a_label_one),
        cmocka_unit_test(test_very_many_namesakes_stay_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
