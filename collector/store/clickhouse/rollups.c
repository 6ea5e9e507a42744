#include "collector/store/clickhouse/rollups.h"

#include "collector/store/clickhouse/reading.h"

#define MAX_STALE_SLOTS 100000
#define ARRIVAL_NS (20 * NS_PER_SECOND) /* after which a slot's last window is expected */
#define QUIET_US (2 * G_TIME_SPAN_SECOND)
#define ROUND_US (15 * G_TIME_SPAN_SECOND)
#define BUILD_TIMEOUT_MS 1800000
#define ENTRIES_PER_BUILD 20000000
#define SERVICES_PER_BUILD 200

/* Past this, a sum might not fit in an Int64, and finer rows go on answering. */
#define MAX_MAGNITUDE "4e18"

#define INSERT_ROLLUPS                                                                             \
    "INSERT INTO profiles (tier, day, slot, start, hour, version, service, cohort, series, "

/* A cohort's roll-up is split by stack into this many rows, to keep granules small. */
static const unsigned CHUNKS[] = {[TIER_TEN_MINUTES] = 8, [TIER_HOUR] = 16, [TIER_DAY] = 32};

typedef struct {
    uint64_t tier;
    int64_t start;
    uint64_t service, version;
} SlotVersion;

typedef struct {
    SlotVersion slot; /* first, as it is the key */
    uint64_t entries;
    int64_t since; /* when it was first seen, and then when it was built */
    bool built, failed;
} Stale;

struct Rollups {
    ClickHouse *store;
    GHashTable *last; /* the set of Stale that the last round saw */
};

static guint hash_slot(const void *key)
{
    const SlotVersion *slot = key;
    return slot->service + slot->start / NS_PER_MINUTE * 4 + slot->tier;
}

static gboolean equal_slots(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(SlotVersion)) == 0;
}

static GHashTable *slot_set_new(void)
{
    return g_hash_table_new_full(hash_slot, equal_slots, g_free, NULL);
}

Rollups *rollups_new(ClickHouse *store)
{
    return g_memdup2(&(Rollups){store, slot_set_new()}, sizeof(Rollups));
}

void rollups_free(Rollups *rollups)
{
    g_hash_table_unref(rollups->last);
    g_free(rollups);
}

char *rollups_stale_sql(const ClickHouse *store, Share share)
{
    uint64_t width = UINT64_MAX / share.count;
    uint64_t last = share.number + 1 == share.count ? UINT64_MAX : (share.number + 1) * width - 1;
    int64_t horizon = clickhouse_horizon(store), over = clickhouse_now(store) - ARRIVAL_NS;
    return g_strdup_printf(
        "SELECT toUInt64(tier), start, service, sum(writes) AS version, sum(entries) FROM slots"
        " WHERE day >= %" PRId64 " AND service >= %" PRIu64 " AND service <= %" PRIu64
        " AND start >= %" PRId64 " AND (tier = %d AND start <= %" PRId64
        " OR tier = %d AND start <= %" PRId64 " OR start <= %" PRId64 ")"
        " GROUP BY tier, start, service"
        " HAVING version != max(built) AND sum(magnitude) < " MAX_MAGNITUDE
        " ORDER BY tier, start DESC",
        horizon / NS_PER_DAY, share.number * width, last, horizon, TIER_TEN_MINUTES,
        over - tier_span(TIER_TEN_MINUTES), TIER_HOUR, over - NS_PER_HOUR, over - NS_PER_DAY);
}

/* Of Stale, which belong to `rollups->last`. A version that is new starts afresh. */
static GPtrArray *find_stale(Rollups *rollups, Share share, GError **error)
{
    ClickHouse *store = rollups->store;
    g_autofree char *all = rollups_stale_sql(store, share);
    g_autofree char *sql = g_strdup_printf("%s LIMIT %d", all, MAX_STALE_SLOTS);
    g_autoptr(Rows) rows = connection_select(
        store->connection, (Statement){sql, "nnnnn", .cancel = store->stopping}, error);
    if (!rows)
        return NULL;

    g_autoptr(GHashTable) before = rollups->last;
    rollups->last = slot_set_new();
    GPtrArray *found = g_ptr_array_new();
    while (rows_remain(rows)) {
        Stale stale = {.slot.tier = rows_unsigned(rows), .since = g_get_monotonic_time()};
        stale.slot.start = rows_signed(rows);
        stale.slot.service = rows_unsigned(rows);
        stale.slot.version = rows_unsigned(rows);
        stale.entries = rows_unsigned(rows);
        if (stale.slot.tier < TIER_TEN_MINUTES || stale.slot.tier > TIER_DAY)
            continue;
        Stale *kept = g_memdup2(g_hash_table_lookup(before, &stale) ?: &stale, sizeof stale);
        g_hash_table_add(rollups->last, kept);
        g_ptr_array_add(found, kept);
    }
    return found;
}

static bool insert_select(ClickHouse *store, const char *sql, GError **error)
{
    Statement statement = {sql, .settings = "&max_bytes_before_external_group_by=1000000000",
                           .timeout_ms = BUILD_TIMEOUT_MS, .cancel = store->stopping};
    return connection_run(store->connection, statement, error);
}

/* The slots are of one tier and time. Each series gets a row of counts, and each cohort rows of
 * samples, with its own hash as their `series`. */
static bool build(ClickHouse *store, const GPtrArray *slots, GError **error)
{
    g_autoptr(GArray) services = numbers_new();
    g_autoptr(GArray) versions = numbers_new();
    for (unsigned i = 0; i < slots->len; i++) {
        numbers_add(services, ((Stale *)slots->pdata[i])->slot.service);
        numbers_add(versions, ((Stale *)slots->pdata[i])->slot.version);
    }
    SlotVersion slot = ((Stale *)slots->pdata[0])->slot;
    int64_t day = slot.start / NS_PER_DAY, stop = slot.start + tier_span(slot.tier);
    g_autofree char *among = sql_in("service", services);
    g_autofree char *version = sql_lookup("service", services, versions);
    g_autofree char *source =
        g_strdup_printf("PREWHERE tier = %" PRIu64 " AND day = %" PRId64
                        " AND %s AND slot >= %" PRId64 " AND slot < %" PRId64,
                        slot.tier - 1, day, among, slot.start / SLOT_NS, stop / SLOT_NS);
    g_autofree char *shared = g_strdup_printf(
        "%" PRIu64 " AS k1, %" PRId64 " AS k2, %" PRId64 " AS k3, %" PRId64 " AS k4, %" PRId64
        " AS k5, %s AS k6, service, cohort",
        slot.tier, day, slot.start / SLOT_NS, slot.start, slot.start / NS_PER_HOUR, version);

    g_autofree char *counts = g_strdup_printf(
        INSERT_ROLLUPS
        "windows, active, total, estimate, stop) SELECT %s, series, a, b, c, d, e FROM ("
        "SELECT service, cohort, series, sum(windows) AS a, sum(active) AS b, sum(total) AS c,"
        " sum(estimate) AS d, max(if(tier = 0, greatest(stop, start + active), stop)) AS e FROM "
        "profiles FINAL %s AND windows > 0"
        " GROUP BY service, cohort, series)",
        shared, source);
    g_autofree char *samples = g_strdup_printf(
        INSERT_ROLLUPS
        "part, entries, stacks, label_sets, amounts) SELECT %s, toUInt64(cohort),"
        " 1 + stack %% %u AS chunk, count(), groupArray(stack), groupArray(label_set),"
        " groupArray(added) FROM (SELECT service, cohort, label_set, stack, sum(amount) AS added"
        " FROM profiles FINAL " EACH_SAMPLE " %s GROUP BY service, cohort, label_set, stack)"
        " GROUP BY service, cohort, chunk",
        shared, CHUNKS[slot.tier], source);
    return insert_select(store, counts, error) && insert_select(store, samples, error);
}

/* Long enough for any replica that is read to have what was written before. */
static bool has_settled(const ClickHouse *store, const Stale *stale)
{
    int64_t replication = (MAX_REPLICA_DELAY_SECONDS + 2) * G_TIME_SPAN_SECOND;
    int64_t wait = store->options.cluster ? replication : stale->built ? 0 : QUIET_US;
    return store->options.clock || g_get_monotonic_time() - stale->since >= wait;
}

static SlotVersion place_in(Tier tier, SlotVersion slot)
{
    return (SlotVersion){tier, slot.start - slot.start % tier_span(tier), slot.service};
}

/* Those that have settled, and whose finer roll-ups are all recorded. Any that failed come last, so
 * that they hold up no others. */
static GPtrArray *choose_ready(const ClickHouse *store, const GPtrArray *all)
{
    g_autoptr(GHashTable) held_back = slot_set_new();
    GPtrArray *ready = g_ptr_array_new(), *retries = g_ptr_array_new();
    for (unsigned i = 0; i < all->len; i++) {
        Stale *stale = all->pdata[i];
        for (Tier tier = stale->slot.tier + 1; tier <= TIER_DAY; tier++) {
            SlotVersion above = place_in(tier, stale->slot);
            g_hash_table_add(held_back, g_memdup2(&above, sizeof above));
        }
        SlotVersion own = place_in(stale->slot.tier, stale->slot);
        if (!stale->built && has_settled(store, stale) && !g_hash_table_contains(held_back, &own))
            g_ptr_array_add(stale->failed ? retries : ready, stale);
    }
    g_ptr_array_extend_and_steal(ready, retries);
    return ready;
}

/* Takes slots that one statement can build, from `*next` on. */
static GPtrArray *take_group(const GPtrArray *ready, unsigned *next)
{
    GPtrArray *group = g_ptr_array_new();
    SlotVersion first = ((Stale *)ready->pdata[*next])->slot;
    /* A coarser tier reads far fewer entries than were written. */
    uint64_t room = (uint64_t)ENTRIES_PER_BUILD << 2 * (first.tier - TIER_TEN_MINUTES), used = 0;
    for (; *next < ready->len && used < room && group->len < SERVICES_PER_BUILD; ++*next) {
        Stale *stale = ready->pdata[*next];
        if (stale->slot.tier != first.tier || stale->slot.start != first.start)
            break;
        used += stale->entries;
        g_ptr_array_add(group, stale);
    }
    return group;
}

static bool build_ready(ClickHouse *store, const GPtrArray *all, GError **error)
{
    g_autoptr(GPtrArray) ready = choose_ready(store, all);
    int64_t end = g_get_monotonic_time() + ROUND_US;
    for (unsigned next = 0; next < ready->len && g_get_monotonic_time() < end;) {
        g_autoptr(GPtrArray) group = take_group(ready, &next);
        bool built = build(store, group, error);
        for (unsigned i = 0; i < group->len; i++) {
            Stale *stale = group->pdata[i];
            stale->built = built;
            stale->failed = !built;
            stale->since = g_get_monotonic_time();
        }
        if (!built)
            return false;
    }
    return true;
}

static bool record_built(ClickHouse *store, const GPtrArray *all, GError **error)
{
    g_autoptr(GString) rows = g_string_new(NULL);
    unsigned count = 0;
    for (unsigned i = 0; i < all->len; i++) {
        const Stale *stale = all->pdata[i];
        if (!stale->built || !has_settled(store, stale))
            continue;
        slot_row_put(rows, (SlotRow){stale->slot.tier, stale->slot.service, stale->slot.start,
                                     .built = stale->slot.version});
        count++;
    }
    if (!connection_insert(store->connection, "slots", rows, error))
        return false;
    clickhouse_count(store, &store->counters.rollups_built, count);
    return true;
}

bool rollups_advance(Rollups *rollups, Share share, bool *busy, GError **error)
{
    g_autoptr(GPtrArray) all = find_stale(rollups, share, error);
    if (!all)
        return false;
    *busy = all->len > 0;
    /* One slot that cannot be built must not keep those before it from being used. */
    bool built = build_ready(rollups->store, all, error);
    return record_built(rollups->store, all, built ? error : NULL) && built;
}
