/* How the store's bytes divide among namespaces, and who has more than is fair. Space is shared as
 * water finds its level: whoever needs less than the others keeps it all, and those split the rest.
 */
#pragma once

#include "collector/store/embedded/catalog.h"

/* In thousandths of the size limit. */
enum {
    FILL_JOINED = 800,  /* a namespace over its share of this is thinned along with a larger one */
    FILL_KEPT = 900,    /* past this, space is taken back */
    FILL_ROLLUPS = 930, /* a roll-up's file may take it no further */
    FILL_URGENT = 940,  /* past this, deleting does not wait for a thinning that keeps failing */
    FILL_REFUSED = 950, /* past this, a namespace that is over its share cannot write */
    FILL_BRINK = 975,   /* past this, it loses the present hour too */
};

static inline uint64_t fill_of(uint64_t limit, unsigned thousandths)
{
    return (uint64_t)((double)limit * thousandths / 1000);
}

/* Owns the files that are set aside. No namespace has this name. */
#define OWNER_OF_DAMAGE "\xff"

typedef struct {
    const char *namespace;
    uint64_t bytes;
} Tenant;

typedef struct {
    GArray *all;      /* of Tenant, the largest first */
    uint64_t unowned; /* the bytes of hours that hold only marks and losses */
    GHashTable *by_namespace;
} Fairness;

/* `listed` is the catalog's list. */
Fairness *fairness_new(const GArray *listed);
void fairness_free(Fairness *fairness);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Fairness, fairness_free)

/* Whether the namespace, with `more` bytes, is over its share of `room`. */
bool fairness_is_over(const Fairness *fairness, const char *namespace, uint64_t more,
                      uint64_t room);
