/* This collector's connection to one other, on a thread of its own. It polls four times a second
 * while anybody here subscribes, and otherwise only for news. Any thread may call these. */
#pragma once

#include "collector/fleet/demand.h"
#include "collector/fleet/mirror.h"
#include "lib/net/http_client.h"

#define NEWS_INTERVAL (2 * NS_PER_SECOND)

/* What all links share. It must outlive them. */
typedef struct {
    bool secure;
    HttpTls tls;

    Demand *demand;
    Overlap *overlap;
    MirrorTables tables;
    Registry *registry;

    /* Called on a link's thread: the store has gained something that no second brought, and a
     * second was left to the store. */
    void (*stored)(void *data, int64_t window);
    void (*left)(void *data, int64_t second);
    void *data;
} LinkHost;

typedef struct Link Link;

/* `secret` is the other collector's (see seal.h), or "" if it lists none. */
Link *link_new(LinkHost *host, const char *address, const char *secret);
Link *link_ref(Link *link);
void link_unref(Link *link);

/* Ends its thread. Call it once, before the last unref. */
void link_stop(Link *link);

/* For the next connection. */
void link_set_secret(Link *link, const char *secret);

/* Has it poll at once, and returns what to wait for. */
uint64_t link_ask(Link *link, bool for_status);

/* Whether that poll has been answered, and its seconds tapped. It does not wait for a link that is
 * down, nor once some poll has been unanswered for `patience`. */
bool link_await(Link *link, uint64_t ticket, int64_t patience);

/* Drops the seconds before `floor` from now on. */
void link_raise_floor(Link *link, int64_t floor);

typedef enum {
    LINK_NEW, /* the first attempt is under way */
    LINK_UP,
    LINK_DOWN,
} LinkState;

LinkState link_state(Link *link);

/* The other collector's view of who scrapes; NULL unless the link is up. Free it. */
char **link_scrapers(Link *link);

/* How many agents the other collector had when it last said. */
unsigned link_agents(Link *link);

/* The status that a ticket asked for, or {"address", "error"}. */
json_t *link_report(Link *link, uint64_t ticket, int64_t patience);
