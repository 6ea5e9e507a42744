/* Reads the text of a token file. Any stray line would be a token for everything, so what looks
 * like a heading, a ruler or another program's comment is refused. No message shows a line. */
#pragma once

#include <glib.h>

typedef struct {
    unsigned number;
    char *token;
    char **namespaces;   /* those that are valid; NULL unless the token is */
    const char *problem; /* or NULL */
} TokenLine;

/* Of TokenLine, which it frees: each line that is neither blank nor only a comment. */
GArray *token_lines_parse(const char *text);
