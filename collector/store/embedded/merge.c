/* Merges: adds each service's rows up on its own table, then moves the sums to the answer's. */
#include "collector/store/embedded/walk.h"

/* What is known of one step. */
typedef struct {
    Profile *profile;
    int64_t *active; /* for each of the query's series */
    Tally *tally;    /* of the present service */
} Step;

typedef struct {
    Store *store;
    const StoreQuery *query;
    int64_t step;
    StackTable *table;
    ProfileType type;

    Scan scan;
    Walk *walk;
    Step *steps;
    size_t step_count;
    uint64_t merged_samples;
} Merge;

static Step *step_of(Merge *merge, const Row *row)
{
    Step *step = &merge->steps[merge->step ? (row->from - merge->query->from) / merge->step : 0];
    if (!step->profile) {
        unsigned count = merge->query->series->len;
        *step = (Step){profile_new(merge->type, merge->table), g_new0(int64_t, count)};
        step->profile->from = row->from;
    }
    return step;
}

static TallyKind tally_kind(const Merge *merge)
{
    if (merge->query->keep_sample_labels)
        return TALLY_LABELS;
    return merge->step ? TALLY_SPARSE : TALLY_DENSE;
}

static void add_row(Merge *merge, const Row *row)
{
    Step *step = step_of(merge, row);
    step->profile->from = MIN(step->profile->from, row->from);
    step->profile->to = MAX(step->profile->to, row->to);
    if (__builtin_add_overflow(step->active[row->series], row->active, &step->active[row->series]))
        step->active[row->series] = INT64_MAX;

    if (!step->tally)
        step->tally = tally_new(tally_kind(merge));
    if (tally_kind(merge) == TALLY_DENSE && !walk_filters(merge->walk, row->series)) {
        walk_add_up(merge->walk, row, step->tally);
        return;
    }

    const GArray *samples = walk_samples(merge->walk, row);
    if (samples->len && !merge->scan.error &&
        tally_reserve(step->tally, walk_table(merge->walk), &merge->scan.error))
        tally_add(step->tally, samples, walk_table(merge->walk));
}

static void move_sums(Merge *merge)
{
    StackTable *source = walk_table(merge->walk);
    g_autoptr(StackMap) map = source ? stack_map_new_copy(source, merge->table) : NULL;
    for (Step *step = merge->steps; step < merge->steps + merge->step_count; step++) {
        if (step->tally && !merge->scan.error) {
            merge->merged_samples -= step->profile->samples->len;
            tally_append_to(step->tally, map, step->profile->samples);
            merge->merged_samples += step->profile->samples->len;
        }
        g_clear_pointer(&step->tally, tally_free);
    }
    if (scan_check_table(&merge->scan, stack_table_bytes(merge->table)))
        store_check_merged(&merge->store->limits, merge->merged_samples, &merge->scan.error);
}

static void merge_service(Merge *merge)
{
    for (const Row *row; (row = walk_next_row(merge->walk));)
        add_row(merge, row);
    move_sums(merge);
}

static GPtrArray *take_profiles(Merge *merge)
{
    GPtrArray *profiles = profile_array_new();
    for (Step *step = merge->steps; step < merge->steps + merge->step_count; step++) {
        if (!step->profile)
            continue;
        step->profile->pod_time = series_pod_time(merge->query->series, step->active);
        g_ptr_array_add(profiles, step->profile);
        g_free(step->active);
    }
    g_free(merge->steps);
    return profiles;
}

GPtrArray *embedded_merge(Store *store, const StoreQuery *query, int64_t step, StackTable *table,
                          GError **error)
{
    Merge merge = {store,
                   query,
                   step,
                   table,
                   ((const Series *)query->series->pdata[0])->type,
                   scan_begin(store, query, detail_by_step(step)),
                   .step_count = store_step_count(query, step)};
    merge.steps = g_new0(Step, merge.step_count);
    merge.walk = walk_new(&merge.scan, query->series, true);
    while (walk_next_service(merge.walk))
        merge_service(&merge);
    walk_free(merge.walk);

    g_autoptr(GPtrArray) profiles = take_profiles(&merge);
    return scan_end(&merge.scan, error) ? g_steal_pointer(&profiles) : NULL;
}
