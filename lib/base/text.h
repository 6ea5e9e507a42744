/* Other people's text, made safe to show. */
#pragma once

#include <glib.h>

/* A copy for a terminal or a log line: control characters, direction overrides and bytes that are
 * not UTF-8 become U+FFFD. */
char *text_printable(const char *text);
