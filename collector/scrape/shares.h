/* Which collector scrapes which pod. Each collector has a view: the collectors that it takes to be
 * scraping. In a view, a pod belongs to the address that hashes highest with it, so a collector
 * that comes or goes moves only its own share. Any thread may call these. */
#pragma once

#include "lib/base/time.h"

/* Views that are not set again for this long lapse: the others may have taken over. */
#define SHARES_LEASE (10 * NS_PER_SECOND)

typedef struct Shares Shares;

Shares *shares_new(void);
void shares_free(Shares *shares);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Shares, shares_free)

/* Takes `views`: an address to that collector's view, a GStrv. It has one for `self`. */
void shares_set(Shares *shares, const char *self, GHashTable *views, int64_t now);

typedef struct {
    bool valid;
    int64_t valid_since;
    int64_t changed; /* the answers below hold for as long as this does */
} SharesState;

SharesState shares_state(Shares *shares, int64_t now);

/* Whether the pod is this collector's in its own view, and no other's in that one's view. So while
 * views differ, the pod stays with its old collector or with none. */
bool shares_is_mine(Shares *shares, const char *pod_uid);

/* The pod's collector in this one's view, or NULL. Free it. */
char *shares_owner(Shares *shares, const char *pod_uid);
