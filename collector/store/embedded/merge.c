/* Merges: adds each service's rows up on its own table, then moves the sums to the answer's. */
#include "collector/store/embedded/walk.h"
#include "collector/store/lifetimes.h"

/* What is known of one step. The arrays have a place for each of the query's series. */
typedef struct {
    Profile *profile;
    int64_t *active;
    int64_t *counted; /* how many profiles this pass over the service has met */
    int64_t *divisor; /* how many the pass before met: what snapshots are averaged over */
    Tally *tally;     /* of the present service */
} Step;

typedef struct {
    Store *store;
    const StoreQuery *query;
    int64_t step;
    StackTable *table;
    ProfileType type;

    Scan scan;
    Walk *walk;
    Lifetimes *lifetimes; /* from the last pass over a service's snapshots */
    Step *steps;
    size_t step_count;
    uint64_t merged_samples;
} Merge;

static Step *step_of(Merge *merge, const Row *row)
{
    Step *step = &merge->steps[merge->step ? (row->from - merge->query->from) / merge->step : 0];
    if (!step->profile) {
        unsigned count = merge->query->series->len;
        *step = (Step){profile_new(merge->type, merge->table), g_new0(int64_t, count),
                       g_new0(int64_t, count), g_new0(int64_t, count)};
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
    step->counted[row->series] += row->count;
    if (__builtin_add_overflow(step->active[row->series], row->active, &step->active[row->series]))
        step->active[row->series] = INT64_MAX;

    int64_t divisor = step->divisor[row->series];
    if (merge->type.kind == TYPE_SNAPSHOT && divisor <= 0)
        return;
    if (!step->tally)
        step->tally = tally_new(tally_kind(merge));
    if (tally_kind(merge) == TALLY_DENSE && !divisor && !walk_filters(merge->walk, row->series)) {
        walk_add_up(merge->walk, row, step->tally);
        return;
    }

    const GArray *samples = walk_samples(merge->walk, row);
    if (!samples->len)
        return;
    double share =
        divisor ? lifetimes_share(merge->lifetimes, row->series, step - merge->steps) : 1;
    tally_add(step->tally, samples, walk_table(merge->walk), tally_weight(divisor, share));
}

/* A snapshot's weight depends on how many its series has, so they take one pass to count and one to
 * add, and another if more arrived in between. True if the service must be walked again. */
static bool recount(Merge *merge)
{
    const GArray *places = walk_service_series(merge->walk);
    bool changed = false;
    for (Step *step = merge->steps; step < merge->steps + merge->step_count; step++)
        for (unsigned i = 0; step->profile && i < places->len; i++) {
            uint32_t place = g_array_index(places, uint32_t, i);
            changed |= step->divisor[place] != step->counted[place];
        }

    g_clear_pointer(&merge->lifetimes, lifetimes_free);
    merge->lifetimes = lifetimes_new(merge->query, merge->step, NULL);
    for (Step *step = merge->steps; changed && step < merge->steps + merge->step_count; step++) {
        g_clear_pointer(&step->tally, tally_free);
        for (unsigned i = 0; step->profile && i < places->len; i++) {
            uint32_t place = g_array_index(places, uint32_t, i);
            if (step->counted[place])
                lifetimes_add(merge->lifetimes, place, step - merge->steps, step->counted[place],
                              step->active[place]);
            step->divisor[place] = step->counted[place];
            step->counted[place] = step->active[place] = 0;
        }
    }
    return changed;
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
    do {
        walk_rewind(merge->walk);
        for (const Row *row; (row = walk_next_row(merge->walk));)
            add_row(merge, row);
    } while (merge->type.kind == TYPE_SNAPSHOT && !merge->scan.error && recount(merge));
    g_clear_pointer(&merge->lifetimes, lifetimes_free);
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
        g_free(step->counted);
        g_free(step->divisor);
    }
    g_free(merge->steps);
    return profiles;
}

static void *try_merge(void *data, GError **error)
{
    Merge merge = *(const Merge *)data;
    merge.steps = g_new0(Step, merge.step_count);
    merge.scan = scan_begin(merge.store, merge.query, merge.step);
    merge.walk = walk_new(&merge.scan, merge.query->series, true);
    while (walk_next_service(merge.walk))
        merge_service(&merge);
    walk_free(merge.walk);
    scan_warn_of_losses(&merge.scan);

    g_autoptr(GPtrArray) profiles = take_profiles(&merge);
    return scan_end(&merge.scan, error) ? g_steal_pointer(&profiles) : NULL;
}

GPtrArray *embedded_merge(Store *store, const StoreQuery *query, int64_t step, StackTable *table,
                          GError **error)
{
    if (!query->series->len)
        return profile_array_new();
    Merge merge = {store,
                   query,
                   step,
                   table,
                   ((const Series *)query->series->pdata[0])->type,
                   .step_count = store_step_count(query, step)};
    if (!store_check_points(merge.step_count, query->series->len, error))
        return NULL;
    return scan_retry(try_merge, &merge, error);
}
