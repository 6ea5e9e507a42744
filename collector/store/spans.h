/* Sets of moments, as arrays of Span. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct {
    int64_t from, to; /* [from, to) */
} Span;

static inline Span span_within(Span span, Span bounds)
{
    return (Span){MAX(span.from, bounds.from), MIN(span.to, bounds.to)};
}

static inline int64_t span_length(Span span)
{
    return MAX(span.to - span.from, 0);
}

GArray *spans_new(void);

/* In any order. An empty span adds nothing. */
void spans_add(GArray *spans, Span span);
void spans_add_all(GArray *spans, const GArray *more);

/* Sorts them, and joins those that meet. The functions below need that. */
void spans_settle(GArray *spans);

/* The index of the first span that ends after `time`, or their number. */
unsigned spans_seek(const GArray *spans, int64_t time);

/* How much of `bounds` they hold. */
int64_t spans_length(const GArray *spans, Span bounds);

/* Appends to `rest` the parts of `span` that they do not hold. */
void spans_subtract(Span span, const GArray *spans, GArray *rest);
