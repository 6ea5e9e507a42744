/* The time that a query covers. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define DEFAULT_SINCE "15m"

/* Times as the collector takes them. "now-1h" stays as it is, so that a wrong clock on this
 * machine does not move the range. NULL leaves the choice to the collector. */
typedef struct {
    char *from, *to;
    char *description; /* "in the last 15m" */
} Range;

/* From --since, --from and --to as typed, or NULL, and 0. With no start it covers `length` up to
 * its end. Errors name the flags, with `prefix` ("" or "base-") after the dashes. */
bool range_init(Range *range, const char *from, const char *to, int64_t length, const char *prefix,
                GError **error);
void range_clear(Range *range);

/* How long the range is, or 0 if it is open. */
int64_t range_length(const Range *range);
