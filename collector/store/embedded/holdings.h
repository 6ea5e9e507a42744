/* What each namespace has in one partition. It may claim too much, never too little. Any thread may
 * call. */
#pragma once

#include "lib/profile/selector.h"

/* About what a row takes in its table and indexes, beside its text and bytes. */
#define BYTES_PER_ROW 40

typedef struct {
    int64_t bytes;   /* an estimate, good for dividing the file's size */
    int64_t finest;  /* the least time that one of its rows holds; 0 if it has only imports */
    int64_t thinned; /* the most time that one of its thinned rows holds, or 0 */
} Holding;

void holding_add(Holding *holding, Holding more);

typedef struct Holdings Holdings;

Holdings *holdings_new(void);
void holdings_free(Holdings *holdings);

void holdings_add(Holdings *holdings, const char *namespace, Holding more);

/* False if the namespace has nothing here. `holding` may be NULL. */
bool holdings_find(Holdings *holdings, const char *namespace, Holding *holding);

/* Of all namespaces together. */
Holding holdings_total(Holdings *holdings);

/* A copy: from each namespace to its Holding. */
GHashTable *holdings_list(Holdings *holdings);

/* About how many of the file's `bytes` belong to namespaces that are not in the set. */
uint64_t holdings_of_others(Holdings *holdings, GHashTable *namespaces, uint64_t bytes);

/* Whether the selector, which may be NULL, passes any of the namespaces. */
bool holdings_may_match(Holdings *holdings, const Selector *selector);
