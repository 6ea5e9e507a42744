#include "collector/store/embedded/room.h"

#include "collector/store/embedded/fairness.h"
#include "collector/store/embedded/rewrite.h"
#include "collector/store/embedded/spare.h"
#include "collector/store/embedded/steps.h"

/* A thinning that fails is tried at least this often before anything is deleted in its place. */
#define TRIES 3
#define RETRY_WAIT (5 * NS_PER_SECOND)
#define GIVEN_UP_WAIT (5 * NS_PER_MINUTE)

/* What a step's new files may take beside the limit: a fifth of it, or this much. */
#define LEAST_SCRATCH ((uint64_t)256 << 20)

/* The finest first. Each is taken at twice the age of the one before it. */
static const Level THINNED_LEVELS[] = {LEVEL_MINUTE, LEVEL_TEN_MINUTES, LEVEL_HOUR, LEVEL_SIX_HOURS,
                                       LEVEL_DAY};

typedef struct {
    unsigned count;
    int64_t retry_at;
    bool hopeless;  /* there is no room for its files */
    bool disk_full; /* for want of what a deletion frees */
} Failure;

struct Room {
    Embedded *store;
    GHashTable *failures; /* see key_of */
    int64_t logged_at;
    uint64_t bytes; /* the store's, as this step began */
};

/* Thins to `level` from `start`, or deletes from a file, or with neither does nothing. */
typedef struct {
    Level level;
    int64_t start;
    Partition *deleted;
} Step;

Room *room_new(Embedded *store)
{
    Room *room = g_new(Room, 1);
    *room = (Room){store, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    return room;
}

void room_free(Room *room)
{
    g_hash_table_unref(room->failures);
    g_free(room);
}

static char *key_of(Step step, const char *namespace)
{
    return g_strdup_printf("%d %" G_GINT64_FORMAT " %s", step.level, step.start, namespace);
}

static Failure failure_of(const Room *room, Step step, const char *namespace)
{
    g_autofree char *key = key_of(step, namespace);
    const Failure *failure = g_hash_table_lookup(room->failures, key);
    return failure ? *failure : (Failure){0};
}

static bool is_past(const Room *room, unsigned fill)
{
    return room->bytes > fill_of(room->store->retention_size, fill);
}

typedef struct {
    Step step;
    int64_t urgency;
    bool awaited; /* a thinning that failed is still to be tried again */
} Choice;

static void weigh_thinnings(const Room *room, const Partition *partition, Holding holding,
                            const char *namespace, Choice *choice)
{
    int64_t now = embedded_now(room->store);
    for (size_t i = 0; holding.finest && i < G_N_ELEMENTS(THINNED_LEVELS); i++) {
        Level level = THINNED_LEVELS[i];
        Step step = {level, partition->start - partition->start % step_span(level)};
        int64_t urgency = (now - step.start - step_span(level)) >> i;
        if (level_span(level) <= holding.finest || urgency <= choice->urgency)
            continue;
        Failure failure = failure_of(room, step, namespace);
        if (failure.retry_at <= now)
            *choice = (Choice){step, urgency, choice->awaited};
        else if (!failure.hopeless)
            choice->awaited |= failure.count < TRIES || !is_past(room, FILL_URGENT);
    }
}

static Step choose_step(const Room *room, const GArray *all, const char *namespace)
{
    Choice choice = {0};
    Partition *oldest = NULL;
    for (unsigned i = 0; i < all->len; i++) {
        const Listed *listed = &g_array_index(all, Listed, i);
        Partition *partition = listed->partition;
        Holding holding;
        if (listed->facts.state != PARTITION_READY || partition_is_rollup(partition) ||
            !holdings_find(partition->holdings, namespace, &holding))
            continue;
        oldest = oldest ?: partition;
        weigh_thinnings(room, partition, holding, namespace, &choice);
    }
    if (choice.step.level || choice.awaited || !oldest)
        return choice.step;
    int64_t now = embedded_now(room->store);
    Step deletion = {.start = oldest->start, .deleted = oldest};
    bool due = (partition_end(oldest) <= now || is_past(room, FILL_BRINK)) &&
               failure_of(room, deletion, namespace).retry_at <= now;
    return due ? deletion : (Step){0};
}

/* A step costs the same for one namespace as for many, so others that are due for it go along. */
static GHashTable *gather(const Room *room, const GArray *all, const GArray *tenants,
                          const char *leader, Step step)
{
    GHashTable *namespaces = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_add(namespaces, (char *)leader);
    Fairness *fairness = catalog_fairness(room->store->catalog);
    uint64_t space = fill_of(room->store->retention_size, FILL_JOINED);
    for (unsigned i = 0; !failure_of(room, step, leader).count && i < tenants->len; i++) {
        const char *namespace = g_array_index(tenants, Tenant, i).namespace;
        if (!fairness_is_over(fairness, namespace, 0, space))
            break;
        Step own = choose_step(room, all, namespace);
        if (own.level == step.level && own.start == step.start && own.deleted == step.deleted)
            g_hash_table_add(namespaces, (char *)namespace);
    }
    return namespaces;
}

static void note_failure(Room *room, Step step, const char *namespace, Failure failure,
                         const GError *error)
{
    int64_t now = embedded_now(room->store);
    if (error->code != KILN_ERROR_CONFLICT && now - room->logged_at >= NS_PER_MINUTE) {
        room->logged_at = now;
        g_autofree char *start = time_format(step.start);
        g_warning("cannot %s the data of namespace \"%s\" from %s: %s",
                  step.deleted ? "delete" : "thin", namespace, start, error->message);
    }
    failure.count = failure_of(room, step, namespace).count + 1;
    bool given_up = (failure.hopeless || failure.count >= TRIES) && !step.deleted;
    failure.retry_at = now + (given_up ? GIVEN_UP_WAIT : RETRY_WAIT);
    g_hash_table_insert(room->failures, key_of(step, namespace),
                        g_memdup2(&failure, sizeof failure));
}

static gboolean is_of_full_disk(void *key, void *failure, void *unused)
{
    return ((Failure *)failure)->disk_full;
}

static bool take_step(Room *room, Step step, const char *leader, GHashTable *namespaces)
{
    Embedded *store = room->store;
    uint64_t limit = store->retention_size;
    Allowance allowance = {catalog_folder(store->catalog), store->stopping,
                           step.deleted ? UINT64_MAX : MAX(limit / 5, LEAST_SCRATCH),
                           step.deleted ? 0 : MIN(limit / 32, MOST_LEFT_FREE)};
    g_autoptr(GError) error = NULL;
    bool done = step.deleted
                    ? step_delete(store, step.deleted, namespaces, &allowance, &error)
                    : step_thin(store, step.level, step.start, namespaces, &allowance, &error);
    if (!done && error->code == KILN_ERROR_CANCELLED)
        return false;

    bool disk_full = !done && error_is_of_full_disk(error);
    if (disk_full)
        done = step_delete_rollup(store) ||
               (step.deleted && room->bytes > limit &&
                step_delete_on_full_disk(store, step.deleted, namespaces, &allowance));
    if (done) {
        g_hash_table_foreach_remove(room->failures, is_of_full_disk, NULL);
        return true;
    }
    bool hopeless = (disk_full || allowance.exhausted) && g_hash_table_size(namespaces) == 1;
    note_failure(room, step, leader, (Failure){.hopeless = hopeless, disk_full}, error);
    return true;
}

static bool weigh_one(Embedded *store, const GArray *all)
{
    for (unsigned i = 0; i < all->len; i++) {
        const Listed *listed = &g_array_index(all, Listed, i);
        if (listed->facts.state == PARTITION_READY && !listed->facts.is_weighed) {
            rewrite_weigh(store->catalog, listed->partition, NULL);
            return true;
        }
    }
    return false;
}

static gboolean is_forgotten(void *key, void *failure, void *now)
{
    return ((Failure *)failure)->retry_at < *(int64_t *)now - GIVEN_UP_WAIT;
}

bool room_make(Room *room)
{
    Embedded *store = room->store;
    uint64_t limit = store->retention_size;
    room->bytes = embedded_measure(store);
    spare_keep(store->catalog);
    if (!limit || !is_past(room, FILL_KEPT))
        return false;
    g_autoptr(GArray) all = catalog_list(store->catalog);
    if (weigh_one(store, all))
        return true;
    g_hash_table_foreach_remove(room->failures, is_forgotten, &(int64_t){embedded_now(store)});

    Fairness *fairness = catalog_fairness(store->catalog);
    g_autoptr(GArray) tenants = fairness_tenants(fairness);
    for (unsigned i = 0; i < tenants->len; i++) {
        const char *namespace = g_array_index(tenants, Tenant, i).namespace;
        if (!fairness_is_over(fairness, namespace, 0, fill_of(limit, FILL_KEPT)))
            break;
        if (g_str_equal(namespace, OWNER_OF_DAMAGE) && step_empty_damaged(store))
            return true;
        Step step = choose_step(room, all, namespace);
        if (step.level || step.deleted) {
            g_autoptr(GHashTable) namespaces = gather(room, all, tenants, namespace, step);
            return take_step(room, step, namespace, namespaces);
        }
    }
    return false;
}
