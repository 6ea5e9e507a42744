#include "collector/fleet/roster.h"

#include "lib/base/text.h"

#define LIST_INTERVAL_MS 1000
#define ANNOUNCE_INTERVAL (5 * NS_PER_SECOND)

/* By then, a collector that cannot be asked has read of this one in the list. */
#define NOTICE (3 * NS_PER_SECOND)

struct Roster {
    Store *store;
    const char *group;
    Member self;
    LinkHost *host;
    Shares *shares;
    Cancel *stop;
    GThread *thread;

    /* Only the thread changes these, so it reads them without the lock. */
    GMutex lock;
    GHashTable *links; /* by address */
    char **scrapers;

    int64_t announced, first_announced;
    bool failing;
};

static bool is_listed(const GArray *members, const char *address)
{
    for (unsigned i = 0; i < members->len; i++)
        if (g_str_equal(g_array_index(members, Member, i).address, address))
            return true;
    return false;
}

/* A link that is down may lead to a collector that has started again, with a new secret. */
static bool add_links(Roster *roster, const GArray *members, GError **error)
{
    for (unsigned i = 0; i < members->len; i++) {
        const char *address = g_array_index(members, Member, i).address;
        Link *link = g_hash_table_lookup(roster->links, address);
        if (g_str_equal(address, roster->self.address) || (link && link_state(link) != LINK_DOWN))
            continue;
        g_autofree char *secret = members_secret(roster->store, roster->group, address, error);
        if (!secret)
            return false;
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&roster->lock);
        if (link)
            link_set_secret(link, secret);
        else
            g_hash_table_insert(roster->links, g_strdup(address),
                                link_new(roster->host, address, secret));
    }
    return true;
}

/* A collector that is off the list and still answers may only have lost ClickHouse. */
static void drop_links(Roster *roster, const GArray *members)
{
    g_autoptr(GList) addresses = g_hash_table_get_keys(roster->links);
    for (const GList *item = addresses; item; item = item->next) {
        Link *link = g_hash_table_lookup(roster->links, item->data);
        if (members && (link_state(link) == LINK_UP || is_listed(members, item->data)))
            continue;
        link_stop(link);
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&roster->lock);
        g_hash_table_remove(roster->links, item->data);
    }
}

static void set_scrapers(Roster *roster, const GArray *members)
{
    g_autoptr(GStrvBuilder) scrapers = g_strv_builder_new();
    for (unsigned i = 0; i < members->len; i++)
        if (g_array_index(members, Member, i).scrapes)
            g_strv_builder_add(scrapers, g_array_index(members, Member, i).address);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&roster->lock);
    g_strfreev(roster->scrapers);
    roster->scrapers = g_strv_builder_end(scrapers);
}

/* `now` is from before the list was read. */
static void share_scrapes(Roster *roster, int64_t now)
{
    bool starting = !shares_state(roster->shares, now).valid;
    g_autoptr(GHashTable) views =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_strfreev);
    GHashTableIter links;
    g_hash_table_iter_init(&links, roster->links);
    for (void *address, *link; g_hash_table_iter_next(&links, &address, &link);) {
        /* That collector may still scrape what is now this one's. */
        LinkState state = link_state(link);
        if (starting && (state == LINK_NEW ||
                         (state == LINK_DOWN && ABS(now - roster->first_announced) < NOTICE)))
            return;
        char **view = link_scrapers(link);
        if (view)
            g_hash_table_insert(views, g_strdup(address), view);
    }
    g_hash_table_insert(views, g_strdup(roster->self.address), g_strdupv(roster->scrapers));
    shares_set(roster->shares, roster->self.address, g_steal_pointer(&views), now);
}

static bool refresh(Roster *roster, GError **error)
{
    int64_t now = time_now();
    if (ABS(now - roster->announced) >= ANNOUNCE_INTERVAL) {
        if (!members_announce(roster->store, roster->group, &roster->self, true, error))
            return false;
        roster->announced = now;
        roster->first_announced = roster->first_announced ?: time_now();
    }
    g_autoptr(GArray) members = members_list(roster->store, roster->group, error);
    if (!members || !add_links(roster, members, error))
        return false;
    drop_links(roster, members);
    set_scrapers(roster, members);
    if (roster->shares)
        share_scrapes(roster, now);
    return true;
}

static void *run(void *data)
{
    Roster *roster = data;
    do {
        g_autoptr(GError) error = NULL;
        if (!refresh(roster, &error) && !roster->failing) {
            g_autofree char *cause = text_printable(error->message);
            g_warning("cannot look for other collectors: %s", cause);
        }
        roster->failing = error != NULL;
    } while (cancel_sleep(roster->stop, LIST_INTERVAL_MS));

    /* Should this fail, the entry expires. */
    if (!roster->failing)
        members_announce(roster->store, roster->group, &roster->self, false, NULL);
    drop_links(roster, NULL);
    return NULL;
}

Roster *roster_new(Store *store, const char *group, const char *address, const char *secret,
                   LinkHost *host, Shares *shares)
{
    Roster *roster = g_new(Roster, 1);
    *roster = (Roster){
        .store = store,
        .group = group,
        .self = {g_strdup(address), shares != NULL, secret},
        .host = host,
        .shares = shares,
        .stop = cancel_new(),
        .links = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)link_unref),
    };
    roster->thread = g_thread_new("roster", run, roster);
    return roster;
}

void roster_free(Roster *roster)
{
    cancel_trigger(roster->stop);
    g_thread_join(roster->thread);
    cancel_free(roster->stop);
    g_hash_table_unref(roster->links);
    g_strfreev(roster->scrapers);
    g_free(roster->self.address);
    g_free(roster);
}

GPtrArray *roster_links(Roster *roster)
{
    GPtrArray *links = g_ptr_array_new_with_free_func((GDestroyNotify)link_unref);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&roster->lock);
    GHashTableIter each;
    g_hash_table_iter_init(&each, roster->links);
    for (void *link; g_hash_table_iter_next(&each, NULL, &link);)
        g_ptr_array_add(links, link_ref(link));
    return links;
}

char **roster_scrapers(Roster *roster)
{
    bool valid = roster->shares && shares_state(roster->shares, time_now()).valid;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&roster->lock);
    return valid ? g_strdupv(roster->scrapers) : g_new0(char *, 1);
}
