/* CSV that is safe to open in a spreadsheet. */
#pragma once

#include <glib.h>

/* Appends one cell of text, quoted where needed. Text that a spreadsheet would run as a formula
 * gets a leading apostrophe. Write numbers and separators directly. */
void csv_append_text(GString *out, const char *text);
