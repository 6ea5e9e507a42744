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
    bool is_local;     /* whether a time was typed with no zone */
} Range;

/* From --since, --from and --to as typed, or NULL, and 0. With no start it covers `length` up to
 * its end. Errors name the flags, with `prefix` ("" or "base-") after the dashes. */
bool range_init(Range *range, const char *from, const char *to, int64_t length, const char *prefix,
                GError **error);

/* The same with no end: it covers `length` from its start. */
bool range_init_after(Range *range, const char *from, int64_t length, const char *prefix,
                      GError **error);

/* Says on standard error how times with no zone were read. */
void range_echo(const Range *range, const char *title);

void range_clear(Range *range);

/* How long the range is, or 0 if it is open. */
int64_t range_length(const Range *range);
