#include "collector/store/embedded/steps.h"

#include "collector/store/embedded/condense.h"
#include "collector/store/embedded/rewrite.h"
#include "collector/store/embedded/rollup.h"
#include "collector/store/embedded/spare.h"

/* The copy of a file that is being written would only be dropped. */
#define QUIET_BEFORE_UPGRADE (3 * WINDOW_NS)

static GPtrArray *partitions_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)partition_unref);
}

static bool has_rows_finer(const Partition *partition, GHashTable *namespaces, int64_t span)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, namespaces);
    Holding holding;
    for (void *namespace; g_hash_table_iter_next(&iterator, &namespace, NULL);)
        if (holdings_find(partition->holdings, namespace, &holding) && holding.finest &&
            holding.finest < span)
            return true;
    return false;
}

/* Of Listed. */
static GArray *find_sources(Embedded *store, Level level, int64_t start, GHashTable *namespaces)
{
    GArray *all = catalog_list(store->catalog);
    for (unsigned i = all->len; i-- > 0;) {
        const Listed *listed = &g_array_index(all, Listed, i);
        const Partition *partition = listed->partition;
        if (listed->facts.state != PARTITION_READY || partition_is_rollup(partition) ||
            partition->start < start || partition_end(partition) > start + step_span(level) ||
            !has_rows_finer(partition, namespaces, level_span(level)))
            g_array_remove_index(all, i);
    }
    return all;
}

static bool build_rollups(Embedded *store, const GArray *sources, GError **error)
{
    for (unsigned i = 0; i < sources->len; i++) {
        const Listed *listed = &g_array_index(sources, Listed, i);
        if (listed->facts.has_stale && !rollup_hour(store, listed->partition, true, error))
            return false;
    }
    return true;
}

static void discard(const GPtrArray *made)
{
    for (unsigned i = 0; i < made->len; i++)
        partition_move(made->pdata[i], PARTITION_UNFINISHED, PARTITION_DELETED, NULL);
}

/* The writers' lock is held. Roll-ups' files stay right unless rows have left their hours. */
static bool put_in_place(Embedded *store, const GArray *sources, const GPtrArray *made,
                         bool rows_left, GError **error)
{
    g_autoptr(GPtrArray) replaced = g_ptr_array_new();
    bool ready = true;
    for (unsigned i = 0; ready && i < sources->len; i++) {
        const Listed *listed = &g_array_index(sources, Listed, i);
        g_ptr_array_add(replaced, listed->partition);
        ready = (catalog_facts(store->catalog, listed->partition).writes == listed->facts.writes ||
                 fail_with(error, KILN_ERROR_CONFLICT, "late data has come")) &&
                (!rows_left || listed->partition->is_thinned ||
                 catalog_drop_rollups(store->catalog, listed->partition->start, error));
    }
    if (!ready) {
        discard(made);
        return false;
    }
    g_atomic_int_inc(&store->base.thinnings);
    bool done = catalog_replace(store->catalog, replaced, made, error);
    g_atomic_int_inc(&store->base.thinnings);
    writers_trim(store->writers, embedded_now(store));
    return done;
}

static bool holds_only(const Partition *partition, GHashTable *namespaces)
{
    g_autoptr(GHashTable) holdings = holdings_list(partition->holdings);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, holdings);
    for (void *namespace; g_hash_table_iter_next(&iterator, &namespace, NULL);)
        if (!g_hash_table_contains(namespaces, namespace))
            return false;
    return true;
}

/* An hour stays even if it is left with no rows, for its marks and losses. */
static bool rewrite_all(Embedded *store, const GArray *sources, Cut cut, Allowance *allowance,
                        GPtrArray *made, GError **error)
{
    for (unsigned i = 0; i < sources->len; i++) {
        Partition *source = g_array_index(sources, Listed, i).partition;
        if (source->is_thinned && holds_only(source, cut.namespaces))
            continue;
        Partition *rest = rewrite_partition(store->catalog, source, cut, allowance, error);
        if (!rest) {
            discard(made);
            return false;
        }
        g_ptr_array_add(made, rest);
    }
    return true;
}

/* Of Listed. Their count of writes is taken between two commits. */
static GArray *find_settled_sources(Embedded *store, Level level, int64_t start,
                                    GHashTable *namespaces)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(writers_lock(store->writers));
    return find_sources(store, level, start, namespaces);
}

/* Keeps the first sources, as far as others' rows fill half of the allowance, and returns whether
 * it left any out. A file that has more by itself gets the room: deleting from it would copy as
 * much. */
static bool keep_what_fits(GArray *sources, GHashTable *namespaces, Allowance *allowance)
{
    uint64_t half = allowance->bytes / 2, copied = 0;
    unsigned count = 0;
    for (; count < sources->len; count++) {
        const Listed *source = &g_array_index(sources, Listed, count);
        uint64_t more =
            holdings_of_others(source->partition->holdings, namespaces, source->facts.bytes);
        if (count && copied + more > half)
            break;
        copied += more;
    }
    if (copied > half)
        allowance->bytes += copied;
    bool has_rest = count < sources->len;
    g_array_set_size(sources, count);
    return has_rest;
}

/* `*so_far` is the thinned file that the step's last round made, or NULL. It becomes this one's. */
static bool thin_round(Embedded *store, GArray *sources, Cut cut, int64_t start, Partition **so_far,
                       Allowance *allowance, GError **error)
{
    g_autoptr(GPtrArray) made = partitions_new();
    bool moves = cut.kind == CUT_PROFILES;
    if (*so_far) {
        Listed earlier = {partition_ref(*so_far), catalog_facts(store->catalog, *so_far)};
        g_array_append_val(sources, earlier);
        g_clear_pointer(so_far, partition_unref);
    }
    if (moves) {
        g_autoptr(GPtrArray) inputs = g_ptr_array_new();
        for (unsigned i = 0; i < sources->len; i++)
            g_ptr_array_add(inputs, g_array_index(sources, Listed, i).partition);
        *so_far = condense(store, inputs, cut.namespaces, cut.level, start, allowance, error);
        if (!*so_far)
            return false;
        g_ptr_array_add(made, partition_ref(*so_far));
    }
    if (!rewrite_all(store, sources, cut, allowance, made, error))
        return false;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(writers_lock(store->writers));
    return put_in_place(store, sources, made, moves, error);
}

bool step_thin(Embedded *store, Level level, int64_t start, GHashTable *namespaces,
               Allowance *allowance, GError **error)
{
    g_autoptr(GArray) stale = find_sources(store, level, start, namespaces);
    if (!build_rollups(store, stale, error))
        return false;
    Cut cut = {level_span(level) > NS_PER_HOUR ? CUT_PROFILES : CUT_FINE_ROWS, level, namespaces};
    g_autoptr(Partition) so_far = NULL;
    const uint64_t allowed = allowance->bytes;
    for (bool has_rest = true; has_rest;) {
        g_autoptr(GArray) sources = find_settled_sources(store, level, start, namespaces);
        allowance->bytes = allowed; /* what the last round replaced is gone */
        has_rest = keep_what_fits(sources, namespaces, allowance);
        if (!thin_round(store, sources, cut, start, &so_far, allowance, error))
            return false;
    }
    embedded_count(store, &store->thinning_steps, 1);
    return true;
}

/* Whether a thinned file has rows that came from the hour, so that its marks still matter. */
static bool is_beneath_thinned(const GArray *all, const Partition *hour)
{
    for (unsigned i = 0; !hour->is_thinned && i < all->len; i++) {
        const Partition *file = g_array_index(all, Listed, i).partition;
        if (file->is_thinned && file->start <= hour->start && hour->start < partition_end(file))
            return true;
    }
    return false;
}

/* The writers' lock is held, here and below. */
static void delete_file(Embedded *store, Partition *partition)
{
    catalog_delete(store->catalog, partition);
    embedded_count(store, &store->counters.partitions_deleted, 1);
    writers_trim(store->writers, embedded_now(store));
}

static void delete_emptied_hours(Embedded *store, Span span)
{
    g_autoptr(GArray) all = catalog_list(store->catalog);
    for (unsigned i = 0; i < all->len; i++) {
        const Listed *listed = &g_array_index(all, Listed, i);
        Partition *hour = listed->partition;
        if (listed->facts.state == PARTITION_READY && hour->level == LEVEL_HOUR &&
            span.from <= hour->start && hour->start < span.to &&
            holdings_total(hour->holdings).bytes <= 0 && !is_beneath_thinned(all, hour))
            delete_file(store, hour);
    }
}

/* Saved first, so that no crash leaves a gap without its warning; and again once there is room. */
static void note_deletion(Embedded *store, const Partition *partition, const char *namespace)
{
    int64_t now = embedded_now(store);
    horizons_raise(store->horizons, namespace, MIN(partition_end(partition), now),
                   now - store->retention - NS_PER_DAY);
    if (folder_raise_version(catalog_folder(store->catalog), NULL))
        horizons_save(store->horizons);
}

static void note_deletions(Embedded *store, const Partition *partition, GHashTable *namespaces)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, namespaces);
    for (void *namespace; g_hash_table_iter_next(&iterator, &namespace, NULL);)
        note_deletion(store, partition, namespace);
}

/* With `lets_writes_by`, the lock is let go of while the file is copied. */
static bool delete_rows(Embedded *store, Partition *partition, GHashTable *namespaces,
                        bool lets_writes_by, Allowance *allowance, GError **error)
{
    g_autoptr(GArray) all = catalog_list(store->catalog);
    if (holds_only(partition, namespaces) && !is_beneath_thinned(all, partition)) {
        note_deletions(store, partition, namespaces);
        delete_file(store, partition);
    } else {
        g_autoptr(GArray) sources = g_array_new(FALSE, FALSE, sizeof(Listed));
        Listed source = {partition, catalog_facts(store->catalog, partition)};
        g_array_append_val(sources, source);

        g_autoptr(GPtrArray) made = partitions_new();
        if (lets_writes_by)
            g_mutex_unlock(writers_lock(store->writers));
        bool copied = rewrite_all(store, sources, (Cut){CUT_ALL, .namespaces = namespaces},
                                  allowance, made, error);
        if (lets_writes_by)
            g_mutex_lock(writers_lock(store->writers));
        if (!copied)
            return false;
        note_deletions(store, partition, namespaces);
        if (!put_in_place(store, sources, made, true, error))
            return false;
    }
    delete_emptied_hours(store, (Span){partition->start, partition_end(partition)});
    return true;
}

/* Writes wait only for a file that they would keep changing. */
bool step_delete(Embedded *store, Partition *partition, GHashTable *namespaces,
                 Allowance *allowance, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(writers_lock(store->writers));
    bool is_quiet =
        catalog_facts(store->catalog, partition).written_at < embedded_now(store) - NS_PER_MINUTE;
    return delete_rows(store, partition, namespaces, is_quiet, allowance, error);
}

bool step_delete_rollup(Embedded *store)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(writers_lock(store->writers));
    g_autoptr(GArray) all = catalog_list(store->catalog);
    for (unsigned i = 0; i < all->len; i++) {
        Partition *partition = g_array_index(all, Listed, i).partition;
        if (partition_is_rollup(partition)) {
            delete_file(store, partition);
            return true;
        }
    }
    return false;
}

/* The oldest file that only these namespaces have anything in or, with none, the one given. */
static void delete_whole(Embedded *store, Partition *oldest, GHashTable *namespaces)
{
    g_autoptr(GArray) all = catalog_list(store->catalog);
    for (const Listed *file = (Listed *)all->data; file < (Listed *)all->data + all->len; file++) {
        if (file->facts.state == PARTITION_READY && holds_only(file->partition, namespaces) &&
            holdings_total(file->partition->holdings).bytes > 0) {
            note_deletions(store, file->partition, namespaces);
            delete_file(store, file->partition);
            return;
        }
    }
    note_deletion(store, oldest, NULL);
    delete_file(store, oldest);
}

/* Writes wait throughout, as they would take the spare's room. */
bool step_delete_on_full_disk(Embedded *store, Partition *partition, GHashTable *namespaces,
                              Allowance *allowance)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(writers_lock(store->writers));
    spare_release(store->catalog);
    g_autoptr(GError) error = NULL;
    bool done = delete_rows(store, partition, namespaces, false, allowance, &error);
    if (!done && error_is_of_full_disk(error)) {
        delete_whole(store, partition, namespaces);
        done = true;
    }
    spare_keep(store->catalog);
    return done;
}

bool step_upgrade(Embedded *store, bool *did, GError **error)
{
    *did = false;
    g_mutex_lock(writers_lock(store->writers)); /* so that writes are counted between commits */
    g_autoptr(GArray) all = catalog_list(store->catalog);
    g_mutex_unlock(writers_lock(store->writers));
    Allowance allowance = {catalog_folder(store->catalog), store->stopping, UINT64_MAX,
                           MOST_LEFT_FREE};
    for (unsigned i = all->len; i-- > 0;) {
        const Listed *listed = &g_array_index(all, Listed, i);
        if (*did || listed->facts.state != PARTITION_READY ||
            !partition_is_of_format_2(listed->partition) ||
            ABS(embedded_now(store) - listed->facts.written_at) < QUIET_BEFORE_UPGRADE)
            g_array_remove_index(all, i);
        else
            *did = true;
    }
    *did &= folder_is_current(allowance.folder);
    if (!*did)
        return true;

    g_autoptr(GPtrArray) made = partitions_new();
    if (!rewrite_all(store, all, (Cut){CUT_NOTHING}, &allowance, made, error))
        return false;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(writers_lock(store->writers));
    return put_in_place(store, all, made, false, error);
}

bool step_empty_damaged(Embedded *store)
{
    g_autoptr(GArray) all = catalog_list(store->catalog);
    for (unsigned i = 0; i < all->len; i++) {
        const Listed *listed = &g_array_index(all, Listed, i);
        if (listed->facts.state == PARTITION_SET_ASIDE && partition_empty(listed->partition))
            return true;
    }
    return false;
}
