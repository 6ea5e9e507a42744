/* A series: the profiles of one type that carry one set of labels. It never changes, so threads
 * share it by reference. */
#pragma once

#include "lib/base/error.h"
#include "lib/profile/selector.h"

#define MAX_TYPE_NAME_BYTES 256

/* Parts the fields of a key: no UTF-8 text holds this byte. */
#define SERIES_SEPARATOR "\xff"

/* What the key of a pushed and of an uploaded series holds. */
#define KEY_OF_PUSH SERIES_SEPARATOR "source" SERIES_SEPARATOR "push"
#define KEY_OF_UPLOAD SERIES_SEPARATOR "source" SERIES_SEPARATOR "upload"

/* Stored in place of a label's value, where there were too many. */
#define DROPPED_VALUE "[dropped]"

typedef struct {
    Labels *labels;
    ProfileType type;
    char *key; /* the type and labels as one string: equal for equal series */

    /* Whether a label has DROPPED_VALUE. Its profiles are then those of many series, side by side.
     */
    bool is_pooled;
    char *sent_as; /* of one that is being written: the key that it came with, or NULL */
} Series;

/* Checks labels and a type that come from outside. */
bool series_validate(const Labels *labels, ProfileType type, GError **error);

/* Copies both. */
Series *series_new(const Labels *labels, ProfileType type);

/* `sent` with other labels. */
Series *series_new_pooled(const Labels *labels, const Series *sent);

/* NULL for a string that is no series' key. */
Series *series_from_key(const char *key);

Series *series_ref(Series *series);
void series_unref(Series *series);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Series, series_unref)

/* An array that holds a reference to each of its series. */
GPtrArray *series_array_new(void);

/* A GHashFunc for keys, which are long. */
guint series_key_hash(const void *key);

/* The same, so wide that it can stand for the key. */
uint64_t series_key_digest(const char *key);

/* By key, for sorting an array of series. */
int series_compare(const void *a, const void *b);

/* Its namespace and service, joined by SERIES_SEPARATOR. Free it. */
char *series_service_key(const Series *series);

/* The node whose agent samples the series; "" for one that is scraped, pushed or uploaded. */
const char *series_agent_node(const Series *series);

bool series_is_agents(const Series *series);

/* Whether it holds sums of whole windows, as an agent sends them. The profiles of any other series
 * have times of their own. */
bool series_is_windowed(const Series *series);

/* Equal for the series of one pod; NULL for a series of none. A service's pods whose names are
 * dropped count as one. Free it. */
char *series_pod_key(const Series *series);

/* Those of `all` that are in the set `chosen`, borrowed. With `rivals`, also the others of their
 * pods, which may displace them, and whose keys are added to that set. */
GPtrArray *series_narrow(const GPtrArray *all, GHashTable *chosen, GHashTable *rivals);

/* Whether the matcher is about a label that the series lacks and that its samples might have. */
bool series_leaves_to_samples(const Series *series, const Matcher *matcher);

/* Whether any of the selector's is. */
bool series_is_filtered(const Series *series, const Selector *selector);

/* Whether the series passes every matcher that it does not leave to its samples. A NULL selector
 * passes all, here and below. */
bool series_own_labels_match(const Series *series, const Selector *selector);

/* Whether any series of this service could. */
bool service_may_match(const Selector *selector, const char *namespace, const char *name);

/* How long the pods of `series` ran, added up, from how long each series was active. The containers
 * of a pod run side by side, so a pod counts as long as its longest one. */
int64_t series_pod_time(const GPtrArray *series, const int64_t *active);

/* Of two lengths of time. */
int64_t add_saturating(int64_t a, int64_t b);
