/* Times as people type and read them, in this machine's time zone. */
#pragma once

#include "lib/base/time.h"

/* Which to take of a time that happens twice, as the clocks go back. */
typedef enum {
    RANGE_START, /* the earlier */
    RANGE_END,   /* the later */
} RangeEdge;

/* Reads all that time_parse does, and "2026-01-31 09:00[:00]", "2026-01-31" (its start) or "09:00"
 * (today's). Those are local unless a zone follows, and set `is_local`, which may be NULL. A time
 * that the clocks skip is read as if they had not yet. */
bool local_time_parse(const char *text, int64_t now, RangeEdge edge, int64_t *time, bool *is_local,
                      GError **error);

/* "2026-01-31 09:00:00 +01:00", which local_time_parse reads. */
char *local_time_format(int64_t time);
