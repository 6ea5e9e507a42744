#include "lib/push/coverage.h"

#include "lib/base/error.h"

/* Some SDKs write a time that counts from the start of the process. */
#define FIRST_REAL_TIME (365 * NS_PER_DAY)

/* How far a file's own times may be from whole seconds that mean the same. */
#define ROUNDING (2 * NS_PER_SECOND)

#define GO_DEFAULT_INTERVAL_SECONDS 15
#define GO_SECONDS_BEFORE_1970 INT64_C(62135596800)

typedef struct {
    int64_t from, to;
} Span;

static bool is_whole_second(int64_t time)
{
    return time % NS_PER_SECOND == 0;
}

static Span span_after(int64_t from, int64_t duration)
{
    return (Span){from, from + MIN(duration, INT64_MAX - from)};
}

static Span span_before(int64_t to, int64_t duration)
{
    return (Span){MAX(to - duration, 0), to};
}

/* The Go SDK's first push of memory, goroutines or locks comes one interval after its start, but
 * `from` is that start rounded down to the interval: up to a whole one before the process ran. The
 * interval is not sent. Of those that fit, any but the shortest could overlap a predecessor. */
static int64_t go_first_interval(Span stated)
{
    int64_t length = (stated.to - stated.from) / NS_PER_SECOND, chosen = 0;
    int64_t rounded = stated.from / NS_PER_SECOND + GO_SECONDS_BEFORE_1970;
    for (int64_t seconds = MIN(length, NS_PER_DAY / NS_PER_SECOND); seconds > length / 2; seconds--)
        if (rounded % seconds == 0 && chosen != GO_DEFAULT_INTERVAL_SECONDS)
            chosen = seconds;
    return chosen ? chosen * NS_PER_SECOND : stated.to - stated.from;
}

/* `taken` is the file's time. */
static Span mend_go_span(Span stated, int64_t taken)
{
    /* Flush rounds `until` down in the same way, even to before `from`. */
    if (is_whole_second(stated.to))
        return (Span){stated.from, MAX(stated.to, taken)};
    return is_whole_second(stated.from) ? span_before(stated.to, go_first_interval(stated))
                                        : stated;
}

/* From the middle of each stated second, as they were rounded down. */
static int64_t distance(Span exact, Span stated)
{
    return MAX(ABS(exact.from - stated.from - NS_PER_SECOND / 2),
               ABS(exact.to - stated.to - NS_PER_SECOND / 2));
}

/* Java and Node state whole seconds. Java's file has the exact start, and Node's the exact end. */
static Span sharpen(Span stated, int64_t time, int64_t duration)
{
    Span after = span_after(time, duration), before = span_before(time, duration);
    Span exact = distance(after, stated) <= distance(before, stated) ? after : before;
    return distance(exact, stated) < ROUNDING ? exact : stated;
}

static Span span_of(const Profile *profile, StatedTimes stated, int64_t now)
{
    int64_t time = profile->from >= FIRST_REAL_TIME ? profile->from : 0;
    int64_t duration = time ? profile->to - time : profile->pod_time;
    if (!stated.from && !stated.until)
        return time ? span_after(time, duration) : span_before(now, duration);
    if (!stated.from)
        return span_before(stated.until, duration);
    if (!stated.until)
        return span_after(stated.from, duration);

    Span span = {stated.from, stated.until};
    if (stated.from_go_sdk && !duration)
        return mend_go_span(span, time);
    /* Stated times leave no gap between pushes, in which a snapshot would count as nothing held. */
    if (time && duration && profile->type.kind == TYPE_SUM && is_whole_second(span.from) &&
        is_whole_second(span.to))
        span = sharpen(span, time, duration);
    return span.to == span.from ? span_after(span.from, duration) : span;
}

bool coverage_set(Profile *profile, StatedTimes stated, int64_t now, GError **error)
{
    Span span = span_of(profile, stated, now);
    if (span.to < span.from)
        return fail_with(error, KILN_ERROR_USAGE, "until: must not be before from");
    profile->undated = !stated.from && !stated.until && profile->from < FIRST_REAL_TIME;
    profile->from = span.from;
    profile->to = span.to;
    profile->pod_time = span.to - span.from;
    return true;
}
