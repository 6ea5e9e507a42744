/* Values as people read them. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* "1.25s", "340ms", "12.5MiB", "1204", "0.35 cores", "12.5%" for the unit "share", "3.10MiB/s"
 * for "bytes/s". Free it. */
char *value_format(double value, const char *unit);

/* For a unit of time or size, returns its base unit ("nanoseconds" or "bytes") and sets `factor`
 * to how many of those it holds. Any other unit is its own base, with the factor 1. */
const char *unit_base(const char *unit, double *factor);

/* The next coarser unit and how many of this one it holds, such as "microseconds" and 1000 for
 * "nanoseconds". Free it. */
char *unit_coarser(const char *unit, int *ratio);

/* Values are integers, so fractional counts are held as "millicount" or "microcount", whose base
 * is "count". This is how many decimal places such a value has, and 0 for every other unit. */
int unit_decimals(const char *unit);

/* Appends the exact value for a program to read, with unit_decimals places where needed. */
void value_append_exact(GString *out, int64_t value, const char *unit);
