#include "collector/fleet/mirror.h"

#include "collector/ingest/batch_reader.h"
#include "collector/store/tail_map.h"

struct Mirror {
    MirrorTables *tables;
    Overlap *overlap;

    /* The stream; `shared` is NULL until it has brought something. */
    unsigned source;
    SharedTable *shared;
    TailMap *map;
    GPtrArray *series;
};

Mirror *mirror_new(MirrorTables *tables, Overlap *overlap)
{
    Mirror *mirror = g_new(Mirror, 1);
    *mirror = (Mirror){tables, overlap, .series = series_array_new()};
    return mirror;
}

static void end_stream(Mirror *mirror)
{
    g_ptr_array_set_size(mirror->series, 0);
    g_clear_pointer(&mirror->map, tail_map_free);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&mirror->tables->lock);
    g_clear_pointer(&mirror->shared, shared_table_unref);
}

void mirror_free(Mirror *mirror)
{
    end_stream(mirror);
    g_ptr_array_unref(mirror->series);
    g_free(mirror);
}

static void start_stream(Mirror *mirror, int64_t now)
{
    mirror->source = overlap_new_source(mirror->overlap);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&mirror->tables->lock);
    g_autoptr(GRWLockWriterLocker) writer =
        g_rw_lock_writer_locker_new(&mirror->tables->tables.lock);
    mirror->shared = shared_tables_take(&mirror->tables->tables, now);
    mirror->map = tail_map_new(mirror->shared->table);
}

static bool extend_stream(Mirror *mirror, const Kiln__PeerReply *reply, GError **error)
{
    for (size_t i = 0; i < reply->n_new_series; i++) {
        Series *series = batch_read_series(reply->new_series[i], error);
        if (!series)
            return false;
        g_ptr_array_add(mirror->series, series);
    }
    if (!reply->table_tail.len)
        return true;
    g_autoptr(GRWLockWriterLocker) locker = g_rw_lock_writer_locker_new(mirror->shared->lock);
    return tail_map_append(mirror->map, reply->table_tail.data, reply->table_tail.len, error);
}

static bool add_entry(Mirror *mirror, const Kiln__SeriesSamples *from, GArray *entries)
{
    if (from->series >= mirror->series->len || from->n_counts != from->n_stacks ||
        from->n_label_sets != from->n_stacks)
        return false;
    StoreEntry entry = {series_ref(mirror->series->pdata[from->series]), 0,
                        g_array_sized_new(FALSE, FALSE, sizeof(Sample), from->n_stacks)};
    g_array_append_val(entries, entry);
    IdMap stacks = tail_map_stacks(mirror->map), sets = tail_map_label_sets(mirror->map);
    for (size_t i = 0; i < from->n_stacks; i++) {
        if (from->stacks[i] >= stacks.count || from->label_sets[i] >= sets.count ||
            from->counts[i] > INT64_MAX)
            return false;
        Sample sample = {stacks.ids[from->stacks[i]], sets.ids[from->label_sets[i]],
                         (int64_t)from->counts[i]};
        g_array_append_val(entry.samples, sample);
    }
    return true;
}

bool mirror_take(Mirror *mirror, const Kiln__PeerReply *reply, int64_t floor, int64_t *left,
                 int64_t now, GError **error)
{
    if (reply->restarts)
        end_stream(mirror);
    if (!reply->n_seconds)
        return true;
    if (!mirror->shared)
        start_stream(mirror, now);
    if (!extend_stream(mirror, reply, error))
        return false;

    for (size_t i = 0; i < reply->n_seconds; i++) {
        const Kiln__PeerSecond *from = reply->seconds[i];
        g_autoptr(GArray) entries = entry_array_new();
        bool valid = from->second > 0 && from->second < now + 2 * STORE_MAX_AHEAD;
        for (size_t j = 0; j < from->n_samples && valid; j++)
            valid = add_entry(mirror, from->samples[j], entries);
        if (!valid)
            return fail_with(error, KILN_ERROR_INVALID, "it sent a second that cannot be read");
        IngestSecond second = {from->second, mirror->shared->table, mirror->shared->lock, entries,
                               from->run_id};
        if (second.second < floor || !overlap_add(mirror->overlap, mirror->source, &second, now))
            *left = MAX(*left, second.second);
    }
    return true;
}
