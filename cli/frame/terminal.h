/* Measures the terminal, and text on it. The text is printable UTF-8 (see text_printable). */
#pragma once

#include <glib.h>

typedef struct {
    unsigned columns, rows;
} TerminalSize;

/* {0, 0} unless `fd` is a terminal that can move its cursor. */
TerminalSize terminal_size(int fd);

unsigned terminal_text_width(const char *text);

/* Appends `text` and a newline. Past `width` columns, unless that is 0, it ends in an ellipsis. */
void terminal_append_line(GString *out, const char *text, unsigned width);
