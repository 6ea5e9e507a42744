/* The list, kept in ClickHouse, of the collectors that use it. Only for a ClickHouse store. */
#pragma once

#include "collector/store/store.h"

/* A collector that has not announced itself for this long, by ClickHouse's clock, is not listed. */
#define MEMBER_EXPIRY_SECONDS 20

typedef struct {
    char *address;
    bool scrapes;
    const char *secret; /* by which it proves itself; only for members_announce */
} Member;

/* Without `present`, takes the member off the list at once. */
bool members_announce(Store *store, const char *group, const Member *member, bool present,
                      GError **error);

/* Of Member, by address; it frees them. */
GArray *members_list(Store *store, const char *group, GError **error);

/* The last secret that was announced for an address, or "". Free it. */
char *members_secret(Store *store, const char *group, const char *address, GError **error);
