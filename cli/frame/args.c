#include "cli/frame/args.h"

#include <string.h>

#include "cli/frame/suggest.h"
#include "lib/base/error.h"
#include "lib/base/time.h"

struct Args {
    const FlagGroup *const *groups;
    GHashTable *values;  /* flag name to a GPtrArray of its values, and NULL */
    GPtrArray *operands; /* borrowed */
    char *const *rest;
};

/* By name or, where that is NULL, by letter. */
static const Flag *find_flag(const FlagGroup *const *groups, const char *name, char letter)
{
    for (; *groups; groups++)
        for (const Flag *flag = (*groups)->flags; flag->name; flag++)
            if (name ? g_str_equal(flag->name, name) : flag->letter == letter)
                return flag;
    return NULL;
}

static bool fail_unknown(const Args *args, const char *name, const char *word, GError **error)
{
    Suggestion suggestion = {.typed = name};
    for (const FlagGroup *const *group = args->groups; *group; group++)
        for (const Flag *flag = (*group)->flags; flag->name; flag++)
            suggestion_offer(&suggestion, flag->name);
    if (suggestion.best)
        return fail_with(error, KILN_ERROR_USAGE, "unknown flag %s: did you mean --%s?", word,
                         suggestion.best);
    return fail_with(error, KILN_ERROR_USAGE, "unknown flag %s", word);
}

static bool parse_percent(const char *text, double *percent)
{
    char *end = NULL;
    *percent = g_ascii_strtod(text, &end);
    return end != text && (!*end || g_str_equal(end, "%")) && *percent >= 0 && *percent < 1e9;
}

static bool is_choice(const char *choices, const char *value)
{
    g_auto(GStrv) words = g_strsplit(choices, "|", -1);
    return g_strv_contains((const char *const *)words, value);
}

/* What the flag takes, if `value` is not that. */
static const char *expected_instead(const Flag *flag, const char *value)
{
    double percent = 0;
    int64_t duration = 0;
    switch (flag->kind) {
    case FLAG_SWITCH:
        return is_choice("true|false", value) ? NULL : "true or false";
    case FLAG_CHOICE:
        return is_choice(flag->value, value) ? NULL : flag->value;
    case FLAG_NUMBER:
        return g_ascii_string_to_unsigned(value, 10, 0, INT32_MAX, NULL, NULL) ? NULL
                                                                               : "a whole number";
    case FLAG_PERCENT:
        if (!parse_percent(value, &percent))
            return "a percentage such as 10%";
        /* A bare 0.1 may mean a tenth, or a tenth of a percent. */
        return percent > 0 && percent < 1 && !g_str_has_suffix(value, "%")
                   ? "a percentage with its sign, such as 10% or 0.1%"
                   : NULL;
    case FLAG_DURATION:
        return duration_parse(value, &duration, NULL) ? NULL : "a duration such as 30s, 5m or 2h";
    case FLAG_PATH:
        return *value ? NULL : "a path";
    case FLAG_TEXT:
        break;
    }
    return NULL;
}

/* With no `value` attached to the flag, takes the word after `*word` if the flag needs one. */
static bool set_flag(Args *args, const Flag *flag, const char *value, char *const **word,
                     GError **error)
{
    if (!value)
        value = flag->kind == FLAG_SWITCH ? "true" : *++*word;
    if (!value)
        return fail_with(error, KILN_ERROR_USAGE, "--%s needs a value: %s", flag->name,
                         flag->value);
    const char *expected = expected_instead(flag, value);
    if (expected)
        return fail_with(error, KILN_ERROR_USAGE, "--%s takes %s, not \"%s\"", flag->name, expected,
                         value);

    GPtrArray *values = g_hash_table_lookup(args->values, flag->name);
    if (!values) {
        values = g_ptr_array_new_with_free_func(g_free);
        g_ptr_array_add(values, NULL);
        g_hash_table_insert(args->values, (char *)flag->name, values);
    }
    bool in_home = flag->kind == FLAG_PATH && g_str_has_prefix(value, "~/");
    g_ptr_array_insert(values, (int)values->len - 1,
                       in_home ? g_build_filename(g_get_home_dir(), value + 2, NULL)
                               : g_strdup(value));
    return true;
}

static bool parse_long(Args *args, char *const **word, GError **error)
{
    const char *equals = strchr(**word, '=');
    g_autofree char *typed = g_strndup(**word, strcspn(**word, "="));
    const Flag *flag = find_flag(args->groups, typed + 2, 0);
    if (!flag)
        return fail_unknown(args, typed + 2, typed, error);
    return set_flag(args, flag, equals ? equals + 1 : NULL, word, error);
}

/* Switches may be run together, and the last letter may have a value: -Aojson. */
static bool parse_letters(Args *args, char *const **word, GError **error)
{
    /* Go's tools take "-context x", which would otherwise pass as "-c ontext". */
    g_autofree char *typed = g_strndup(**word, strcspn(**word, "="));
    if (find_flag(args->groups, typed + 1, 0))
        return fail_unknown(args, typed + 1, typed, error);

    for (const char *letter = **word + 1; *letter; letter++) {
        const Flag *flag = find_flag(args->groups, NULL, *letter);
        if (!flag)
            return fail_unknown(args, typed + 1, typed, error);
        if (letter[1] == '=')
            return set_flag(args, flag, letter + 2, word, error);
        if (flag->kind != FLAG_SWITCH)
            return set_flag(args, flag, letter[1] ? letter + 1 : NULL, word, error);
        set_flag(args, flag, "true", word, NULL);
    }
    return true;
}

Args *args_parse(const FlagGroup *const *groups, char *const *words, GError **error)
{
    g_autoptr(Args) args = g_new0(Args, 1);
    args->groups = groups;
    args->values =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
    args->operands = g_ptr_array_new();

    for (char *const *word = words; *word && !args->rest; word++) {
        if (g_str_equal(*word, "--"))
            args->rest = word + 1;
        else if (**word != '-' || !(*word)[1])
            g_ptr_array_add(args->operands, *word);
        else if (!((*word)[1] == '-' ? parse_long : parse_letters)(args, &word, error))
            return NULL;
    }
    return g_steal_pointer(&args);
}

void args_free(Args *args)
{
    g_hash_table_unref(args->values);
    g_ptr_array_unref(args->operands);
    g_free(args);
}

unsigned args_count(const Args *args)
{
    return args->operands->len;
}

const char *args_operand(const Args *args, unsigned index)
{
    return index < args->operands->len ? args->operands->pdata[index] : NULL;
}

char *const *args_rest(const Args *args)
{
    return args->rest;
}

void args_take_rest_as_operands(Args *args)
{
    for (char *const *word = args->rest; word && *word; word++)
        g_ptr_array_add(args->operands, *word);
    args->rest = NULL;
}

bool args_given(const Args *args, const char *name)
{
    return g_hash_table_contains(args->values, name);
}

const char *args_text(const Args *args, const char *name)
{
    const GPtrArray *values = g_hash_table_lookup(args->values, name);
    if (values)
        return values->pdata[values->len - 2];
    const Flag *flag = find_flag(args->groups, name, 0);
    return flag ? flag->fallback : NULL;
}

bool args_switch(const Args *args, const char *name)
{
    return g_strcmp0(args_text(args, name), "true") == 0;
}

int args_number(const Args *args, const char *name)
{
    const char *text = args_text(args, name);
    return text ? (int)g_ascii_strtoull(text, NULL, 10) : 0;
}

double args_percent(const Args *args, const char *name)
{
    const char *text = args_text(args, name);
    return text ? g_ascii_strtod(text, NULL) : 0;
}

int64_t args_duration(const Args *args, const char *name)
{
    const char *text = args_text(args, name);
    int64_t duration = 0;
    if (text)
        duration_parse(text, &duration, NULL);
    return duration;
}

const char *const *args_list(const Args *args, const char *name)
{
    static const char *const none[] = {NULL};
    const GPtrArray *values = g_hash_table_lookup(args->values, name);
    return values ? (const char *const *)values->pdata : none;
}

bool args_exclusive(const Args *args, const char *a, const char *b, GError **error)
{
    if (args_given(args, a) && args_given(args, b))
        return fail_with(error, KILN_ERROR_USAGE, "--%s and --%s cannot be used together", a, b);
    return true;
}

const Flag *flag_awaiting_value(const FlagGroup *const *groups, const char *word)
{
    if (word[0] != '-')
        return NULL;
    if (word[1] == '-') {
        const Flag *flag = find_flag(groups, word + 2, 0);
        return flag && flag->kind != FLAG_SWITCH ? flag : NULL;
    }
    for (const char *letter = word + 1; *letter; letter++) {
        const Flag *flag = find_flag(groups, NULL, *letter);
        if (!flag || flag->kind != FLAG_SWITCH)
            return letter[1] ? NULL : flag;
    }
    return NULL;
}
