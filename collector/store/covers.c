#include "collector/store/covers.h"

#include "collector/store/handovers.h"

/* Lone snapshots show one moment if each follows the last within this time. Files are often taken
 * by hand, and get MAX_HOLD. */
#define LONE_PUSH_GAP (30 * NS_PER_SECOND)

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
    if (row->thinned.to)
        return (Leeway){row->thinned.from, row->thinned.from, span_length(row->thinned)};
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
        if (row_has_duration(&rows[i]))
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

static const char *revision_of(const StoredRow *row, const GPtrArray *series)
{
    return labels_get(((const Series *)series->pdata[row->place])->labels, "revision");
}

static int compare_lone(const void *a, const void *b, void *series)
{
    const StoredRow *x = *(StoredRow *const *)a, *y = *(StoredRow *const *)b;
    return strcmp(revision_of(x, series), revision_of(y, series))
               ?: compare_numbers(x->cover.from, y->cover.from);
}

static bool joins_moment(const StoredRow *first, const StoredRow *previous, const StoredRow *row,
                         const GPtrArray *series)
{
    return g_str_equal(revision_of(first, series), revision_of(row, series)) &&
           row->cover.from - first->cover.from <= MAX_HOLD &&
           (!row->span || row->cover.from - previous->cover.from <= LONE_PUSH_GAP);
}

/* Lone snapshots of one revision that were taken close together, such as a heap dump of each
 * replica, show one moment. */
static void hold_together(GPtrArray *lone, const GPtrArray *series)
{
    g_ptr_array_sort_with_data(lone, compare_lone, (GPtrArray *)series);
    StoredRow **rows = (StoredRow **)lone->pdata;
    for (unsigned first = 0, next; first < lone->len; first = next) {
        for (next = first + 1;
             next < lone->len && joins_moment(rows[first], rows[next - 1], rows[next], series);)
            next++;
        Span moment = {window_of(rows[first]->cover.from).from,
                       window_of(rows[next - 1]->cover.from).to};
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

/* A thinned row gives a millisecond to a profile that states no duration. A sum's is its window. */
static void widen_instants(StoredRow *rows, unsigned count, TypeKind kind)
{
    for (StoredRow *row = rows; row < rows + count; row++) {
        if (!row->thinned.to || row->active)
            continue;
        row->cover.to -= NS_PER_MS;
        if (kind == TYPE_SUM)
            row->cover = (Span){window_of(row->cover.from).from, window_of(row->cover.to).to};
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
    for (unsigned first = 0, end; first < array->len; first = end) {
        for (end = first; end < array->len && are_of_one_run(&rows[first], &rows[end]); end++)
            rows[end].cover = (Span){rows[end].start, rows[end].end};
        const Series *series = all_series->pdata[rows[first].place];
        if (rows[first].span && series->type.kind == TYPE_SNAPSHOT &&
            g_str_equal(labels_get(series->labels, "source"), "push"))
            forget_given_durations(&rows[first], end - first);
        if (rows[first].span)
            lay_end_to_end(&rows[first], end - first, series_is_agents(series));
        widen_instants(&rows[first], end - first, series->type.kind);
        if (series->type.kind == TYPE_SNAPSHOT && !series->is_pooled)
            hold_until_next(&rows[first], end - first);
    }
    handovers_find(array, all_series);

    g_autoptr(GPtrArray) lone = g_ptr_array_new();
    for (StoredRow *row = rows; row && row < rows + array->len; row++)
        if (((const Series *)all_series->pdata[row->place])->type.kind == TYPE_SNAPSHOT &&
            !span_length(row->cover) && range.from <= row->start && row->start < range.to)
            g_ptr_array_add(lone, row);
    hold_together(lone, all_series);
    for (unsigned i = 0; i < array->len; i++)
        if (!span_length(rows[i].cover))
            rows[i].cover = window_of(rows[i].cover.from);
}

bool covers_awaits_next(const StoredRow *row, int64_t now)
{
    return now && row->span == WINDOW_NS && row->active &&
           row->cover.to + span_length(row->cover) + WINDOW_NS > now;
}
