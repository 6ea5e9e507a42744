#include "lib/base/local_time.h"

#include "lib/base/error.h"

#define SECONDS_PER_DAY (NS_PER_DAY / NS_PER_SECOND)

/* In nanoseconds east of UTC. */
static int64_t offset_at(GTimeZone *zone, int64_t seconds)
{
    int interval = g_time_zone_find_interval(zone, G_TIME_TYPE_UNIVERSAL, seconds);
    return g_time_zone_get_offset(zone, interval) * NS_PER_SECOND;
}

/* `clock` is what a clock in the zone shows, read as if it were UTC. */
static bool time_of_clock(GTimeZone *zone, int64_t clock, RangeEdge edge, int64_t *time)
{
    int64_t before = offset_at(zone, clock / NS_PER_SECOND - SECONDS_PER_DAY);
    int64_t after = offset_at(zone, clock / NS_PER_SECOND + SECONDS_PER_DAY);
    int64_t early, late;
    if (__builtin_sub_overflow(clock, before, &early) ||
        __builtin_sub_overflow(clock, after, &late))
        return false;
    bool early_is_real = offset_at(zone, early / NS_PER_SECOND) == before;
    bool late_is_real = offset_at(zone, late / NS_PER_SECOND) == after;
    *time = late_is_real && (!early_is_real || edge == RANGE_END) ? late : early;
    return true;
}

static GDateTime *local_date(int64_t time)
{
    g_autoptr(GDateTime) epoch = g_date_time_new_from_unix_utc(0);
    g_autoptr(GDateTime) date = g_date_time_add(epoch, time / 1000);
    return g_date_time_to_local(date);
}

static char *part_or(const GMatchInfo *match, const char *name, const char *fallback)
{
    g_autofree char *part = g_match_info_fetch_named(match, name);
    return g_strdup(part && *part ? part : fallback);
}

static bool parse_typed(const char *text, int64_t now, RangeEdge edge, int64_t *time,
                        bool *is_local)
{
    g_autoptr(GRegex) form =
        g_regex_new("^ *(?=\\d)(?:(?<date>\\d{4}-\\d\\d-\\d\\d)(?:[T ] *(?=\\d)| *$))?"
                    "(?:(?<hour>\\d\\d?):(?<minute>\\d\\d)(?::(?<second>\\d\\d(?:\\.\\d+)?))?"
                    " *(?:(?<utc>Z|UTC)|(?<offset>[+-]\\d\\d(?::?\\d\\d)?))?)? *$",
                    G_REGEX_RAW | G_REGEX_CASELESS, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(form, text, 0, &match))
        return false;

    g_autoptr(GDateTime) moment = local_date(now);
    g_autofree char *today = g_date_time_format(moment, "%F");
    g_autofree char *date = part_or(match, "date", today), *hour = part_or(match, "hour", "00");
    g_autofree char *minute = part_or(match, "minute", "00");
    g_autofree char *second = part_or(match, "second", "00"), *utc = part_or(match, "utc", NULL);
    g_autofree char *offset = part_or(match, "offset", NULL);
    g_autofree char *whole = g_strdup_printf("%sT%s%s:%s:%s%s", date, hour[1] ? "" : "0", hour,
                                             minute, second, offset ? offset : "Z");
    if (!time_parse(whole, now, time, NULL))
        return false;
    *is_local = !utc && !offset;
    g_autoptr(GTimeZone) zone = g_time_zone_new_local();
    return !*is_local || time_of_clock(zone, *time, edge, time);
}

bool local_time_parse(const char *text, int64_t now, RangeEdge edge, int64_t *time, bool *is_local,
                      GError **error)
{
    bool local = false;
    if (!time_parse(text, now, time, NULL) && !parse_typed(text, now, edge, time, &local))
        return fail_with(error, KILN_ERROR_USAGE,
                         "\"%s\" is not a time: write it like '2026-01-31 09:00' or 2026-01-31 "
                         "(local), 2026-01-31T09:00:00Z, 1769850000 or now-1h",
                         text);
    if (is_local)
        *is_local |= local;
    return true;
}

char *local_time_format(int64_t time)
{
    g_autoptr(GDateTime) date = local_date(time);
    return g_date_time_format(date, "%F %T %:z");
}
