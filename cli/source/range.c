#include "cli/source/range.h"

#include "lib/base/error.h"
#include "lib/base/time.h"

static bool parse(const char *text, const char *prefix, const char *flag, int64_t now,
                  int64_t *time, GError **error)
{
    if (time_parse(text, now, time, error))
        return true;
    g_prefix_error(error, "--%s%s: ", prefix, flag);
    return false;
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

bool range_init(Range *range, const char *from, const char *to, int64_t length, const char *prefix,
                GError **error)
{
    int64_t now = time_now(), start = 0, end = now;
    if ((from && !parse(from, prefix, "from", now, &start, error)) ||
        (to && !parse(to, prefix, "to", now, &end, error)))
        return false;
    if (from && start >= end)
        return fail_with(error, KILN_ERROR_USAGE, "--%sfrom %s is not before %s", prefix, from,
                         to ? to : "now");
    if (!from && length <= 0)
        return fail_with(error, KILN_ERROR_USAGE, "--since must be longer than 0s");

    range_clear(range);
    range->to = g_strdup(to ? to : "now");
    range->from = from ? g_strdup(from) : time_before(range->to, end, length, now);
    g_autofree char *length_text = duration_format(length);
    if (from)
        range->description = g_strdup_printf("from %s to %s", from, range->to);
    else if (to)
        range->description = g_strdup_printf("in the %s before %s", length_text, to);
    else
        range->description = g_strdup_printf("in the last %s", length_text);
    return true;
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
