#include "cli/source/range.h"

#include "cli/frame/report.h"
#include "lib/base/error.h"
#include "lib/base/local_time.h"

/* One end of a range. */
typedef struct {
    const char *typed;
    int64_t time;
    bool is_local;
} Edge;

static bool parse(Edge *edge, RangeEdge which, const char *prefix, int64_t now, GError **error)
{
    if (!edge->typed ||
        local_time_parse(edge->typed, now, which, &edge->time, &edge->is_local, error))
        return true;
    g_prefix_error(error, "--%s%s: ", prefix, which == RANGE_START ? "from" : "to");
    return false;
}

/* The collector is in another time zone, and takes only the stricter forms. */
static char *for_collector(const Edge *edge)
{
    int64_t time;
    return time_parse(edge->typed, 0, &time, NULL) ? g_strdup(edge->typed)
                                                   : time_format(edge->time);
}

static char *for_people(const Edge *edge, bool in_local_time)
{
    bool is_relative = g_str_has_prefix(edge->typed, "now");
    return in_local_time && !is_relative ? local_time_format(edge->time) : g_strdup(edge->typed);
}

static char *time_before(const char *to, int64_t end, int64_t length, int64_t now)
{
    if (length >= end)
        return g_strdup("1");
    if (!g_str_has_prefix(to, "now") || end - length >= now)
        return time_format(end - length);
    g_autofree char *ago = duration_format(now - (end - length));
    return g_strconcat("now-", ago, NULL);
}

static char *describe(const Edge *start, const Edge *end, int64_t length, bool is_local)
{
    g_autofree char *to = for_people(end, is_local), *length_text = duration_format(length);
    if (start->typed || is_local) {
        g_autofree char *from = start->typed ? for_people(start, is_local)
                                             : local_time_format(MAX(end->time - length, 0));
        return g_strdup_printf("from %s to %s", from, to);
    }
    return g_str_equal(to, "now") ? g_strdup_printf("in the last %s", length_text)
                                  : g_strdup_printf("in the %s before %s", length_text, to);
}

static bool check_order(const Edge *start, const Edge *end, const char *prefix, GError **error)
{
    if (start->time < end->time)
        return true;
    g_autofree char *from = for_people(start, start->is_local),
                    *to = for_people(end, end->is_local);
    fail_with(error, KILN_ERROR_USAGE, "--%sfrom %s is not before %s", prefix, from, to);
    if (end->is_local && !strchr(end->typed, ':'))
        error_hint(error, "a date alone is the start of that day; to include it, end at the next");
    return false;
}

static bool init(Range *range, Edge start, Edge end, int64_t length, const char *prefix,
                 int64_t now, GError **error)
{
    if (start.typed && !check_order(&start, &end, prefix, error))
        return false;
    if (!start.typed && length <= 0)
        return fail_with(error, KILN_ERROR_USAGE, "--since must be longer than 0s");

    range_clear(range);
    range->is_local = start.is_local || end.is_local;
    range->to = for_collector(&end);
    range->from =
        start.typed ? for_collector(&start) : time_before(range->to, end.time, length, now);
    range->description = describe(&start, &end, length, range->is_local);
    return true;
}

bool range_init(Range *range, const char *from, const char *to, int64_t length, const char *prefix,
                GError **error)
{
    int64_t now = time_now();
    Edge start = {from}, end = {to ? to : "now"};
    return parse(&start, RANGE_START, prefix, now, error) &&
           parse(&end, RANGE_END, prefix, now, error) &&
           init(range, start, end, length, prefix, now, error);
}

bool range_init_after(Range *range, const char *from, int64_t length, const char *prefix,
                      GError **error)
{
    int64_t now = time_now();
    Edge start = {from};
    if (!parse(&start, RANGE_START, prefix, now, error))
        return false;
    int64_t end = start.time < INT64_MAX - length ? start.time + length : now;
    g_autofree char *to = time_format(end / NS_PER_SECOND * NS_PER_SECOND);
    return init(range, start, (Edge){to, end}, length, prefix, now, error);
}

void range_echo(const Range *range, const char *title)
{
    if (range->is_local)
        report_note("%s: %s", title, range->description);
}

void range_clear(Range *range)
{
    g_clear_pointer(&range->from, g_free);
    g_clear_pointer(&range->to, g_free);
    g_clear_pointer(&range->description, g_free);
}

int64_t range_length(const Range *range)
{
    int64_t now = time_now(), start = 0, end = 0;
    bool closed = range->from && time_parse(range->from, now, &start, NULL) &&
                  time_parse(range->to, now, &end, NULL);
    return closed ? end - start : 0;
}
