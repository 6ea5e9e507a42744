#include "cli/frame/report.h"

#include <stdio.h>

#include "lib/base/text.h"

#define HINT_MARK "\nhint: "

const char *program_name(void)
{
    return g_strcmp0(g_get_prgname(), "kubectl-kiln") == 0 ? "kubectl kiln" : "kiln";
}

void error_append(GError **error, const char *format, ...)
{
    if (!error || !*error)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *message = (*error)->message;
    (*error)->message = g_strconcat(message, text, NULL);
}

void error_hint(GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *hint = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    error_append(error, HINT_MARK "%s", hint);
}

static void print_line(const char *prefix, const char *text)
{
    g_autofree char *printable = text_printable(text);
    fflush(stdout); /* keeps the order where both streams go to one pipe */
    fprintf(stderr, "%s%s\n", prefix, printable);
}

char **error_lines(const GError *error)
{
    return g_strsplit(error->message, HINT_MARK, -1);
}

void report_error(const GError *error)
{
    g_auto(GStrv) parts = error_lines(error);
    for (char **part = parts; *part; part++)
        print_line(part == parts ? "error: " : "hint: ", *part);
}

void report_warning(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    print_line("warning: ", text);
}

void report_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    print_line("", text);
}
