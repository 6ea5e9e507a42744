/* What the plugin tells the user on standard error. All of it is made safe for a terminal. */
#pragma once

#include <glib.h>

/* How the user calls the program: "kubectl kiln" or "kiln". */
const char *program_name(void);

/* Adds to the end of the message of an error that is set. */
void error_append(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Gives an error that is set a next step, which report_error prints on a "hint:" line. */
void error_hint(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The message, then each hint. */
char **error_lines(const GError *error);

/* "error: ...", then its hints. */
void report_error(const GError *error);

/* "warning: ..." */
void report_warning(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* A line about progress or about what was done. */
void report_note(const char *format, ...) G_GNUC_PRINTF(1, 2);
