#include "collector/store/spans.h"

GArray *spans_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(Span));
}

void spans_add(GArray *spans, Span span)
{
    if (!span_length(span))
        return;
    Span *last = spans->len ? &g_array_index(spans, Span, spans->len - 1) : NULL;
    if (last && span.from >= last->from && span.from <= last->to)
        last->to = MAX(last->to, span.to);
    else
        g_array_append_val(spans, span);
}

void spans_add_all(GArray *spans, const GArray *more)
{
    g_array_append_vals(spans, more->data, more->len);
}

static int compare_starts(const void *a, const void *b)
{
    int64_t left = ((const Span *)a)->from, right = ((const Span *)b)->from;
    return (left > right) - (left < right);
}

void spans_settle(GArray *spans)
{
    g_array_sort(spans, compare_starts);
    Span *all = (Span *)spans->data;
    unsigned kept = 0;
    for (unsigned i = 0; i < spans->len; i++) {
        if (kept && all[i].from <= all[kept - 1].to)
            all[kept - 1].to = MAX(all[kept - 1].to, all[i].to);
        else
            all[kept++] = all[i];
    }
    g_array_set_size(spans, kept);
}

unsigned spans_seek(const GArray *spans, int64_t time)
{
    unsigned low = 0;
    for (unsigned high = spans->len; low < high;) {
        unsigned middle = low + (high - low) / 2;
        if (g_array_index(spans, Span, middle).to > time)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

int64_t spans_length(const GArray *spans, Span bounds)
{
    const Span *all = (const Span *)spans->data;
    int64_t length = 0;
    for (unsigned i = spans_seek(spans, bounds.from); i < spans->len && all[i].from < bounds.to;
         i++)
        length += span_length(span_within(all[i], bounds));
    return length;
}

void spans_subtract(Span span, const GArray *spans, GArray *rest)
{
    const Span *all = (const Span *)spans->data;
    for (unsigned i = spans_seek(spans, span.from); i < spans->len && all[i].from < span.to; i++) {
        if (all[i].from > span.from)
            g_array_append_vals(rest, &(Span){span.from, all[i].from}, 1);
        span.from = all[i].to;
    }
    if (span_length(span))
        g_array_append_val(rest, span);
}
