#include "collector/access/token_lines.h"

#include <stdbool.h>

/* A word with this many letters and digits cannot be guessed, whatever it was meant to be. */
#define UNGUESSABLE 24

static bool matches(const char *pattern, const char *text)
{
    return g_regex_match_simple(pattern, text, G_REGEX_RAW, 0);
}

static const char *token_problem(const char *word)
{
    unsigned plain = 0;
    for (const char *c = word; *c; c++) {
        if (!g_ascii_isgraph(*c))
            return "a token may hold only printable ASCII";
        plain += g_ascii_isalnum(*c);
    }
    if (matches("[;|\"]|^'", word))
        return "a token has no quotes, \";\" or \"|\", and a space comes before each namespace";
    if (plain < UNGUESSABLE &&
        matches("^[^[:alnum:]]|[-:*>)\\]]$|^[A-Z][a-z]+$|^[A-Z]+$|^tokens?$|^sep=", word))
        return "this looks like a heading or a ruler, not a token; start a comment with #";
    return NULL;
}

static void cut_comment(char *line)
{
    for (char *c = line; *c; c++) {
        bool starts_word = c == line || strchr(" \t,", c[-1]);
        if (starts_word && (*c == '#' || g_str_has_prefix(c, "//"))) {
            *c = '\0';
            return;
        }
    }
}

static TokenLine read_line(unsigned number, const char *text)
{
    g_auto(GStrv) words = g_strsplit_set(text, " \t,", -1);
    TokenLine line = {number, g_strdup(words[0]), .problem = token_problem(words[0])};
    if (line.problem)
        return line;

    g_autoptr(GStrvBuilder) namespaces = g_strv_builder_new();
    for (char **word = words + 1; *word; word++) {
        if (matches("^[[:alnum:]]([\\w.-]*[[:alnum:]])?$", *word))
            g_strv_builder_add(namespaces, *word);
        else if (**word)
            line.problem = "a word after the token is not a namespace; start a comment with #, "
                           "and name no namespace to allow all";
    }
    line.namespaces = g_strv_builder_end(namespaces);
    if (!*line.namespaces && words[1]) {
        g_clear_pointer(&line.namespaces, g_strfreev);
        line.problem = line.problem ?: "no namespace follows the comma; remove it to allow all";
    }
    return line;
}

static void clear_line(void *data)
{
    TokenLine *line = data;
    g_free(line->token);
    g_strfreev(line->namespaces);
}

GArray *token_lines_parse(const char *text)
{
    GArray *found = g_array_new(FALSE, FALSE, sizeof(TokenLine));
    g_array_set_clear_func(found, clear_line);
    text += g_str_has_prefix(text, "\uFEFF") ? 3 : 0;
    g_auto(GStrv) lines = g_regex_split_simple("\r\n|\r|\n", text, G_REGEX_RAW, 0);
    for (unsigned i = 0; lines[i]; i++) {
        cut_comment(lines[i]);
        if (*g_strstrip(lines[i]) && *lines[i] != ',') {
            TokenLine line = read_line(i + 1, lines[i]);
            g_array_append_val(found, line);
        }
    }
    return found;
}
