/* Merges by function, which outlines answer where they can. */
#include "collector/store/outline.h"
#include "tests/unit/support/thin_rig.h"

#define END (T0 + 2 * NS_PER_DAY)
#define PODS 5

/* Each hour has a function of its own, and each pod another. */
static void put_two_days(Rig *rig)
{
    rig->now = END + NS_PER_MINUTE;
    store_limits(rig->store)->outlined_stacks = 0;
    for (int hour = 0; hour < 48; hour += 5) {
        for (int pod = 0; pod < PODS; pod++) {
            g_autofree char *samples =
                g_strdup_printf("main;f 3, main;f;h%d{thread=io} %d, p%d;f -2", hour, pod + 1, pod);
            g_autofree char *web = g_strdup_printf("namespace=shop,service=web,pod=p%d", pod);
            rig_put(rig, T0 + hour * NS_PER_HOUR, web, samples);
        }
        rig_put(rig, T0 + hour * NS_PER_HOUR, "namespace=bank,service=db,pod=q", "main;f 1");
    }
    rig_advance(rig, NS_PER_HOUR);
}

static const char *merged(Rig *rig, const char *selector, int64_t from, bool by_function)
{
    rig_select(rig, selector, from, END)->by_function = by_function;
    return rig_merged_query(rig);
}

static void check_all_selectors(Rig *rig)
{
    static const char *const SELECTORS[] = {"{}", "{service='web'}", "{pod!='p1'}", "{pod='p2'}",
                                            "{thread='io'}"};
    for (size_t i = 0; i < G_N_ELEMENTS(SELECTORS); i++)
        for (int64_t from = T0; from < END; from += 17 * NS_PER_HOUR)
            assert_string_equal(merged(rig, SELECTORS[i], from, true),
                                merged(rig, SELECTORS[i], from, false));
}

static void test_outlines_stand_in_only_for_all_of_their_rows(void **state)
{
    Rig *rig = *state;
    put_two_days(rig);
    check_all_selectors(rig);
    rig_thin(rig, "shop", LEVEL_SIX_HOURS, T0);
    rig_thin(rig, "bank", LEVEL_SIX_HOURS, T0);
    check_all_selectors(rig);
    rig_thin(rig, "shop", LEVEL_DAY, T0);
    rig_put(rig, T0 + NS_PER_MINUTE, "namespace=shop,service=web,pod=late", "main;f 100");
    check_all_selectors(rig);
    assert_contains(merged(rig, "{service='web'}", T0, true), "main;f 250, main;f;h0 15,");
}

static void test_whole_days_load_no_stack_table(void **state)
{
    Rig *rig = *state;
    put_two_days(rig);
    rig_thin(rig, "shop", LEVEL_DAY, T0);
    rig_reopen(rig);
    assert_contains(merged(rig, "{service='web'}", T0, true), "main;f 150,");
    assert_int_equal(rig_metric(rig, "kiln_store_table_cache_bytes"), 0);
    merged(rig, "{service='web'}", T0, false);
    assert_true(rig_metric(rig, "kiln_store_table_cache_bytes") > 0);
}

static StackId push_line(StackTable *table, StackId caller, const char *name, uint32_t line)
{
    Function function = {stack_table_add_string(table, name),
                         .file = stack_table_add_string(table, "a.c"), .start_line = 10};
    Frame frame = {stack_table_add_function(table, function), line};
    return stack_table_push(table, caller, stack_table_add_frame(table, frame));
}

static void test_lines_are_joined_and_sums_may_pass_an_int64(void **state)
{
    g_autoptr(Profile) lines = profile_new(PROFILE_TYPE_CPU, NULL);
    for (uint32_t line = 11; line < 15; line++) {
        StackId caller = push_line(lines->table, STACK_ROOT, "main", line);
        profile_add(lines, push_line(lines->table, caller, "f", line), NO_LABELS, INT64_MAX / 2);
        profile_add(lines, caller, NO_LABELS, 1);
    }
    g_autoptr(Profile) sum = profile_new(PROFILE_TYPE_CPU, NULL);
    g_autoptr(Outline) outline = outline_new(sum->table, sum->samples, false);
    for (int i = 0; i < 2; i++)
        assert_true(outline_add(outline, lines->table, lines->samples, NULL));
    assert_true(outline_flush(outline, NULL));

    assert_int_equal(stack_table_size(sum->table).stacks, 3);
    __int128 totals[3] = {0};
    for (unsigned i = 0; i < sum->samples->len; i++)
        totals[profile_samples(sum)[i].stack] += profile_samples(sum)[i].value;
    assert_true(totals[1] == 8 && totals[2] == (__int128)(INT64_MAX / 2) * 8);
}

static void test_builds_are_joined_except_for_namesakes(void **state)
{
    g_autoptr(Profile) builds = profile_new(PROFILE_TYPE_CPU, NULL);
    StackTable *table = builds->table;
    const char *const frames[][3] = {{"f", "f.c", "1"},
                                     {"f", "f.c", "2"},
                                     {"g", "a.c", "1"},
                                     {"g", "a.c", "2"},
                                     {"g", "b.c", "2"}};
    for (size_t i = 0; i < G_N_ELEMENTS(frames); i++) {
        Function function = {stack_table_add_string(table, frames[i][0]),
                             .file = stack_table_add_string(table, frames[i][1])};
        Frame frame = {stack_table_add_function(table, function),
                       .build_id = stack_table_add_string(table, frames[i][2])};
        profile_add(builds,
                    stack_table_push(table, STACK_ROOT, stack_table_add_frame(table, frame)),
                    NO_LABELS, 1);
    }
    g_autoptr(Profile) sum = profile_new(PROFILE_TYPE_CPU, NULL);
    g_autoptr(Outline) outline = outline_new(sum->table, sum->samples, true);
    assert_true(outline_add(outline, table, builds->samples, NULL) && outline_flush(outline, NULL));
    g_autofree char *text = samples_to_text(sum->table, sum->samples);
    assert_string_equal(text, "f 2, g 1, g 1, g 1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(test_outlines_stand_in_only_for_all_of_their_rows),
        rig_test(test_whole_days_load_no_stack_table),
        cmocka_unit_test(test_builds_are_joined_except_for_namesakes),
        cmocka_unit_test(test_lines_are_joined_and_sums_may_pass_an_int64),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
