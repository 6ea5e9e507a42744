/* How the store's bytes divide among namespaces, and who has more than is fair. Space is shared as
 * water finds its level: whoever needs less than the others keeps it all, and those split the rest.
 * Any thread may call. */
#pragma once

#include "collector/store/embedded/partition.h"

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

typedef struct Fairness Fairness;

Fairness *fairness_new(void);
void fairness_free(Fairness *fairness);

/* Divides a file's bytes anew. Call it whenever they or its state may have changed, and last with
 * PARTITION_DELETED. */
void fairness_count(Fairness *fairness, const Partition *file, PartitionState state,
                    uint64_t bytes);

/* Of all files. */
uint64_t fairness_bytes(Fairness *fairness);

/* Whether the namespace, with `more` bytes, is over its share of `room`. */
bool fairness_is_over(Fairness *fairness, const char *namespace, uint64_t more, uint64_t room);

typedef struct {
    char *namespace;
    uint64_t bytes;
} Tenant;

/* Of Tenant, the largest first. */
GArray *fairness_tenants(Fairness *fairness);
