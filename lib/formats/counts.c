#include "lib/formats/counts.h"

#include <math.h>

#include "lib/base/error.h"

#define MILLION 1000000

bool count_from_real(double value, Count *count)
{
    if (!(fabs(value) <= 9e18))
        return false;
    *count = (Count){(int64_t)value, (int32_t)round((value - trunc(value)) * MILLION)};
    return true;
}

bool count_parse(Span text, Count *count)
{
    double value;
    *count = (Count){0};
    if (span_to_integer(text, &count->whole))
        return true;
    if (!span_to_real(text, &value) || !count_from_real(value, count))
        return false;

    /* A double lacks the digits for a fraction beside a large whole. */
    Span fraction = text, whole = span_take_until(&fraction, '.');
    if (span_only(fraction, G_CSET_DIGITS) && span_to_integer(whole, &count->whole) &&
        span_to_real((Span){whole.end, text.end}, &value))
        count->millionths = (int32_t)round(value * MILLION) * (*text.start == '-' ? -1 : 1);
    return true;
}

void counts_add(Counts *counts, StackId stack, LabelSetId labels, Count count)
{
    profile_add(counts->profile, stack, labels, count.whole);
    if (!count.millionths)
        return;
    if (!counts->millionths)
        counts->millionths = g_array_new(FALSE, TRUE, sizeof(int32_t));
    g_array_set_size(counts->millionths, counts->profile->samples->len - 1);
    g_array_append_val(counts->millionths, count.millionths);
}

bool counts_finish(Counts *counts, GError **error)
{
    if (!counts->millionths)
        return true;
    Profile *profile = counts->profile;
    g_array_set_size(counts->millionths, profile->samples->len);
    const int32_t *millionths = (const int32_t *)counts->millionths->data;
    int32_t step = MILLION;
    for (unsigned i = 0; i < profile->samples->len; i++)
        while (millionths[i] % step)
            step /= 1000;

    Sample *samples = profile_samples(profile);
    for (unsigned i = 0; i < profile->samples->len; i++)
        if (__builtin_mul_overflow(samples[i].value, MILLION / step, &samples[i].value) ||
            __builtin_add_overflow(samples[i].value, millionths[i] / step, &samples[i].value))
            return fail_with(error, KILN_ERROR_LIMIT,
                             "its counts are too large to keep their fractions: round them");
    if (step != MILLION)
        profile_set_type(profile,
                         (ProfileType){profile->type.name, step == 1 ? "microcount" : "millicount",
                                       profile->type.kind});
    return true;
}

void counts_clear(Counts *counts)
{
    g_clear_pointer(&counts->millionths, g_array_unref);
}
