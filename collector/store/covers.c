#include "collector/store/covers.h"

/* By how much a process may start before the one that it replaces sends its last snapshot. */
#define HANDOVER NS_PER_SECOND

static int compare_numbers(int64_t left, int64_t right)
{
    return (left > right) - (left < right);
}

/* Imports come after the rest of their series. */
static int compare_rows(const void *a, const void *b)
{
    const StoredRow *x = a, *y = b;
    return compare_numbers(x->place, y->place)    ?:
           compare_numbers(!x->span, !y->span)    ?:
           compare_numbers(x->start, y->start)    ?:
           compare_numbers(x->end, y->end)        ?:
           compare_numbers(x->exact_total, y->exact_total);
}

static Span window_of(int64_t time)
{
    return (Span){time - time % WINDOW_NS, time - time % WINDOW_NS + WINDOW_NS};
}

/* Where a row may begin, both ends included, and how long it is. */
typedef struct {
    int64_t earliest, latest, length;
} Leeway;

static Leeway leeway_of(const StoredRow *row, bool windowed)
{
    int64_t active = MAX(row->active, 0);
    if (windowed) {
        int64_t length = row->span == WINDOW_NS || !active ? row->span : MIN(active, row->span);
        return (Leeway){row->start, row->start + row->span - length, length};
    }
    if (row->end) {
        int64_t end = CLAMP(row->end, row->start, row->start + row->span + STORE_MAX_COVER);
        int64_t from = !active && row->count > 1 ? row->start : MAX(end - active, row->start);
        return (Leeway){from, from, end - from};
    }
    int64_t each = MIN(active / MAX(row->count, 1), STORE_MAX_COVER);
    int64_t length = row->count > 1 ? MIN(active, row->span + each) : each;
    return (Leeway){row->start, row->start + row->span - NS_PER_MS, length ?: row->span};
}

/* An agent's roll-up does not say which part of its time it covers, and a push that was stored
 * without its end says only in which window it began. But a sender starts each profile where the
 * last one ended, so rows are laid end to end, as early as can be, for as long as that fits. */
static void lay_end_to_end(StoredRow *rows, unsigned count, bool windowed)
{
    for (unsigned first = 0, next; first < count; first = next) {
        Leeway run = leeway_of(&rows[first], windowed);
        for (next = first + 1; next < count; next++) {
            Leeway own = leeway_of(&rows[next], windowed);
            Leeway both = {MAX(run.earliest, own.earliest - run.length),
                           MIN(run.latest, own.latest - run.length), run.length + own.length};
            if (both.earliest > both.latest)
                break;
            run = both;
        }
        for (int64_t time = run.earliest; first < next; time = rows[first++].cover.to)
            rows[first].cover = (Span){time, time + leeway_of(&rows[first], windowed).length};
    }
}

/* The last of a run of such snapshots is held for as long as the one before it. */
static void hold_until_next(StoredRow *rows, unsigned count)
{
    int64_t held = 0;
    for (unsigned i = 0, next = 0; i < count; i++) {
        Span *cover = &rows[i].cover;
        if (rows[i].span ? rows[i].active : span_length(*cover))
            continue;
        while (next < count && (next <= i || rows[next].cover.from <= cover->to))
            next++;
        bool soon = next < count && rows[next].cover.from - cover->to <= MAX_HOLD;
        int64_t length = soon ? rows[next].cover.from - cover->to : held;
        bool has_twin = i + 1 < count && rows[i + 1].cover.from == cover->from;
        held = soon || has_twin ? length : 0;
        cover->to += length;
    }
}

static int compare_starts(const void *a, const void *b)
{
    return compare_numbers((*(StoredRow *const *)a)->start, (*(StoredRow *const *)b)->start);
}

/* Lone files with no duration that were taken close together, such as a heap dump of each replica,
 * show one moment. */
static void hold_together(GPtrArray *files)
{
    g_ptr_array_sort(files, compare_starts);
    StoredRow **rows = (StoredRow **)files->pdata;
    for (unsigned first = 0, next; first < files->len; first = next) {
        for (next = first + 1;
             next < files->len && rows[next]->start - rows[first]->start <= MAX_HOLD;)
            next++;
        Span moment = {window_of(rows[first]->start).from, window_of(rows[next - 1]->start).to};
        while (first < next)
            rows[first++]->cover = moment;
    }
}

/* Where a push's end was not kept, one that stated no duration was given a window's. */
static void forget_given_durations(StoredRow *rows, unsigned count)
{
    for (StoredRow *row = rows; row < rows + count; row++) {
        if (!row->end && row->active == row->count * WINDOW_NS) {
            row->active = 0;
            row->end = row->count > 1 ? row->start + row->span : row->start;
        }
    }
}

static bool are_of_one_run(const StoredRow *a, const StoredRow *b)
{
    return a->place == b->place && !a->span == !b->span;
}

void covers_place(GArray *array, const GPtrArray *all_series, Span range)
{
    g_array_sort(array, compare_rows);
    StoredRow *rows = (StoredRow *)array->data;
    g_autoptr(GPtrArray) lone = g_ptr_array_new();
    for (unsigned first = 0, end; first < array->len; first = end) {
        for (end = first; end < array->len && are_of_one_run(&rows[first], &rows[end]); end++)
            rows[end].cover = (Span){rows[end].start, rows[end].end};
        const Series *series = all_series->pdata[rows[first].place];
        if (rows[first].span && series->type.kind == TYPE_SNAPSHOT &&
            g_str_equal(labels_get(series->labels, "source"), "push"))
            forget_given_durations(&rows[first], end - first);
        if (rows[first].span)
            lay_end_to_end(&rows[first], end - first, series_is_agents(series));
        if (series->type.kind != TYPE_SNAPSHOT)
            continue;
        hold_until_next(&rows[first], end - first);
        for (StoredRow *row = &rows[first]; row < &rows[end]; row++)
            if (!row->span && !span_length(row->cover) && range.from <= row->start &&
                row->start < range.to)
                g_ptr_array_add(lone, row);
    }
    hold_together(lone);
    for (unsigned i = 0; i < array->len; i++)
        if (!span_length(rows[i].cover))
            rows[i].cover = window_of(rows[i].cover.from);
}

bool covers_awaits_next(const StoredRow *row, int64_t now)
{
    return now && row->span == WINDOW_NS && row->active &&
           row->cover.to + span_length(row->cover) + WINDOW_NS > now;
}

static char *service_key(const StoreQuery *query, const StoredRow *row)
{
    const Labels *labels = ((const Series *)query->series->pdata[row->place])->labels;
    return g_strjoin(SERIES_SEPARATOR, labels_get(labels, "namespace"),
                     labels_get(labels, "service"), NULL);
}

/* For each service, the first row of the series that began last. */
static GHashTable *find_newcomers(const GArray *array, const StoreQuery *query)
{
    GHashTable *newcomers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    StoredRow *rows = (StoredRow *)array->data;
    for (unsigned i = 0; i < array->len; i++) {
        if (i && rows[i - 1].place == rows[i].place)
            continue;
        g_autofree char *service = service_key(query, &rows[i]);
        const StoredRow *known = g_hash_table_lookup(newcomers, service);
        if (!known || known->cover.from < rows[i].cover.from)
            g_hash_table_insert(newcomers, g_steal_pointer(&service), &rows[i]);
    }
    return newcomers;
}

void covers_hold_latest(GArray *array, const StoreQuery *query)
{
    StoredRow *rows = (StoredRow *)array->data;
    int64_t newest = 0;
    for (unsigned i = 0; i < array->len; i++)
        newest = MAX(newest, MIN(rows[i].cover.to, query->now));
    if (newest <= query->from)
        newest = query->now;

    g_autoptr(GHashTable) newcomers = find_newcomers(array, query);
    for (unsigned i = 0; i < array->len; i++) {
        StoredRow *last = &rows[i];
        if (!last->span || (i + 1 < array->len && last[1].place == last->place && last[1].span))
            continue;
        g_autofree char *service = service_key(query, last);
        const StoredRow *newcomer = g_hash_table_lookup(newcomers, service);
        int64_t taken = last->active ? last->cover.to : last->cover.from;
        bool replaced = newcomer->place != last->place && newcomer->cover.from >= taken - HANDOVER;
        if (!replaced && covers_awaits_next(last, query->now))
            last->cover.to = MAX(last->cover.to, newest);
        else if (replaced && !last->active && newcomer->cover.from > taken + HANDOVER)
            last->cover.to = MIN(last->cover.to, newcomer->cover.from);
    }
}
