#include "cli/source/matchers.h"

#include <string.h>

#include "cli/frame/report.h"

bool matchers_add(Selector *selector, const char *text, GError **error)
{
    g_autoptr(Selector) parsed = selector_parse(text, time_now(), error);
    if (!parsed) {
        /* The shell strips the quotes of {a="b"}, and splits {a="b",c="d"} into two words. */
        if (!strchr(text, '"'))
            error_hint(error, "put a selector in single quotes: '{service=\"web\"}'");
        return false;
    }
    for (unsigned i = 0; i < parsed->matchers->len; i++) {
        const Matcher *matcher = parsed->matchers->pdata[i];
        if (!selector_add(selector, matcher->name, matcher->op,
                          (const char *const *)matcher->values, error))
            return false;
    }
    selector->from = MAX(selector->from, parsed->from);
    selector->to = MIN(selector->to, parsed->to);
    return true;
}

/* False, with nothing added, unless all of `text` is in kubectl's form. */
static bool add_plain_matchers(Selector *selector, const char *text)
{
    g_autoptr(GRegex) pair =
        g_regex_new("^ *([\\w./-]+) *(==?|!=) *([^\"'`{}~= ]*) *$", G_REGEX_RAW, 0, NULL);
    g_auto(GStrv) parts = g_strsplit(text, ",", -1);
    for (char **part = parts; *part; part++)
        if (!g_regex_match(pair, *part, 0, NULL))
            return false;
    for (char **part = parts; *part; part++) {
        g_auto(GStrv) fields = g_regex_split(pair, *part, 0);
        g_autofree char *name =
            g_str_equal(fields[1], "id") ? g_strdup("id") : label_name_sanitize(fields[1]);
        selector_add(selector, name, *fields[2] == '!' ? MATCH_NOT_EQUAL : MATCH_EQUAL,
                     (const char *[]){fields[3], NULL}, NULL);
    }
    return true;
}

bool matchers_add_flag(Selector *selector, const char *text, GError **error)
{
    return add_plain_matchers(selector, text) || matchers_add(selector, text, error);
}
