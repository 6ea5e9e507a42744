/* Snapshots of one series that are held at the same moment are averaged. */
#pragma once

#include "collector/store/spans.h"

typedef struct Overlaps Overlaps;

/* NULL if none of the spans overlap. */
Overlaps *overlaps_new(const Span *spans, unsigned count);
void overlaps_free(Overlaps *overlaps);

/* The length of a part of one of the spans, where each moment counts as one over the number of
 * spans that hold it. Takes NULL too. */
double overlaps_length(const Overlaps *overlaps, Span part);
