#include "lib/formats/folded_survey.h"

#include <xxhash.h>

#include "lib/formats/foreign.h"
#include "lib/profile/intern.h"

/* A thread may be called "G1 Young RemSet Sampling". */
#define MAX_NAME_WORDS 4

/* In text with no semicolons, this many names outweigh one line that is no stack. */
#define NAMES_PER_OTHER 4

/* All before the arguments, template or source place, which may hold anything. */
static Span bare_name(Span frame)
{
    const char *at = frame.start;
    while (at < frame.end && *at != '(' && *at != '<' && *at != '[')
        at++;
    return span_trim((Span){frame.start, at});
}

static unsigned count_words(Span text)
{
    unsigned words = 0;
    while (words <= MAX_NAME_WORDS && span_length(span_take_word(&text)))
        words++;
    return words;
}

/* In the pattern, 9 stands for any digit. */
static bool has_pattern(Span text, const char *pattern)
{
    for (size_t length = strlen(pattern); span_length(text) >= length; text.start++) {
        size_t i = 0;
        while (i < length &&
               (pattern[i] == '9' ? g_ascii_isdigit(text.start[i]) : text.start[i] == pattern[i]))
            i++;
        if (i == length)
            return true;
    }
    return false;
}

static bool starts_with_time(Span text)
{
    Span head = span_head(text, 64);
    return has_pattern(head, "9:99:99") || has_pattern(head, "9999-99-99") ||
           has_pattern(head, "9999/99/99");
}

static bool has_space(Span text)
{
    return memchr(text.start, ' ', span_length(text)) ||
           memchr(text.start, '\t', span_length(text));
}

static bool is_status(Span name, Count count)
{
    static const char *const WORDS[] = {"error", "err",  "errno",   "status", "code",
                                        "http",  "exit", "failure", "failed", NULL};
    if (count.whole < 100 || count.whole > 599 || span_length(name) > strlen("HTTP/1.1"))
        return false;
    g_autofree char *word = g_ascii_strdown(name.start, span_length(name));
    return g_strv_contains(WORDS, word) || g_str_has_prefix(word, "http/");
}

static bool has_control_character(Span text)
{
    for (const char *at = text.start; at < text.end; at++)
        if ((unsigned char)*at < ' ')
            return true;
    return false;
}

static LineKind kind_of_name(Span name, Count count)
{
    Span bare = bare_name(name);
    unsigned words = count_words(bare);
    bool is_operator = span_find(bare, "operator");
    if (words > MAX_NAME_WORDS || has_control_character(name) || starts_with_time(name) ||
        is_status(name, count) || span_find(name, "=\"") || span_find(name, "\":") ||
        span_find(name, "</") || span_find(bare, "  ") ||
        (!is_operator && strchr(":=,|", name.end[-1])))
        return LINE_OTHER;

    Span rest = bare, first = span_take_word(&rest);
    bool has_letter = span_length(bare) == 0 || !span_only(first, G_CSET_DIGITS ".,:%+-*");
    bool is_one_name = (words <= 1 && !span_find(bare, ",") && !span_find(bare, "=")) ||
                       is_operator || span_find(bare, "::") ||
                       (words == 2 && has_pattern(rest, ":9"));
    return has_letter && is_one_name ? LINE_NAME : LINE_UNSURE;
}

/* Sentences, code and media types have semicolons too, but not chains of names. */
static LineKind kind_of_stack(Span stack)
{
    if (*stack.start == ';' || !has_space(stack))
        return LINE_STACK;
    Span rest = stack, root = span_take_until(&rest, ';');
    if (starts_with_time(root) || span_find(root, "\x1b[")) /* a colour, as in ESC[1;32m */
        return LINE_OTHER;

    unsigned frames = 0, names = 0, settings = 0, tight = 0, most_words = 0;
    bool root_is_name = false;
    while (span_length(stack)) {
        Span frame = span_take_until(&stack, ';'), bare = bare_name(frame);
        unsigned words = count_words(bare);
        bool is_setting = (span_find(bare, "=") && !span_find(bare, "operator")) ||
                          span_find(bare, "\"") || span_ends(bare, ":") || span_find(frame, "</");
        tight += frames++ && !span_starts(frame, " ");
        settings += is_setting;
        names += words <= 1 && !is_setting;
        root_is_name |= frames == 1 && names;
        most_words = MAX(most_words, words);
        if ((tight && root_is_name) || (tight >= 2 && (names >= 2 || !settings)))
            return LINE_STACK;
    }
    if (names == frames || (tight && !settings && most_words < MAX_NAME_WORDS))
        return LINE_STACK;
    return tight || most_words <= MAX_NAME_WORDS ? LINE_UNSURE : LINE_OTHER;
}

FoldedLine folded_line_parse(Span text, unsigned columns)
{
    FoldedLine line = {LINE_IGNORED, span_trim(text), {{1}}};
    if (!span_length(line.stack) || span_starts(line.stack, "#") || span_starts(line.stack, "//"))
        return line;

    bool indented = line.stack.start > text.start;
    line.kind = LINE_OTHER;
    for (unsigned column = columns; column-- > 0;)
        if (!count_parse(span_take_last_word(&line.stack), &line.counts[column]))
            return line;

    if (!span_length(line.stack)) /* " 12" is samples with no stack */
        line.kind = !indented ? LINE_OTHER : span_starts(text, "  ") ? LINE_UNSURE : LINE_NAME;
    else if (span_find(line.stack, ";"))
        line.kind = kind_of_stack(line.stack);
    else
        line.kind = kind_of_name(line.stack, line.counts[0]);
    if (line.kind == LINE_NAME && indented && span_length(line.stack))
        line.kind = LINE_UNSURE;
    return line;
}

static bool ends_in_count(Span *text)
{
    Count count;
    return count_parse(span_take_last_word(text), &count) && span_length(*text);
}

/* Names end in numbers too: "pool;worker 3 12". A comparison has two counts after every stack,
 * lists each stack once, and has no such numbers after its callers. */
static bool has_two_columns(Span text)
{
    InternArray seen = INTERN_ARRAY_OF(uint64_t);
    bool possible = true, plain_caller = false;
    for (Lines lines = {text}; possible && lines_next(&lines);) {
        FoldedLine line = folded_line_parse(lines.line, 1);
        if (line.kind != LINE_STACK && line.kind != LINE_UNSURE)
            continue;
        if (!ends_in_count(&line.stack)) {
            possible = line.kind == LINE_UNSURE;
            continue;
        }
        uint64_t hash = XXH3_64bits(line.stack.start, span_length(line.stack));
        uint32_t next = seen.count;
        possible = intern_add(&seen, &hash) == next;
        const char *semicolon = span_find_last(line.stack, ';');
        plain_caller |= semicolon && !ends_in_count(&(Span){line.stack.start, semicolon});
    }
    bool is_comparison = possible && plain_caller && seen.count > 1;
    intern_clear(&seen);
    return is_comparison;
}

static size_t count_semicolons(Span text)
{
    size_t count = 0;
    for (const char *at = text.start; at < text.end; at++)
        count += *at == ';';
    return count;
}

/* Rows such as "ada;London;Baker Street 221" below a header with as many fields. */
static bool is_semicolon_table(Span text)
{
    Lines lines = {text};
    if (!lines_next(&lines) || folded_line_parse(lines.line, 1).kind != LINE_OTHER)
        return false;
    size_t semicolons = count_semicolons(lines.line);
    g_autofree char *first_field = span_to_string(span_take_until(&lines.line, ';'));
    while (semicolons && lines_next(&lines))
        if (span_length(lines.line) && (count_semicolons(lines.line) != semicolons ||
                                        span_is(span_take_until(&lines.line, ';'), first_field)))
            return false;
    return semicolons;
}

FoldedSurvey folded_survey(Span text, bool counted)
{
    FoldedSurvey survey = {.columns = !counted ? 0 : has_two_columns(text) ? 2 : 1};
    size_t kinds[LINE_STACK + 1] = {0};
    LineKind first = LINE_IGNORED;
    for (Lines lines = {text}; lines_next(&lines);) {
        LineKind kind = folded_line_parse(lines.line, survey.columns).kind;
        if (!kinds[kind]++ && kind == LINE_OTHER)
            survey.first_other = lines.number;
        first = first == LINE_IGNORED ? kind : first;
    }
    survey.stacks = kinds[LINE_STACK];
    survey.others = kinds[LINE_OTHER];

    size_t names = kinds[LINE_NAME], unsure = kinds[LINE_UNSURE];
    if (survey.stacks)
        survey.is_folded = survey.stacks + names >= survey.others && !is_semicolon_table(text);
    else
        survey.is_folded = names && names >= unsure && first != LINE_OTHER &&
                           names >= NAMES_PER_OTHER * survey.others;

    /* A page or a JSON document on one line can hold any number of semicolons. */
    bool is_certain = survey.is_folded && survey.stacks && !survey.others &&
                      !span_only(span_head(span_trim(text), 1), "<{[");
    survey.foreign = is_certain ? NULL : foreign_text(text);
    survey.is_folded &= !survey.foreign;
    return survey;
}
