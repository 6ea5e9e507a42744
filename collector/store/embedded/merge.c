/* Merges: adds each service's rows up on its own table, then moves the sums to the answer's. */
#include "collector/store/embedded/walk.h"

/* Its multiples spread evenly over 32 bits. */
#define GOLDEN_STEP 0x9e3779b9u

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

    /* For a merge by function, or NULL. Its sums are those of the one step. */
    Outline *outline;
    GArray *outlined;
} Merge;

static TallyKind tally_kind(const Merge *merge)
{
    if (merge->query->keep_sample_labels)
        return TALLY_LABELS;
    return merge->step ? TALLY_SPARSE : TALLY_DENSE;
}

/* The step that holds `time`, with a series' activity in it added. */
static Step *enter_step(Merge *merge, Span time, uint32_t series, int64_t active)
{
    Step *step = &merge->steps[merge->step ? (time.from - merge->query->from) / merge->step : 0];
    if (!step->profile) {
        unsigned count = merge->query->series->len;
        *step = (Step){profile_new(merge->type, merge->table), g_new0(int64_t, count)};
        step->profile->from = time.from;
    }
    step->profile->from = MIN(step->profile->from, time.from);
    step->profile->to = MAX(step->profile->to, time.to);
    if (__builtin_add_overflow(step->active[series], active, &step->active[series]))
        step->active[series] = INT64_MAX;
    if (!step->tally)
        step->tally = tally_new(tally_kind(merge));
    return step;
}

static void add_whole(Merge *merge, const Row *row, Span time)
{
    Step *step = enter_step(merge, time, row->series, row->active);
    if (tally_kind(merge) == TALLY_DENSE && !walk_filters(merge->walk, row->series)) {
        walk_add_up(merge->walk, row, step->tally);
        return;
    }

    const GArray *samples = walk_samples(merge->walk, row);
    if (samples->len && !merge->scan.error &&
        tally_reserve(step->tally, walk_table(merge->walk), &merge->scan.error))
        tally_add(step->tally, samples, walk_table(merge->walk));
}

/* How many of a value's units fall in `part`, were they evenly spaced over `whole`. The parts add
 * up to the value. Samples differ in `phase`, so that a part's total stays even. */
static int64_t share_of(int64_t value, Span whole, Span part, uint32_t phase)
{
    Sum length = span_length(whole), size = value < 0 ? -(Sum)value : value;
    Sum lead = length * phase >> 32;
    Sum share = (size * (part.to - whole.from) + lead) / length -
                (size * (part.from - whole.from) + lead) / length;
    return (int64_t)(value < 0 ? -share : share);
}

static void add_parts(Merge *merge, const Row *row, Span part)
{
    const GArray *samples = walk_samples(merge->walk, row);
    g_autoptr(GArray) shares = g_array_copy((GArray *)samples);
    for (; span_length(part) && scan_charge(&merge->scan, STORE_ROW_COST + samples->len);
         part = scan_next_part(&merge->scan, row, merge->step, part.to)) {
        for (uint32_t i = 0; i < samples->len; i++)
            g_array_index(shares, Sample, i).value = share_of(
                g_array_index(samples, Sample, i).value, row->thinned, part, (i + 1) * GOLDEN_STEP);
        Step *step =
            enter_step(merge, part, row->series, share_of(row->active, row->thinned, part, 0));
        if (shares->len)
            tally_add(step->tally, shares, walk_table(merge->walk));
    }
}

static void add_row(Merge *merge, const Row *row)
{
    if (!row->thinned.to || !series_is_windowed(merge->query->series->pdata[row->series])) {
        if (row->from >= merge->query->from)
            add_whole(merge, row, (Span){row->from, row->to});
        return;
    }
    Span part = scan_next_part(&merge->scan, row, merge->step, 0);
    if (span_length(part) == span_length(row->thinned))
        add_whole(merge, row, part);
    else
        add_parts(merge, row, part);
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

static void move_sums_by_function(Merge *merge)
{
    Step *step = merge->steps;
    Scan *scan = &merge->scan;
    g_autoptr(GArray) sums = samples_new();
    if (step->tally && !scan->error)
        tally_append_to(step->tally, NULL, sums);
    g_clear_pointer(&step->tally, tally_free);
    if (sums->len && !scan->error)
        outline_add(merge->outline, walk_table(merge->walk), sums, &scan->error);
    if (!scan->error && outline_flush(merge->outline, &scan->error) &&
        scan_check_table(scan, stack_table_bytes(merge->table)))
        store_check_merged(&merge->store->limits, merge->outlined->len, &scan->error);
}

static void merge_service(Merge *merge)
{
    for (const Row *row; (row = walk_next_row(merge->walk));)
        add_row(merge, row);
    if (merge->outline)
        move_sums_by_function(merge);
    else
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
    g_autoptr(GArray) outlined = merge.outlined = samples_new();
    g_autoptr(Outline) outline = merge.outline =
        query->by_function && tally_kind(&merge) == TALLY_DENSE ? outline_new(table, outlined, true)
                                                                : NULL;
    walk_use_outlines(merge.walk, outline);
    while (walk_next_service(merge.walk))
        merge_service(&merge);
    walk_free(merge.walk);
    if (outline && merge.steps->profile) {
        g_array_unref(merge.steps->profile->samples);
        merge.steps->profile->samples = g_steal_pointer(&outlined);
    }

    g_autoptr(GPtrArray) profiles = take_profiles(&merge);
    return scan_end(&merge.scan, error) ? g_steal_pointer(&profiles) : NULL;
}
