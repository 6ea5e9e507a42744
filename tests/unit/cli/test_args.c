#include "cli/commands/commands.h"
#include "cli/frame/suggest.h"
#include "cli/menu.h"
#include "lib/base/time.h"
#include "tests/unit/support/test.h"

#define WORDS(...) ((char *[]){__VA_ARGS__, NULL})

static void test_every_spelling_of_a_flag_gives_its_value(void **state)
{
    char *const *spellings[] = {
        WORDS("-ojson"),           WORDS("-o", "json"),      WORDS("-o=json"),
        WORDS("--output", "json"), WORDS("--output=json"),   WORDS("-Aojson"),
        WORDS("-Ao", "json"),      WORDS("-ocsv", "-ojson"),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        g_autoptr(Args) args = args_parse(top_command.groups, spellings[i], NULL);
        assert_string_equal(args_text(args, "output"), "json");
        assert_int_equal(args_count(args), 0);
    }
}

static void test_values_defaults_and_operands_are_kept_apart(void **state)
{
    char *const *words = WORDS("--hide", "-x", "-", "--hide=a=b", "-A=false", "--heaviest", "2.5%",
                               "--limit=0", "--", "--since");
    g_autoptr(Args) args = args_parse(top_command.groups, words, NULL);
    assert_true(g_strv_equal(args_list(args, "hide"), (const char *[]){"-x", "a=b", NULL}));
    assert_string_equal(args_operand(args, 0), "-");
    assert_null(args_operand(args, 1));
    assert_string_equal(args_rest(args)[0], "--since");
    assert_false(args_switch(args, "all-namespaces"));
    assert_true(args_percent(args, "heaviest") == 2.5);
    assert_true(args_given(args, "limit"));
    assert_false(args_given(args, "since"));
    assert_int_equal(args_duration(args, "since"), 15 * NS_PER_MINUTE);
}

static void test_a_wrong_flag_is_named_with_what_it_takes(void **state)
{
    const struct {
        char *word;
        const char *message;
    } cases[] = {
        {"--sinse=1h", "unknown flag --sinse: did you mean --since?"},
        {"-context", "unknown flag -context: did you mean --context?"},
        {"-z", "unknown flag -z"},
        {"--since", "--since needs a value"},
        {"--since=5", "--since takes a duration such as 30s, 5m or 2h, not \"5\""},
        {"--limit=-1", "--limit takes a whole number"},
        {"--limit=99999999999", "--limit takes a whole number"},
        {"--heaviest=nan", "--heaviest takes a percentage"},
        {"-oyaml", "--output takes table|json|csv, not \"yaml\""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        assert_null(args_parse(top_command.groups, WORDS(cases[i].word), &error));
        assert_error_contains(error, cases[i].message);
        assert_int_equal(error->code, KILN_ERROR_USAGE);
    }
}

static void test_a_flag_value_is_not_taken_for_the_command(void **state)
{
    g_autoptr(GPtrArray) others = g_ptr_array_new();
    assert_ptr_equal(command_find(command_sections, WORDS("-n", "status", "list", "top"), others),
                     &list_command);
    assert_int_equal(others->len, 3);
    assert_string_equal(others->pdata[2], "top");
}

static void test_a_command_may_have_two_words(void **state)
{
    const Command first = {.name = "pair one"}, second = {.name = "pair two"};
    const CommandSection sections[] = {{"Pairs", {&first, &second}}, {0}};
    g_autoptr(GPtrArray) others = g_ptr_array_new();
    assert_ptr_equal(command_find(sections, WORDS("pair", "two", "x"), others), &second);
    assert_int_equal(others->len, 1);
    assert_null(command_find(sections, WORDS("pair"), others));
}

static void test_no_command_has_two_flags_of_one_name_or_letter(void **state)
{
    const Command *command;
    for (unsigned i = 0; (command = command_at(command_sections, i)); i++) {
        g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        for (const FlagGroup *const *group = command->groups; *group; group++) {
            for (const Flag *flag = (*group)->flags; flag->name; flag++) {
                assert_true(g_hash_table_add(seen, g_strdup(flag->name)));
                assert_true(!flag->letter || g_hash_table_add(seen, g_strndup(&flag->letter, 1)));
            }
        }
    }
}

static const char *suggest(const char *typed)
{
    Suggestion suggestion = {.typed = typed};
    suggestion_offer(&suggestion, "top");
    suggestion_offer(&suggestion, "flame");
    suggestion_offer(&suggestion, "targets");
    return suggestion.best;
}

static void test_only_close_words_are_suggested(void **state)
{
    assert_string_equal(suggest("tpo"), "top");
    assert_string_equal(suggest("flamegraph"), "flame");
    assert_string_equal(suggest("Target"), "targets");
    assert_null(suggest("get"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_spelling_of_a_flag_gives_its_value),
        cmocka_unit_test(test_values_defaults_and_operands_are_kept_apart),
        cmocka_unit_test(test_a_wrong_flag_is_named_with_what_it_takes),
        cmocka_unit_test(test_a_flag_value_is_not_taken_for_the_command),
        cmocka_unit_test(test_a_command_may_have_two_words),
        cmocka_unit_test(test_no_command_has_two_flags_of_one_name_or_letter),
        cmocka_unit_test(test_only_close_words_are_suggested),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
