/* Refuses the writes that would take the store past its size limit: those of a namespace that is
 * over its share while space cannot be taken back as fast as it fills it. */
#pragma once

#include "collector/store/embedded/state.h"

/* For one transaction. */
typedef struct {
    Embedded *store;
    uint64_t bytes;       /* the store's, with what has been admitted */
    GHashTable *admitted; /* those bytes, by namespace */
} Admission;

Admission admission_begin(Embedded *store);
void admission_clear(Admission *admission);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Admission, admission_clear)

/* `more` is the most that the write may add, or 0 where that is too little to matter. */
bool admission_check(Admission *admission, const char *namespace, uint64_t more, GError **error);

/* The bound on what samples and their whole table take on disk. `table` may be NULL. */
uint64_t admission_estimate(const StackTable *table, const GArray *samples);

/* Fails for a push that cannot be told from a repeat, as its hour's fingerprints are gone. */
bool admission_check_late(Admission *admission, const char *namespace, int64_t time,
                          GError **error);
