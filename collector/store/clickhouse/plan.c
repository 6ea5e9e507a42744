/* Chooses which rows answer a read. A roll-up may stand in for its slot if, for every service that
 * is read, it was built from as many writes as the slot has had. */
#include "collector/store/clickhouse/reading.h"

/* Steps that cut through slots make the tiers take turns, and each turn is one more condition. */
#define MAX_UNALIGNED_STEPS 100

typedef struct {
    Tier tier;
    int64_t from, to;
} Stretch;

static void add_stretch(GArray *stretches, Stretch stretch)
{
    /* No slot between two stretches has data, so they may be joined across it. */
    Stretch *last = stretches->len ? &g_array_index(stretches, Stretch, stretches->len - 1) : NULL;
    if (last && last->tier == stretch.tier)
        last->to = stretch.to;
    else
        g_array_append_val(stretches, stretch);
}

static bool fits(const Reading *reading, Stretch slot, int64_t step)
{
    const StoreQuery *query = reading->query;
    int64_t span = slot.to - slot.from;
    if (slot.from < MAX(reading->from, query->from) ||
        slot.to > MIN(query->to, reading->detail.rollups_until))
        return false;
    if (!step || (step % span == 0 && query->from % span == 0))
        return true;
    return store_step_count(query, step) <= MAX_UNALIGNED_STEPS &&
           span <= step - (slot.from - query->from) % step;
}

static void choose_rollups(Reading *reading, const char *services, int64_t step, GArray *stretches)
{
    const int64_t from = reading->from, to = reading->query->to;
    g_autoptr(Rows) rows = reading_select(
        reading, "nnn",
        "SELECT toUInt64(tier), start, toUInt64(min(fresh)) FROM ("
        "SELECT tier, start, sum(writes) = max(built) AS fresh FROM slots"
        " WHERE day >= %" PRId64 " AND day <= %" PRId64 " AND %s AND start > %" PRId64
        " AND start < %" PRId64 " GROUP BY service, tier, start"
        ") GROUP BY tier, start ORDER BY start, tier DESC",
        from / NS_PER_DAY, (to - 1) / NS_PER_DAY, services, from - SLOT_NS, to);
    for (int64_t covered = from; rows_remain(rows);) {
        Stretch slot = {reading_index(reading, rows_unsigned(rows), TIER_UPLOAD)};
        slot.from = rows_signed(rows);
        slot.to = slot.from + tier_span(slot.tier);
        bool usable = rows_unsigned(rows) && fits(reading, slot, step);
        if (slot.to <= covered || (!usable && slot.tier > TIER_TEN_MINUTES))
            continue;
        add_stretch(stretches,
                    usable ? slot : (Stretch){TIER_WINDOW, MAX(slot.from, from), MIN(slot.to, to)});
        covered = slot.to;
    }
}

static const char *among(Reading *reading, const char *column, const GArray *numbers)
{
    return reading_hold(reading, sql_in(column, numbers));
}

static bool parse_id(const char *id, uint64_t *window, uint64_t *run)
{
    char number[9] = {0};
    if (strlen(id) != 24 || strspn(id, "0123456789abcdef") != 24)
        return false;
    *window = g_ascii_strtoull(memcpy(number, id, 8), NULL, 16);
    *run = g_ascii_strtoull(id + 8, NULL, 16);
    return true;
}

typedef struct {
    GArray *keys;     /* of runs, each with its window */
    int64_t from, to; /* the span of those windows */
} Wanted;

static void want(Wanted *wanted, uint64_t window, uint64_t run)
{
    /* An agent's run gives a series the same `run` in every window. */
    numbers_add(wanted->keys, run ^ window);
    if (window < (uint64_t)(INT64_MAX / WINDOW_NS)) {
        wanted->from = MIN(wanted->from, (int64_t)window * WINDOW_NS);
        wanted->to = MAX(wanted->to, (int64_t)(window + 1) * WINDOW_NS);
    }
}

/* Looks up the profiles that had these ids, ProfileId each, in an embedded store. */
static void want_moved(Reading *reading, const char *window, const GArray *ids, Wanted *wanted)
{
    g_autoptr(GArray) numbers = numbers_new();
    g_autoptr(GArray) runs = numbers_new();
    g_autoptr(GString) files = g_string_new("''");
    for (unsigned i = 0; i < ids->len; i++) {
        ProfileId id = g_array_index(ids, ProfileId, i);
        numbers_add(numbers, profile_id_number(id));
        numbers_add(runs, run_of_moved(id));
        if (id.window == IMPORT_WINDOW)
            g_string_append_printf(files, ",'" FACT_MOVED_FILE "%" PRIu64 "'",
                                   profile_id_number(id));
    }
    g_autoptr(Rows) rows = reading_select(
        reading, "nn",
        "SELECT DISTINCT %s, run FROM profiles PREWHERE %s AND tier IN (%d, %d) AND (%s OR %s)",
        window, among(reading, "service", reading->services), TIER_WINDOW, TIER_UPLOAD,
        among(reading, "version", numbers), among(reading, "run", runs));
    while (rows_remain(rows)) {
        uint64_t number = rows_unsigned(rows);
        want(wanted, number, rows_unsigned(rows));
    }
    g_autoptr(Rows) known =
        reading_select(reading, "n", "SELECT value FROM facts WHERE name IN (%s)", files->str);
    while (rows_remain(known))
        want(wanted, UPLOAD_WINDOW, rows_unsigned(known));
}

/* Narrows the windows to the span of the ids, and returns the condition that picks them. */
static const char *choose_ids(Reading *reading, Stretch *windows)
{
    const GPtrArray *ids = reading->query->ids;
    g_autoptr(GArray) keys = numbers_new();
    g_autoptr(GArray) moved = g_array_new(FALSE, FALSE, sizeof(ProfileId));
    Wanted wanted = {keys, INT64_MAX, 0};
    for (unsigned i = 0; i < ids->len; i++) {
        uint64_t window, run;
        ProfileId id;
        if (parse_id(ids->pdata[i], &window, &run))
            want(&wanted, window, run);
        else if (profile_id_parse(ids->pdata[i], &id))
            g_array_append_val(moved, id);
    }
    const char *window =
        reading_format(reading, "toUInt64(if(tier = %d, %u, intDiv(start, %" PRId64 ")))",
                       TIER_UPLOAD, UPLOAD_WINDOW, WINDOW_NS);
    if (moved->len)
        want_moved(reading, window, moved, &wanted);
    *windows = (Stretch){TIER_WINDOW, MAX(windows->from, wanted.from), MIN(windows->to, wanted.to)};
    return among(reading, reading_format(reading, "bitXor(run, %s)", window), keys);
}

/* A condition for the rows of the stretches: those of roll-ups, or else the others. With
 * `as_windows`, it is for the windows that those roll-ups were built of. */
static const char *stretch_rows(Reading *reading, bool of_rollups, bool as_windows)
{
    const StoreQuery *query = reading->query;
    int64_t earliest = query->from - reading->detail.reach;
    GString *rows = g_string_new(NULL);
    if (!of_rollups && reading->detail.imports)
        g_string_printf(rows,
                        "tier = %d AND start < %" PRId64 " AND (start >= %" PRId64
                        " OR stop > %" PRId64 ") AND hour >= %" PRId64,
                        TIER_UPLOAD, query->to, earliest, earliest,
                        clickhouse_horizon(reading->store) / NS_PER_HOUR);
    for (unsigned i = 0; i < reading->stretches->len; i++) {
        Stretch each = g_array_index(reading->stretches, Stretch, i);
        if (of_rollups != (each.tier != TIER_WINDOW))
            continue;
        g_string_append_printf(rows,
                               "%stier = %d AND day >= %" PRId64 " AND day <= %" PRId64
                               " AND slot >= %" PRId64 " AND slot <= %" PRId64,
                               rows->len ? " OR " : "", as_windows ? TIER_WINDOW : each.tier,
                               each.from / NS_PER_DAY, (each.to - 1) / NS_PER_DAY,
                               each.from / SLOT_NS, (each.to - 1) / SLOT_NS);
        if (each.from % SLOT_NS || each.to % SLOT_NS)
            g_string_append_printf(rows, " AND start >= %" PRId64 " AND start < %" PRId64,
                                   each.from, each.to);
    }
    if (!of_rollups && !rows->len)
        g_string_printf(rows, "tier > %d", TIER_UPLOAD);
    return reading_hold(reading, g_string_free(rows, FALSE));
}

void reading_plan(Reading *reading)
{
    const StoreQuery *query = reading->query;
    int64_t step = reading->detail.step, until = MIN(query->to, reading->detail.rollups_until);
    const char *services = among(reading, "service", reading->services);
    Stretch windows = {TIER_WINDOW, reading->from, query->to};
    const char *ids = query->ids ? choose_ids(reading, &windows) : "1";

    reading->stretches = g_array_new(FALSE, FALSE, sizeof(Stretch));
    if (!query->ids && (!step || step >= SLOT_NS) &&
        until - MAX(windows.from, query->from) >= SLOT_NS)
        choose_rollups(reading, services, step, reading->stretches);
    else if (windows.from < windows.to)
        add_stretch(reading->stretches, windows);

    const char *rollups = stretch_rows(reading, true, false);
    reading->rows =
        reading_format(reading, "%s AND %s AND %s AND (%s%s%s)", services,
                       among(reading, "series", reading->series_hashes), ids,
                       stretch_rows(reading, false, false), *rollups ? " OR " : "", rollups);
    reading->step = reading_format(reading, "toUInt64(intDiv(start - %" PRId64 ", %" PRId64 "))",
                                   query->from, step ?: INT64_MAX);
}

/* The set of those cohorts whose roll-ups hold a series that is not being read. */
static GHashTable *find_partial_cohorts(Reading *reading, const char *rollups)
{
    g_autoptr(Rows) rows = reading_select(reading, "n",
                                          "SELECT cohort FROM profiles PREWHERE %s AND (%s) AND "
                                          "windows > 0 AND NOT (%s) GROUP BY cohort",
                                          among(reading, "service", reading->services), rollups,
                                          among(reading, "series", reading->series_hashes));
    GHashTable *partial = g_hash_table_new(NULL, NULL);
    while (rows_remain(rows))
        g_hash_table_add(partial, GSIZE_TO_POINTER(rows_unsigned(rows)));
    return partial;
}

/* For a series whose cohort is read only in part, its own windows answer. */
static const char *sample_rows(Reading *reading, bool by_cohort)
{
    const char *rollups = stretch_rows(reading, true, false);
    if (!*rollups)
        return reading->rows;

    g_autoptr(GHashTable) partial = by_cohort ? find_partial_cohorts(reading, rollups) : NULL;
    g_autoptr(GArray) whole = numbers_new();
    g_autoptr(GArray) apart = numbers_new();
    for (unsigned i = 0; i < reading->series->len; i++) {
        uint64_t cohort = numbers_at(reading->cohort_hashes, i);
        if (partial && !g_hash_table_contains(partial, GSIZE_TO_POINTER(cohort)))
            numbers_add(whole, cohort);
        else
            numbers_add(apart, numbers_at(reading->series_hashes, i));
    }
    numbers_distinct(whole);

    GString *rows = g_string_new(NULL);
    g_string_printf(rows, "%s AND (%s AND (%s)", among(reading, "service", reading->services),
                    among(reading, "series", reading->series_hashes),
                    stretch_rows(reading, false, false));
    if (whole->len)
        g_string_append_printf(rows, " OR %s AND (%s)", among(reading, "series", whole), rollups);
    if (apart->len)
        g_string_append_printf(rows, " OR %s AND (%s)", among(reading, "series", apart),
                               stretch_rows(reading, true, true));
    return reading_hold(reading, g_string_free(g_string_append_c(rows, ')'), FALSE));
}

const char *reading_plan_samples(Reading *reading, bool by_cohort)
{
    const char *condition = sample_rows(reading, by_cohort);
    g_autoptr(Rows) rows =
        reading_select(reading, "n", "SELECT sum(entries) FROM profiles PREWHERE %s", condition);
    reading_charge(reading, 0, rows_remain(rows) ? rows_unsigned(rows) : 0);
    return condition;
}
