/* Totals by step and label. A row's stored total answers unless single samples matter. */
#include "collector/store/embedded/walk.h"
#include "collector/store/lifetimes.h"
#include "lib/profile/intern.h"

#define NO_LINE UINT32_MAX
#define PREDICATE_COST 50

typedef struct {
    uint32_t series, step, line;
} Cell;

/* A number for each cell that was used. */
typedef struct {
    InternArray cells;
    GArray *numbers; /* of double */
} Sheet;

typedef struct {
    Store *store;
    const StoreQuery *query;
    const StoreGrouping *grouping;
    uint64_t steps;

    Scan scan;
    Walk *walk;
    GPtrArray *lines;
    GHashTable *line_by_value; /* to its place + 1 */
    uint32_t *line_by_series;  /* its place + 1, once known */
    int64_t *active;           /* by series */
    InternArray pairs;         /* the series that each line has, as cells of step 0 */

    /* For the present service. */
    GArray *verdicts; /* by stack: whether `keep` passes it, + 1 */
    Sheet sums;       /* of snapshots, which are averaged for each series and step */
    Sheet counts;
    Lifetimes *lifetimes;
} Totals;

static Sheet sheet_new(void)
{
    return (Sheet){INTERN_ARRAY_OF(Cell), g_array_new(FALSE, TRUE, sizeof(double))};
}

static void sheet_clear(Sheet *sheet)
{
    intern_clear(&sheet->cells);
    g_array_unref(sheet->numbers);
}

static double *sheet_at(Sheet *sheet, Cell cell)
{
    uint32_t id = intern_add(&sheet->cells, &cell);
    g_array_set_size(sheet->numbers, sheet->cells.count);
    return &g_array_index(sheet->numbers, double, id);
}

static const Series *series_at(const Totals *totals, uint32_t place)
{
    return totals->query->series->pdata[place];
}

static uint32_t line_for(Totals *totals, const char *value, uint32_t series)
{
    uint32_t line = GPOINTER_TO_UINT(g_hash_table_lookup(totals->line_by_value, value));
    if (!line) {
        if (totals->scan.error ||
            !store_check_points(totals->steps, totals->lines->len + 1, &totals->scan.error))
            return NO_LINE;
        StoreLine *added = store_line_new(value, totals->steps);
        g_ptr_array_add(totals->lines, added);
        line = totals->lines->len;
        g_hash_table_insert(totals->line_by_value, added->value, GUINT_TO_POINTER(line));
    }
    intern_add(&totals->pairs, &(Cell){series, 0, line - 1});
    return line - 1;
}

static const char *own_value(const Totals *totals, uint32_t series)
{
    const char *name = totals->grouping->group_by;
    return name ? labels_get(series_at(totals, series)->labels, name) : "";
}

static uint32_t line_of_series(Totals *totals, uint32_t series)
{
    if (!totals->line_by_series[series])
        totals->line_by_series[series] = line_for(totals, own_value(totals, series), series) + 1;
    return totals->line_by_series[series] - 1;
}

static void add(Totals *totals, Cell cell, double value)
{
    if (cell.line == NO_LINE)
        return;
    StoreLine *line = totals->lines->pdata[cell.line];
    line->present[cell.step] = true;
    if (series_at(totals, cell.series)->type.kind == TYPE_SNAPSHOT)
        *sheet_at(&totals->sums, cell) += value;
    else
        line->totals[cell.step] += value;
}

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

static void add_samples(Totals *totals, const Row *row, Cell cell, bool by_sample_label)
{
    const GArray *array = walk_samples(totals->walk, row);
    const Sample *samples = (const Sample *)array->data;
    for (unsigned i = 0; i < array->len;) {
        LabelSetId set = samples[i].labels;
        Sum sum = 0;
        for (; i < array->len && samples[i].labels == set; i++)
            sum += keeps(totals, samples[i].stack) ? samples[i].value : 0;
        if (by_sample_label) {
            const char *value =
                stack_table_label(walk_table(totals->walk), set, totals->grouping->group_by);
            cell.line = line_for(totals, value, row->series);
        }
        add(totals, cell, (double)sum);
    }
}

static void add_row(Totals *totals, const Row *row)
{
    const StoreGrouping *grouping = totals->grouping;
    Cell cell = {row->series,
                 grouping->step ? (row->from - totals->query->from) / grouping->step : 0};
    int64_t *active = &totals->active[row->series];
    if (__builtin_add_overflow(*active, row->active, active))
        *active = INT64_MAX;
    if (series_at(totals, row->series)->type.kind == TYPE_SNAPSHOT) {
        *sheet_at(&totals->counts, cell) += (double)row->count;
        lifetimes_add(totals->lifetimes, cell.series, cell.step, row->count, row->active);
    }

    bool by_sample_label = grouping->group_by && !*own_value(totals, row->series) &&
                           !g_str_equal(grouping->group_by, "namespace") &&
                           walk_has_sample_label(totals->walk, grouping->group_by);
    bool whole = !by_sample_label && !grouping->keep && !walk_filters(totals->walk, row->series);
    if (!by_sample_label) {
        cell.line = line_of_series(totals, row->series);
        add(totals, cell, whole ? row->total : 0);
    }
    if (!whole)
        add_samples(totals, row, cell, by_sample_label);
}

static void add_service(Totals *totals)
{
    totals->verdicts = g_array_new(FALSE, TRUE, sizeof(uint8_t));
    totals->sums = sheet_new();
    totals->counts = sheet_new();
    g_autoptr(Lifetimes) lifetimes = totals->lifetimes =
        lifetimes_new(totals->query, totals->grouping->step, totals->grouping->group_by);
    for (const Row *row; (row = walk_next_row(totals->walk));)
        add_row(totals, row);

    for (uint32_t i = 0; i < totals->sums.cells.count; i++) {
        Cell cell = ((const Cell *)totals->sums.cells.entries)[i];
        double count = *sheet_at(&totals->counts, (Cell){cell.series, cell.step});
        StoreLine *line = totals->lines->pdata[cell.line];
        line->totals[cell.step] += g_array_index(totals->sums.numbers, double, i) / MAX(count, 1) *
                                   lifetimes_share(lifetimes, cell.series, cell.step);
    }
    g_array_unref(totals->verdicts);
    sheet_clear(&totals->sums);
    sheet_clear(&totals->counts);
}

static int compare_by_line(const void *a, const void *b)
{
    const Cell *left = a, *right = b;
    return (left->line > right->line) - (left->line < right->line);
}

static void set_pod_times(Totals *totals)
{
    Cell *pairs = totals->pairs.entries;
    uint32_t count = totals->pairs.count;
    if (count)
        qsort(pairs, count, sizeof *pairs, compare_by_line);
    for (uint32_t i = 0; i < count;) {
        uint32_t line = pairs[i].line;
        g_autoptr(GPtrArray) series = g_ptr_array_new();
        g_autoptr(GArray) active = g_array_new(FALSE, FALSE, sizeof(int64_t));
        for (; i < count && pairs[i].line == line; i++) {
            g_ptr_array_add(series, totals->query->series->pdata[pairs[i].series]);
            g_array_append_val(active, totals->active[pairs[i].series]);
        }
        ((StoreLine *)totals->lines->pdata[line])->pod_time =
            series_pod_time(series, (const int64_t *)active->data);
    }
}

/* A family's row helps when samples are read, if all of a family falls on one line. */
static bool can_use_families(const StoreGrouping *grouping)
{
    const char *name = grouping->group_by;
    return grouping->keep &&
           (!name || g_str_equal(name, "service") || g_str_equal(name, "namespace"));
}

static void *try_totals(void *data, GError **error)
{
    Totals totals = *(const Totals *)data;
    const GPtrArray *series = totals.query->series;
    g_autoptr(GPtrArray) lines = totals.lines = store_line_array_new();
    g_autoptr(GHashTable) by_value = totals.line_by_value =
        g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree uint32_t *by_series = totals.line_by_series = g_new0(uint32_t, series->len);
    g_autofree int64_t *active = totals.active = g_new0(int64_t, series->len);
    totals.pairs = INTERN_ARRAY_OF(Cell);

    totals.scan = scan_begin(totals.store, totals.query, totals.grouping->step);
    totals.walk = walk_new(&totals.scan, series, can_use_families(totals.grouping));
    while (walk_next_service(totals.walk))
        add_service(&totals);
    walk_free(totals.walk);
    scan_warn_of_losses(&totals.scan);

    set_pod_times(&totals);
    intern_clear(&totals.pairs);
    return scan_end(&totals.scan, error) ? g_steal_pointer(&lines) : NULL;
}

GPtrArray *embedded_totals(Store *store, const StoreQuery *query, const StoreGrouping *grouping,
                           GError **error)
{
    Totals totals = {store, query, grouping, store_step_count(query, grouping->step)};
    return store_check_points(totals.steps, 1, error) ? scan_retry(try_totals, &totals, error)
                                                      : NULL;
}
