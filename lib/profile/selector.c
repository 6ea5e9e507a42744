#include "lib/profile/selector.h"

#include "lib/base/error.h"

static void matcher_free(void *data)
{
    Matcher *matcher = data;
    g_free(matcher->name);
    g_strfreev(matcher->values);
    g_clear_pointer(&matcher->regex, g_regex_unref);
    g_free(matcher);
}

Selector *selector_new(void)
{
    Selector *selector = g_new(Selector, 1);
    *selector = (Selector){g_ptr_array_new_with_free_func(matcher_free), INT64_MIN, INT64_MAX};
    return selector;
}

void selector_free(Selector *selector)
{
    g_ptr_array_unref(selector->matchers);
    g_free(selector);
}

static void add_matcher(Selector *selector, const char *name, MatchOp op, const char *const *values,
                        GRegex *regex)
{
    Matcher *matcher = g_new(Matcher, 1);
    *matcher = (Matcher){g_strdup(name), op, g_strdupv((char **)values),
                         regex ? g_regex_ref(regex) : NULL};
    g_ptr_array_add(selector->matchers, matcher);
}

Selector *selector_copy(const Selector *selector)
{
    Selector *copy = selector_new();
    copy->from = selector->from;
    copy->to = selector->to;
    for (unsigned i = 0; i < selector->matchers->len; i++) {
        const Matcher *matcher = selector->matchers->pdata[i];
        add_matcher(copy, matcher->name, matcher->op, (const char *const *)matcher->values,
                    matcher->regex);
    }
    return copy;
}

static GRegex *compile_whole_match(const char *pattern, GError **error)
{
    /* Alone first: "a)(b" would pass once wrapped, and the message should quote the user's text. */
    g_autoptr(GError) cause = NULL;
    g_autoptr(GRegex) alone = g_regex_new(pattern, 0, 0, &cause);
    g_autofree char *whole =
        g_strdup_printf("(*LIMIT_MATCH=%d)\\A(?:%s)\\z", MAX_REGEX_STEPS, pattern);
    GRegex *regex = alone ? g_regex_new(whole, G_REGEX_DOTALL, 0, &cause) : NULL;
    if (!regex) {
        const char *reason = strrchr(cause->message, ':');
        fail_with(error, KILN_ERROR_USAGE, "\"%s\" is not a regular expression%s", pattern,
                  reason ? reason : "");
    }
    return regex;
}

bool selector_add(Selector *selector, const char *name, MatchOp op, const char *const *values,
                  GError **error)
{
    g_autoptr(GRegex) regex = NULL;
    if (op == MATCH_REGEX || op == MATCH_NOT_REGEX) {
        regex = compile_whole_match(values[0], error);
        if (!regex)
            return false;
    }
    add_matcher(selector, name, op, values, regex);
    return true;
}

void selector_add_equal(Selector *selector, const char *name, const char *value)
{
    add_matcher(selector, name, MATCH_EQUAL, (const char *const[]){value, NULL}, NULL);
}

const Matcher *selector_find(const Selector *selector, const char *name)
{
    for (unsigned i = 0; i < selector->matchers->len; i++) {
        const Matcher *matcher = selector->matchers->pdata[i];
        if (g_str_equal(matcher->name, name))
            return matcher;
    }
    return NULL;
}

bool matcher_matches(const Matcher *matcher, const char *value)
{
    if (!matcher->regex)
        return g_strv_contains((const char *const *)matcher->values, value) ==
               (matcher->op == MATCH_EQUAL);
    if (g_atomic_int_get(&matcher->gave_up))
        return false;

    g_autoptr(GError) error = NULL;
    bool matched = g_regex_match_full(matcher->regex, value, -1, 0, 0, NULL, &error);
    if (error)
        g_atomic_int_set(&((Matcher *)matcher)->gave_up, true);
    return !error && matched == (matcher->op == MATCH_REGEX);
}

bool selector_matches_sample(const Selector *selector, const Labels *labels,
                             const StackTable *table, LabelSetId set)
{
    for (unsigned i = 0; i < selector->matchers->len; i++) {
        const Matcher *matcher = selector->matchers->pdata[i];
        if (g_str_equal(matcher->name, "id"))
            continue;
        const char *value = labels_get(labels, matcher->name);
        if (!*value && set != NO_LABELS && label_may_be_samples(matcher->name))
            value = stack_table_label(table, set, matcher->name);
        if (!matcher_matches(matcher, value))
            return false;
    }
    return true;
}

bool selector_matches(const Selector *selector, const Labels *labels)
{
    return selector_matches_sample(selector, labels, NULL, NO_LABELS);
}

bool selector_check(const Selector *selector, GError **error)
{
    for (unsigned i = 0; i < selector->matchers->len; i++) {
        const Matcher *matcher = selector->matchers->pdata[i];
        if (g_atomic_int_get(&matcher->gave_up))
            return fail_with(error, KILN_ERROR_LIMIT,
                             "the regular expression for %s ran past the limit of %d steps: "
                             "simplify it, avoiding nested repeats such as (a+)+",
                             matcher->name, MAX_REGEX_STEPS);
    }
    return true;
}
