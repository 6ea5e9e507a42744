#include "collector/live/feed.h"

#include "collector/live/recent.h"

#define MAX_REMEMBERED_SERIES 50000
#define MAX_NOTICES 8
#define HASH_ENTRY_BYTES 32
/* A longer window keeps only whole windows once they are stored, which takes far less memory. */
#define MAX_SMOOTH_WINDOW (5 * NS_PER_MINUTE)
#define STEPS_BETWEEN_PRUNES 10
#define MIN_PRUNED_NODES 1024
/* A map keeps its table alive, so one that goes unused for this many steps is let go. */
#define MAP_IDLE_STEPS 30

typedef struct {
    LiveMap *map;
    unsigned used; /* the step */
} TappedMap;

static void tapped_map_clear(void *tapped)
{
    live_map_free(((TappedMap *)tapped)->map);
}

Feed *feed_new(Topic *topic, int64_t now)
{
    Feed *feed = g_new(Feed, 1);
    *feed = (Feed){
        .topic = topic_ref(topic),
        .audits = audits_new(now),
        .tree = live_tree_new(topic->by),
        .sliding = sliding_new(),
        .size = EMPTY_TABLE_SIZE,
        .tapped_maps = g_array_new(FALSE, FALSE, sizeof(TappedMap)),
        .matches = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)series_unref, NULL),
        .notices = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
    };
    g_array_set_clear_func(feed->tapped_maps, tapped_map_clear);
    return feed;
}

void feed_free(Feed *feed)
{
    g_array_unref(feed->tapped_maps);
    g_clear_pointer(&feed->changes, g_array_unref);
    g_hash_table_unref(feed->matches);
    g_hash_table_unref(feed->notices);
    sliding_free(feed->sliding);
    live_tree_free(feed->tree);
    audits_free(feed->audits);
    topic_unref(feed->topic);
    g_free(feed->unit);
    g_free(feed);
}

int64_t feed_oldest(const Topic *topic, int64_t now)
{
    return window_floor(now - topic->window);
}

/* A snapshot type does not add up over time. Its feed holds one profile, the store's average over
 * the range, as the window that starts at 0. */
static bool is_averaged(const Feed *feed)
{
    return feed->averaged || feed->topic->type.kind == TYPE_SNAPSHOT;
}

void feed_warn(Feed *feed, const char *warning, int64_t until)
{
    if (g_hash_table_size(feed->notices) < MAX_NOTICES ||
        g_hash_table_contains(feed->notices, warning))
        g_hash_table_replace(feed->notices, g_strdup(warning), g_memdup2(&until, sizeof until));
}

static void keep_warnings(Feed *feed, const Backfill *backfill, int64_t now)
{
    int64_t until = is_averaged(feed) ? now + WINDOW_NS : backfill->to + feed->topic->window;
    for (unsigned i = 0; i < backfill->warnings->len; i++)
        feed_warn(feed, backfill->warnings->pdata[i], MAX(until, now + 2 * WINDOW_NS));
}

/* The first data decides the unit. */
static bool accepts_unit(Feed *feed, const char *unit, int64_t now)
{
    if (!feed->unit)
        feed->unit = g_strdup(unit);
    if (g_str_equal(feed->unit, unit))
        return true;
    feed_warn(feed, "profiles in another unit are left out", now + feed->topic->window);
    return false;
}

/* The profile's samples, filtered and on the feed's tree. `map` is kept for the next profile. */
static GArray *bring_in(Feed *feed, const Profile *profile, LiveMap **map, int64_t now)
{
    if (!profile || !accepts_unit(feed, profile->type.unit, now))
        return g_array_new(FALSE, FALSE, sizeof(Sample));
    if (*map && (*map)->from != profile->table)
        g_clear_pointer(map, live_map_free);
    if (!*map)
        *map = live_map_new(profile->table, feed->tree, &feed->topic->filter);
    g_autoptr(Profile) mapped = live_map_profile(*map, profile);
    return g_array_ref(mapped->samples);
}

static void set_average(Feed *feed, const Backfill *backfill, int64_t now)
{
    g_autoptr(LiveMap) map = NULL;
    g_clear_pointer(&feed->unit, g_free);
    g_autoptr(GArray) samples =
        bring_in(feed, backfill->profiles->len ? backfill->profiles->pdata[0] : NULL, &map, now);
    sliding_set_window(feed->sliding, 0, samples);
    feed->from = backfill->from;
    feed->to = backfill->to;
}

/* Keeps the read's warnings. False if the feed adds up windows, which are then still to be taken.
 */
static bool take_as_average(Feed *feed, const Backfill *backfill, int64_t now)
{
    feed->averaged |= backfill->averaged;
    keep_warnings(feed, backfill, now);
    if (!is_averaged(feed))
        return false;
    set_average(feed, backfill, now);
    return true;
}

void feed_fill(Feed *feed, const Backfill *backfill, int64_t now)
{
    if (take_as_average(feed, backfill, now))
        return;
    g_autoptr(LiveMap) map = NULL;
    for (unsigned i = 0; i < backfill->profiles->len; i++) {
        const Profile *profile = backfill->profiles->pdata[i];
        g_autoptr(GArray) samples = bring_in(feed, profile, &map, now);
        sliding_set_window(feed->sliding, window_floor(profile->from), samples);
    }
}

static SeriesMatch match_series(Feed *feed, Series *series)
{
    void *known;
    if (g_hash_table_lookup_extended(feed->matches, series, NULL, &known))
        return GPOINTER_TO_UINT(known);
    if (g_hash_table_size(feed->matches) >= MAX_REMEMBERED_SERIES)
        g_hash_table_remove_all(feed->matches);
    SeriesMatch match = topic_match(feed->topic, series);
    g_hash_table_insert(feed->matches, series_ref(series), GUINT_TO_POINTER(match));
    return match;
}

static LiveMap *map_from(Feed *feed, StackTable *table)
{
    GArray *maps = feed->tapped_maps;
    unsigned i = 0;
    while (i < maps->len && g_array_index(maps, TappedMap, i).map->from != table)
        i++;
    if (i == maps->len)
        g_array_append_vals(maps,
                            &(TappedMap){live_map_new(table, feed->tree, &feed->topic->filter)}, 1);
    g_array_index(maps, TappedMap, i).used = feed->steps;
    return g_array_index(maps, TappedMap, i).map;
}

static void drop_idle_maps(Feed *feed)
{
    for (unsigned i = feed->tapped_maps->len; i-- > 0;) {
        if (feed->steps - g_array_index(feed->tapped_maps, TappedMap, i).used > MAP_IDLE_STEPS) {
            g_array_remove_index_fast(feed->tapped_maps, i);
            g_hash_table_remove_all(feed->matches);
        }
    }
}

static void gather_entry(Feed *feed, const IngestSecond *second, LiveMap *map,
                         const StoreEntry *entry, SeriesMatch match, GArray *gathered)
{
    g_autoptr(GRWLockReaderLocker) locker = g_rw_lock_reader_locker_new(second->table_lock);
    for (unsigned i = 0; i < entry->samples->len; i++) {
        Sample sample = g_array_index(entry->samples, Sample, i);
        if (match == MATCHES_BY_SAMPLE &&
            !selector_matches_sample(feed->topic->selector, entry->series->labels, second->table,
                                     sample.labels))
            continue;
        StackId node = live_map_stack(map, sample.stack);
        if (node != FILTERED_OUT)
            g_array_append_vals(gathered, &(Sample){node, NO_LABELS, sample.value}, 1);
    }
}

/* False if none of its series match. */
static bool gather_second(Feed *feed, const IngestSecond *second, int64_t now, GArray *gathered)
{
    LiveMap *map = map_from(feed, second->table);
    bool matched = false;
    for (unsigned i = 0; i < second->entries->len; i++) {
        const StoreEntry *entry = &g_array_index(second->entries, StoreEntry, i);
        SeriesMatch match = match_series(feed, entry->series);
        matched |= match != MATCHES_NO_SAMPLE;
        if (match != MATCHES_NO_SAMPLE && accepts_unit(feed, entry->series->type.unit, now))
            gather_entry(feed, second, map, entry, match, gathered);
    }
    return matched;
}

void feed_add_seconds(Feed *feed, const GPtrArray *seconds, int64_t now)
{
    g_autoptr(GArray) gathered = g_array_new(FALSE, FALSE, sizeof(Sample));
    for (unsigned i = 0; i < seconds->len && !is_averaged(feed); i++) {
        const IngestSecond *second = seconds->pdata[i];
        if (second->second < feed_oldest(feed->topic, now))
            continue;
        g_array_set_size(gathered, 0);
        /* Samples that the filter drops may still change which source answers. */
        if (gather_second(feed, second, now, gathered))
            audits_note_streamed(feed->audits, window_floor(second->second), now);
        if (gathered->len)
            sliding_add_second(feed->sliding, second->second, gathered);
    }
}

bool feed_start_audit(Feed *feed, int64_t now, int64_t *from, int64_t *to)
{
    int64_t oldest = feed_oldest(feed->topic, now);
    if (!is_averaged(feed))
        return audits_start(feed->audits, now, oldest, from, to);
    *from = oldest;
    *to = window_ceil(now);
    return feed->steps % WINDOW_SECONDS == 0;
}

static const Profile *profile_of_window(const Backfill *backfill, int64_t window)
{
    for (unsigned i = 0; i < backfill->profiles->len; i++)
        if (window_floor(((Profile *)backfill->profiles->pdata[i])->from) == window)
            return backfill->profiles->pdata[i];
    return NULL;
}

static void audit_window(Feed *feed, int64_t window, const Profile *profile, LiveMap **map,
                         int64_t now)
{
    double held = sliding_window_total(feed->sliding, window);
    double stored = profile ? (double)profile_total(profile) : 0;
    bool keep_seconds = feed->topic->window <= MAX_SMOOTH_WINDOW;
    if (held != stored || !keep_seconds) {
        g_autoptr(GArray) samples = bring_in(feed, profile, map, now);
        stored = (double)profile_total(&(Profile){.samples = samples});
        if (held != stored || !keep_seconds)
            sliding_set_window(feed->sliding, window, samples);
    }
    audits_finish(feed->audits, window, held, stored, now);
}

void feed_finish_audit(Feed *feed, const Backfill *backfill, int64_t now)
{
    if (take_as_average(feed, backfill, now))
        return;
    g_autoptr(LiveMap) map = NULL;
    for (int64_t window = backfill->from; window < backfill->to; window += WINDOW_NS)
        if (audits_is_reading(feed->audits, window))
            audit_window(feed, window, profile_of_window(backfill, window), &map, now);
}

/* Rebuilds the tree from the nodes that are still used, once that frees enough to be worth the
 * snapshot that every subscriber then needs. */
static bool prune(Feed *feed)
{
    LiveTree *old = feed->tree;
    uint32_t count = stack_table_size(old->table).stacks, needed = 0;
    if (count < MIN_PRUNED_NODES)
        return false;
    g_autofree bool *used = g_new0(bool, count);
    sliding_mark_used(feed->sliding, used);
    g_autofree bool *on_path = g_memdup2(used, count);
    for (StackId node = count - 1; node > STACK_ROOT; node--) {
        on_path[stack_table_stacks(old->table)[node].caller] |= on_path[node];
        needed += on_path[node];
    }
    if (needed > (old->overflowed ? count / 10 * 9 : count / 2))
        return false;

    g_array_set_size(feed->tapped_maps, 0);
    feed->tree = live_tree_new(old->by);
    g_autoptr(LiveMap) map = live_map_new(old->table, feed->tree, NULL);
    g_autofree StackId *new_ids = g_new0(StackId, count);
    for (StackId node = 0; node < count; node++)
        if (used[node])
            new_ids[node] = live_map_stack(map, node);
    sliding_renumber(feed->sliding, new_ids);
    live_tree_free(old);
    return true;
}

static gboolean has_lapsed(void *warning, void *until, void *now)
{
    return *(int64_t *)until < *(int64_t *)now;
}

bool feed_step(Feed *feed, int64_t now, GError **error)
{
    if (!is_averaged(feed)) {
        feed->to = now - now % NS_PER_SECOND;
        feed->from = feed->to - feed->topic->window;
    }
    g_clear_pointer(&feed->changes, g_array_unref);
    feed->changes =
        sliding_move(feed->sliding, is_averaged(feed) ? &(int64_t){0} : &feed->from, feed->to);
    if (!feed->changes)
        return fail_with(error, KILN_ERROR_LIMIT,
                         "the window's total is past the limit of 2^61; shorten the window");

    if (feed->tree->overflowed)
        feed_warn(feed,
                  "past the limit of " G_STRINGIFY(
                      MAX_LIVE_NODES) " nodes, new stacks count as " OTHER_FRAME_NAME
                                      "; narrow the selector or shorten the window",
                  now + NS_PER_SECOND);
    g_hash_table_foreach_remove(feed->notices, has_lapsed, &now);
    drop_idle_maps(feed);
    feed->renumbered = ++feed->steps % STEPS_BETWEEN_PRUNES == 0 && prune(feed);
    feed->renumbered |= live_tree_publish(feed->tree);
    feed->size = stack_table_size(feed->tree->table);
    return selector_check(feed->topic->selector, error);
}

size_t feed_bytes(const Feed *feed)
{
    size_t entries = g_hash_table_size(feed->matches);
    for (unsigned i = 0; i < feed->tapped_maps->len; i++)
        entries += g_hash_table_size(g_array_index(feed->tapped_maps, TappedMap, i).map->stacks);
    return sliding_bytes(feed->sliding) + live_tree_bytes(feed->tree) + entries * HASH_ENTRY_BYTES;
}
