#include "lib/base/csv.h"

#include "lib/base/text.h"

void csv_append_text(GString *out, const char *text)
{
    g_autofree char *printable = text_printable(text);
    g_autoptr(GString) cell = g_string_new(printable);
    char first = printable[strspn(printable, " ")];
    if (first && strchr("=+-@", first))
        g_string_prepend_c(cell, '\'');

    /* Some locales split cells at semicolons. */
    if (strpbrk(cell->str, "\",;")) {
        g_string_replace(cell, "\"", "\"\"", 0);
        g_string_append_printf(out, "\"%s\"", cell->str);
    } else {
        g_string_append(out, cell->str);
    }
}
