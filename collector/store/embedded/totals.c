/* Totals by step or by row. A row's stored total answers unless single samples matter. */
#include "collector/store/embedded/rows.h"
#include "collector/store/embedded/walk.h"
#include "collector/store/grouping.h"

#define PREDICATE_COST 50

typedef struct {
    const StoreGrouping *grouping;
    TotalsSink sink;
    Scan scan;
    Walk *walk;
    GArray *verdicts; /* by stack of the present service: whether `keep` passes it, + 1 */
} Totals;

static bool keeps(Totals *totals, StackId stack)
{
    const StoreGrouping *grouping = totals->grouping;
    if (!grouping->keep)
        return true;
    if (stack >= totals->verdicts->len)
        g_array_set_size(totals->verdicts, stack_table_size(walk_table(totals->walk)).stacks);
    uint8_t *verdict = &g_array_index(totals->verdicts, uint8_t, stack);
    if (!*verdict) {
        *verdict = 1 + grouping->keep(walk_table(totals->walk), stack, grouping->keep_data);
        scan_charge(&totals->scan, PREDICATE_COST);
    }
    return *verdict - 1;
}

/* The cell of a thinned row that is spread over the steps that it covers. */
#define ITS_STEPS (NO_STEP - 1)

static double share_of(const Row *row, Span part)
{
    return (double)span_length(part) / (double)span_length(row->thinned);
}

static void add_sum(Totals *totals, const Row *row, uint32_t cell, const char *label, double sum)
{
    Scan *scan = &totals->scan;
    int64_t step = totals->grouping->step;
    if (cell != ITS_STEPS) {
        totals->sink.add(totals->sink.data, row->series, cell, label, sum);
        return;
    }
    for (Span part = scan_next_part(scan, row, step, 0); span_length(part) && scan_charge(scan, 1);
         part = scan_next_part(scan, row, step, part.to))
        totals->sink.add(totals->sink.data, row->series,
                         step ? (part.from - scan->query->from) / step : 0, label,
                         sum * share_of(row, part));
}

/* `name` is the label of samples that picks their lines, or NULL. */
static void add_samples(Totals *totals, const Row *row, uint32_t cell, const char *name)
{
    const GArray *array = walk_samples(totals->walk, row);
    const Sample *samples = (const Sample *)array->data;
    for (unsigned i = 0; i < array->len;) {
        LabelSetId set = samples[i].labels;
        Sum sum = 0;
        for (; i < array->len && samples[i].labels == set; i++)
            sum += keeps(totals, samples[i].stack) ? samples[i].value : 0;
        add_sum(totals, row, cell,
                name ? stack_table_label(walk_table(totals->walk), set, name) : NULL, (double)sum);
    }
}

static void add_row(Totals *totals, const Row *row, uint32_t cell)
{
    const char *name = totals->grouping->group_by;
    const Series *series = totals->scan.query->series->pdata[row->series];
    bool by_sample = grouping_is_by_sample(totals->grouping, series) &&
                     walk_has_sample_label(totals->walk, name);
    bool whole = !by_sample && !totals->grouping->keep && !walk_filters(totals->walk, row->series);
    if (!by_sample)
        add_sum(totals, row, cell, NULL, whole ? row->total : 0);
    if (!whole)
        add_samples(totals, row, cell, by_sample ? name : NULL);
}

static void add_service(Totals *totals, RowFinder *finder)
{
    int64_t step = totals->grouping->step, from = totals->scan.query->from;
    g_autoptr(GArray) verdicts = totals->verdicts = g_array_new(FALSE, TRUE, sizeof(uint8_t));
    for (const Row *row; (row = walk_next_row(totals->walk));) {
        uint32_t cell = finder            ? row_finder_take(finder, row)
                        : row->thinned.to ? ITS_STEPS
                        : step            ? (row->from - from) / step
                                          : 0;
        double share =
            row->thinned.to ? share_of(row, scan_next_part(&totals->scan, row, 0, 0)) : 1;
        if (!finder)
            totals->sink.ran(totals->sink.data, row->series,
                             share < 1 ? (int64_t)(share * (double)row->active) : row->active);
        if (cell != NOT_IN_SET)
            add_row(totals, row, cell);
    }
}

/* A family's row helps when samples are read, if all of a family falls on one line. */
static bool can_use_families(const StoreGrouping *grouping)
{
    const char *name = grouping->group_by;
    return grouping->keep &&
           (!name || g_str_equal(name, "service") || g_str_equal(name, "namespace"));
}

bool embedded_totals(Store *store, const StoreQuery *query, const StoreGrouping *grouping,
                     const RowSet *set, TotalsSink sink, GError **error)
{
    Totals totals = {grouping, sink,
                     scan_begin(store, query, set ? set->detail : detail_by_step(grouping->step))};
    RowFinder *finder = set ? row_finder_new(set) : NULL;
    totals.walk = walk_new(&totals.scan, query->series, !set && can_use_families(grouping));
    while (walk_next_service(totals.walk))
        add_service(&totals, finder);
    walk_free(totals.walk);
    if (finder)
        row_finder_end(finder, &totals.scan);
    return scan_end(&totals.scan, error);
}
