/* Selectors to and from text. */
#include "lib/profile/selector.h"

#include <inttypes.h>

#include "lib/base/error.h"
#include "lib/base/local_time.h"
#include "lib/base/text.h"

static const char *const OPERATORS[] = {
    [MATCH_EQUAL] = "=", [MATCH_NOT_EQUAL] = "!=", [MATCH_REGEX] = "=~", [MATCH_NOT_REGEX] = "!~"};

typedef struct {
    const char *text;
    const char *at;
    int64_t now;
    GError **error;
    bool *is_local; /* NULL unless local times are taken */
} Parser;

/* Puts the position in front of the error that was just set. */
static bool fail_at(const Parser *parser, const char *at)
{
    g_prefix_error(parser->error, "bad selector at position %ld: ",
                   g_utf8_pointer_to_offset(parser->text, at) + 1);
    return false;
}

static bool expected(const Parser *parser, const char *what)
{
    if (*parser->at)
        fail_with(parser->error, KILN_ERROR_USAGE, "expected %s, found '%.*s'", what,
                  (int)(g_utf8_next_char(parser->at) - parser->at), parser->at);
    else
        fail_with(parser->error, KILN_ERROR_USAGE, "expected %s, found the end", what);
    return fail_at(parser, parser->at);
}

static void skip_space(Parser *parser)
{
    while (g_unichar_isspace(g_utf8_get_char(parser->at)))
        parser->at = g_utf8_next_char(parser->at);
}

static bool take(Parser *parser, const char *token)
{
    skip_space(parser);
    if (!g_str_has_prefix(parser->at, token))
        return false;
    parser->at += strlen(token);
    return true;
}

/* Appends what the text after a backslash stands for. An unknown escape keeps its backslash, so
 * that "\d+" and "\\d+" are the same regular expression. */
static void read_escape(Parser *parser, GString *value, bool is_regex)
{
    char c = *parser->at;
    if (c && (strchr("\\\"'", c) || (c == '|' && !is_regex)))
        g_string_append_c(value, *parser->at++);
    else if (c == 'n' || c == 't')
        g_string_append_c(value, *parser->at++ == 'n' ? '\n' : '\t');
    else
        g_string_append_c(value, '\\');
}

/* Reads a quoted value, split at each bar unless it is a regular expression. */
static char **read_values(Parser *parser, bool is_regex)
{
    skip_space(parser);
    char quote = *parser->at;
    if (!quote || !strchr("\"'`", quote)) {
        expected(parser, "a value in double quotes");
        return NULL;
    }

    g_autoptr(GStrvBuilder) values = g_strv_builder_new();
    g_autoptr(GString) value = g_string_new(NULL);
    for (parser->at++; *parser->at != quote;) {
        if (!*parser->at) {
            expected(parser, "a closing quote");
            return NULL;
        }
        char c = *parser->at++;
        if (c == '\\' && quote != '`') {
            read_escape(parser, value, is_regex);
        } else if (c == '|' && !is_regex) {
            g_strv_builder_add(values, value->str);
            g_string_truncate(value, 0);
        } else {
            g_string_append_c(value, c);
        }
    }
    parser->at++;
    g_strv_builder_add(values, value->str);
    return g_strv_builder_end(values);
}

static bool parse_timestamp(Parser *parser, Selector *selector)
{
    bool is_end = take(parser, "<");
    if (!is_end && !take(parser, ">"))
        return expected(parser, "<, <=, > or >= after timestamp");
    bool inclusive = take(parser, "=");

    skip_space(parser);
    const char *start = parser->at;
    g_auto(GStrv) values = read_values(parser, true);
    int64_t time;
    if (!values)
        return false;
    if (!(parser->is_local
              ? local_time_parse(values[0], parser->now, is_end ? RANGE_END : RANGE_START, &time,
                                 parser->is_local, parser->error)
              : time_parse(values[0], parser->now, &time, parser->error)))
        return fail_at(parser, start);

    time += inclusive == is_end && time < INT64_MAX;
    if (is_end)
        selector->to = MIN(selector->to, time);
    else
        selector->from = MAX(selector->from, time);
    return true;
}

static bool parse_matcher(Parser *parser, Selector *selector)
{
    size_t length = strspn(parser->at, LABEL_NAME_CHARACTERS);
    if (!length || g_ascii_isdigit(*parser->at))
        return expected(parser, "a label name");
    g_autofree char *name = g_strndup(parser->at, length);
    parser->at += length;
    if (g_str_equal(name, "timestamp"))
        return parse_timestamp(parser, selector);

    int op = MATCH_NOT_REGEX; /* downwards, to try =~ before = */
    while (op >= 0 && !take(parser, OPERATORS[op]))
        op--;
    if (op < 0)
        return expected(parser, "=, !=, =~ or !~");

    skip_space(parser);
    const char *start = parser->at;
    g_auto(GStrv) values = read_values(parser, op >= MATCH_REGEX);
    if (!values)
        return false;
    if (selector->matchers->len == MAX_SELECTOR_MATCHERS)
        return fail_with(parser->error, KILN_ERROR_LIMIT,
                         "the selector is over the limit of %d matchers", MAX_SELECTOR_MATCHERS);
    return selector_add(selector, name, op, (const char *const *)values, parser->error) ||
           fail_at(parser, start);
}

static bool parse_selector(Parser *parser, Selector *selector)
{
    bool braced = take(parser, "{");
    char end = braced ? '}' : '\0';
    for (skip_space(parser); *parser->at != end; skip_space(parser)) {
        if (!parse_matcher(parser, selector))
            return false;
        if (!take(parser, ",") && *parser->at != end)
            return expected(parser, braced ? "',' or '}'" : "',' or the end");
    }
    parser->at += braced;
    skip_space(parser);
    return !*parser->at || expected(parser, "nothing after '}'");
}

static bool check_text(const char *text, GError **error)
{
    if (strlen(text) > MAX_SELECTOR_BYTES)
        return fail_with(error, KILN_ERROR_LIMIT, "the selector is over the limit of %d bytes",
                         MAX_SELECTOR_BYTES);
    return g_utf8_validate(text, -1, NULL) ||
           fail_with(error, KILN_ERROR_USAGE, "bad selector: it is not UTF-8");
}

Selector *selector_parse(const char *text, int64_t now, GError **error)
{
    return selector_parse_local(text, now, NULL, error);
}

Selector *selector_parse_local(const char *text, int64_t now, bool *is_local, GError **error)
{
    Parser parser = {text, text, now, error, is_local};
    g_autoptr(Selector) selector = selector_new();
    if (!check_text(text, error) || !parse_selector(&parser, selector))
        return NULL;
    return g_steal_pointer(&selector);
}

static char *matcher_to_string(const Matcher *matcher)
{
    /* With no alternatives, = matches nothing and != everything. */
    if (!matcher->values[0])
        return g_strconcat(matcher->name, matcher->op == MATCH_EQUAL ? "!~" : "=~", "\".*\"", NULL);

    GString *out = g_string_new(NULL);
    g_string_printf(out, "%s%s\"", matcher->name, OPERATORS[matcher->op]);
    for (char **value = matcher->values; *value; value++) {
        label_value_escape(out, *value, matcher->regex != NULL);
        g_string_append_c(out, value[1] ? '|' : '"');
    }
    return g_string_free(out, FALSE);
}

static char *bound_to_string(const char *op, int64_t time)
{
    if (time < 0 || time % NS_PER_SECOND == 0) {
        g_autofree char *text = time_format(time);
        return g_strdup_printf("timestamp%s\"%s\"", op, text);
    }
    return g_strdup_printf("timestamp%s\"%" PRId64 ".%09" PRId64 "\"", op, time / NS_PER_SECOND,
                           time % NS_PER_SECOND);
}

char *selector_to_string(const Selector *selector)
{
    g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func(g_free);
    for (unsigned i = 0; i < selector->matchers->len; i++)
        g_ptr_array_add(parts, matcher_to_string(selector->matchers->pdata[i]));
    g_ptr_array_sort(parts, text_compare);
    if (selector->from != INT64_MIN)
        g_ptr_array_add(parts, bound_to_string(">=", selector->from));
    if (selector->to != INT64_MAX)
        g_ptr_array_add(parts, bound_to_string("<", selector->to));
    g_ptr_array_add(parts, NULL);
    g_autofree char *joined = g_strjoinv(", ", (char **)parts->pdata);
    return g_strconcat("{", joined, "}", NULL);
}
