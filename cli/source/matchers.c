#include "cli/source/matchers.h"

#include <string.h>

#include "cli/frame/report.h"
#include "lib/base/local_time.h"

static void echo_times(const Selector *selector)
{
    g_autofree char *from = selector->from > INT64_MIN ? local_time_format(selector->from) : NULL;
    g_autofree char *to = selector->to < INT64_MAX ? local_time_format(selector->to) : NULL;
    report_note("Timestamps:%s%s%s%s", from ? " from " : "", from ? from : "", to ? " to " : "",
                to ? to : "");
}

bool matchers_add(Selector *selector, const char *text, GError **error)
{
    bool is_local = false;
    g_autoptr(Selector) parsed = selector_parse_local(text, time_now(), &is_local, error);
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
    if (is_local)
        echo_times(parsed);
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
