#include "collector/store/overlaps.h"

#include <stdbool.h>

typedef struct {
    int64_t time;
    int change;
} Edge;

typedef struct {
    double before; /* the weighted length of all earlier stretches */
    int depth;
} Stretch;

struct Overlaps {
    GArray *spans,
        *stretches; /* side by side: the times in which the number of spans is the same */
};

static int compare_edges(const void *a, const void *b)
{
    const Edge *left = a, *right = b;
    return (left->time > right->time) - (left->time < right->time);
}

Overlaps *overlaps_new(const Span *spans, unsigned count)
{
    bool apart = true;
    for (unsigned i = 1; i < count; i++)
        apart &= spans[i].from >= spans[i - 1].to;
    if (apart)
        return NULL;

    g_autoptr(GArray) edges = g_array_sized_new(FALSE, FALSE, sizeof(Edge), 2 * count);
    for (unsigned i = 0; i < count; i++)
        g_array_append_vals(edges, ((Edge[]){{spans[i].from, 1}, {spans[i].to, -1}}), 2);
    g_array_sort(edges, compare_edges);

    Overlaps *overlaps = g_new(Overlaps, 1);
    *overlaps = (Overlaps){spans_new(), g_array_new(FALSE, FALSE, sizeof(Stretch))};
    Stretch stretch = {0};
    for (const Edge *edge = (Edge *)edges->data, *last = edge + edges->len - 1; edge < last;
         edge++) {
        Span span = {edge->time, edge[1].time};
        stretch.depth += edge->change;
        if (stretch.depth <= 0 || !span_length(span))
            continue;
        g_array_append_val(overlaps->spans, span);
        g_array_append_val(overlaps->stretches, stretch);
        stretch.before += (double)span_length(span) / stretch.depth;
    }
    return overlaps;
}

void overlaps_free(Overlaps *overlaps)
{
    g_array_unref(overlaps->spans);
    g_array_unref(overlaps->stretches);
    g_free(overlaps);
}

/* `held` is a moment in the same stretch as `time`, or the last one before it. */
static double length_until(const Overlaps *overlaps, int64_t time, int64_t held)
{
    unsigned i = spans_seek(overlaps->spans, held);
    Stretch stretch = g_array_index(overlaps->stretches, Stretch, i);
    return stretch.before +
           (double)(time - g_array_index(overlaps->spans, Span, i).from) / stretch.depth;
}

double overlaps_length(const Overlaps *overlaps, Span part)
{
    if (!overlaps || !span_length(part))
        return (double)span_length(part);
    return length_until(overlaps, part.to, part.to - 1) -
           length_until(overlaps, part.from, part.from);
}
