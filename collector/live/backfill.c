#include "collector/live/backfill.h"

#include "collector/query/resolve.h"

void backfill_free(Backfill *backfill)
{
    g_ptr_array_unref(backfill->profiles);
    g_ptr_array_unref(backfill->warnings);
    g_free(backfill);
}

static Search search_for(const Topic *topic, int64_t from, int64_t to)
{
    return (Search){.selector = topic->selector,
                    .from = from,
                    .to = to,
                    .type = topic->type.name,
                    .unit = BASE_UNIT};
}

/* A sender may make a snapshot of a type whose name does not say so. */
static bool is_averaged(const Selection *selection, const Topic *topic)
{
    return topic->type.kind == TYPE_SNAPSHOT || selection->type.kind == TYPE_SNAPSHOT;
}

static GPtrArray *read_profiles(const Selection *selection, const Topic *topic, GError **error)
{
    Store *store = selection->context->store;
    if (!selection->series->len)
        return profile_array_new();
    if (!is_averaged(selection, topic))
        return store_windows(store, &selection->query, error);

    Profile *average = store_merge(store, &selection->query, error);
    if (!average)
        return NULL;
    GPtrArray *profiles = profile_array_new();
    g_ptr_array_add(profiles, average);
    return profiles;
}

Backfill *backfill_read(const QueryContext *context, const Topic *topic, int64_t from, int64_t to,
                        GError **error)
{
    Search search = search_for(topic, from, to);
    g_autoptr(Selection) selection = selection_resolve(context, &search, error);
    GPtrArray *profiles = selection ? read_profiles(selection, topic, error) : NULL;
    if (!profiles)
        return NULL;
    Backfill backfill = {from, to, profiles, g_ptr_array_ref(selection->warnings),
                         is_averaged(selection, topic)};
    return g_memdup2(&backfill, sizeof backfill);
}

static bool has_window(const GPtrArray *seconds, int64_t window)
{
    for (unsigned i = 0; i < seconds->len; i++)
        if (window_floor(((IngestSecond *)seconds->pdata[i])->second) == window)
            return true;
    return false;
}

/* The set of the keys of the series that have samples among the window's `seconds`. */
static GHashTable *find_tapped(const GPtrArray *seconds, int64_t window)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    GHashTable *keys = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned s = 0; s < seconds->len; s++) {
        const IngestSecond *second = seconds->pdata[s];
        for (unsigned i = 0; window_floor(second->second) == window && i < second->entries->len;
             i++) {
            Series *tapped = g_array_index(second->entries, StoreEntry, i).series;
            if (g_hash_table_add(seen, tapped))
                g_hash_table_add(keys, tapped->key);
        }
    }
    return keys;
}

/* Samples are tapped before they are stored. So a series that the store listed, and that the tap
 * has still not shown afterwards, is one that the feed gets only from the store. */
static GPtrArray *read_untapped_window(const QueryContext *context, const Topic *topic,
                                       int64_t window, TappedSoFar *tapped, void *data,
                                       GError **error)
{
    Search search = search_for(topic, window, window + WINDOW_NS);
    g_autoptr(Selection) selection = selection_resolve(context, &search, error);
    if (!selection)
        return NULL;
    g_autoptr(GHashTable) muted = selection->query.muted = find_tapped(tapped(data), window);
    /* The feed counts tapped samples whatever the store would choose, until it audits them. */
    selection->query.muted_first = true;
    return read_profiles(selection, topic, error);
}

Backfill *backfill_read_untapped(const QueryContext *context, const Topic *topic, int64_t from,
                                 int64_t to, TappedSoFar *tapped, void *data, GError **error)
{
    g_autoptr(Backfill) backfill = backfill_read(context, topic, from, to, error);
    if (!backfill || backfill->averaged)
        return g_steal_pointer(&backfill);

    const GPtrArray *seconds = tapped(data);
    for (unsigned i = backfill->profiles->len; i-- > 0;) {
        int64_t window = window_floor(((Profile *)backfill->profiles->pdata[i])->from);
        if (!has_window(seconds, window))
            continue;
        GPtrArray *rest = read_untapped_window(context, topic, window, tapped, data, error);
        if (!rest)
            return NULL;
        g_ptr_array_remove_index(backfill->profiles, i);
        g_ptr_array_extend_and_steal(backfill->profiles, rest);
    }
    return g_steal_pointer(&backfill);
}
