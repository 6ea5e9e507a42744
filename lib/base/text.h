/* Other people's text, made safe to show. */
#pragma once

#include <glib.h>

/* A copy for a terminal or a log line: control characters, direction overrides and bytes that are
 * not UTF-8 become U+FFFD. */
char *text_printable(const char *text);

/* Turns the JVM's modified UTF-8, where a character past U+FFFF is two halves of three bytes each,
 * into UTF-8, in place. Returns `text`. */
char *text_from_java(char *text);

/* The array's strings, with `separator` between them. */
char *text_join(const char *separator, const GPtrArray *texts);

/* Like strcmp, but runs of digits compare as numbers, so "v9" comes before "v10". */
int text_compare_naturally(const char *a, const char *b);

/* strcmp for sorting an array of strings: each argument points to one. */
int text_compare(const void *a, const void *b);
