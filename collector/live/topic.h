/* What a subscription watches. Subscriptions to equal topics share one feed. A topic never
 * changes, and threads share it. */
#pragma once

#include "collector/query/context.h"
#include "lib/profile/filter.h"
#include "lib/profile/site_tree.h"

typedef struct {
    Selector *selector; /* with the caller's scope in it */
    ProfileType type;   /* its unit is a guess, until there is data */
    int64_t window;
    Granularity by;
    ProfileFilter filter;
    char *key;   /* equal for equal topics */
    char *owner; /* whose share it takes: its caller's namespaces, or "" for all */
} Topic;

/* Reads query, type, window, by and the filters. Problems go to the Params. */
Topic *topic_read(Params *params, const Scope *scope);
Topic *topic_ref(Topic *topic);
void topic_unref(Topic *topic);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Topic, topic_unref)

typedef enum {
    MATCHES_NO_SAMPLE,
    MATCHES_EVERY_SAMPLE,
    MATCHES_BY_SAMPLE, /* the selector names a label that only its samples can have */
} SeriesMatch;

SeriesMatch topic_match(const Topic *topic, const Series *series);
