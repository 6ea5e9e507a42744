/* Times and durations. Both are int64 nanoseconds; a time counts from the Unix epoch. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define NS_PER_MS INT64_C(1000000)
#define NS_PER_SECOND INT64_C(1000000000)
#define NS_PER_MINUTE (60 * NS_PER_SECOND)
#define NS_PER_HOUR (60 * NS_PER_MINUTE)
#define NS_PER_DAY (24 * NS_PER_HOUR)

int64_t time_now(void);

/* From an arbitrary start, on a clock that is never set. */
int64_t time_monotonic(void);

/* Reads RFC 3339, Unix time (seconds, or ms, us or ns by its size), "now" or "now-1h". */
bool time_parse(const char *text, int64_t now, int64_t *time, GError **error);

/* RFC 3339 in UTC. */
char *time_format(int64_t time);

/* Reads "90s", "1.5h" or "1h30m", with the units ns, us, ms, s, m, h, d and w. */
bool duration_parse(const char *text, int64_t *duration, GError **error);

/* The shortest exact form that duration_parse reads, such as "1h30m". */
char *duration_format(int64_t duration);
