/* How long some pods ran whose names are not known. At each moment they are as many as the
 * container that has the most profiles then. */
#pragma once

#include "collector/store/spans.h"

typedef struct Crowd Crowd;

Crowd *crowd_new(void);
void crowd_free(Crowd *crowd);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Crowd, crowd_free)

/* `pods` of them ran `container`, which is borrowed, throughout the span. */
void crowd_add(Crowd *crowd, const char *container, Span span, double pods);

/* Their times added up. It starts afresh. */
int64_t crowd_take_time(Crowd *crowd);
