/* Keeps this collector on ClickHouse's list, a link to each of the others on it, and the shares of
 * scrapes up to date, on a thread of its own. Any thread may call these. */
#pragma once

#include "collector/fleet/link.h"
#include "collector/scrape/shares.h"
#include "collector/store/members.h"

typedef struct Roster Roster;

/* Borrows all but `address`. `shares` is NULL for a collector that does not scrape. */
Roster *roster_new(Store *store, const char *group, const char *address, const char *secret,
                   LinkHost *host, Shares *shares);

/* Ends the links and leaves the list. */
void roster_free(Roster *roster);

/* Of Link *. */
GPtrArray *roster_links(Roster *roster);

/* This collector's view of who scrapes; empty while it has none. Free it. */
char **roster_scrapers(Roster *roster);
