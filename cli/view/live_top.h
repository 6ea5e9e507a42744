/* A live snapshot in the format `top`, as text. */
#pragma once

#include "cli/source/source.h"

/* A heading and a table of at most `rows` rows, or all for 0. All of it is printable. */
void live_top_write(const Source *source, const json_t *snapshot, unsigned rows, GString *out);

/* Rows of CSV that start with the time, under their headings if `headed`. */
void live_top_write_csv(const json_t *snapshot, bool headed, GString *out);

/* Appends one line, made printable. */
void live_top_line(GString *out, const char *format, ...) G_GNUC_PRINTF(2, 3);
