#include "collector/query/revisions.h"

#include "collector/query/choose.h"
#include "lib/base/text.h"

#define LOOKBACK (30 * NS_PER_DAY)
/* Nodes deliver a window at different moments, so ends this close count as the same. */
#define SAME_END (2 * WINDOW_NS)

typedef struct {
    const char *name;
    int64_t start, end;
} Revision;

static bool check_one_workload(const GPtrArray *series, GError **error)
{
    const Labels *first = NULL;
    for (unsigned i = 0; i < series->len; i++) {
        const Labels *labels = ((Series *)series->pdata[i])->labels;
        if (!*labels_get(labels, "revision"))
            continue;
        first = first ? first : labels;
        if (!g_str_equal(labels_get(first, "workload"), labels_get(labels, "workload")) ||
            !g_str_equal(labels_get(first, "namespace"), labels_get(labels, "namespace")))
            return fail_with(error, KILN_ERROR_USAGE,
                             "revisions belong to one workload, and the selector matches both "
                             "%s/%s and %s/%s; name one",
                             labels_get(first, "namespace"), labels_get(first, "workload"),
                             labels_get(labels, "namespace"), labels_get(labels, "workload"));
    }
    return true;
}

static GPtrArray *read_lines(const Selection *history, int64_t from, int64_t to, int64_t step,
                             GError **error)
{
    StoreQuery query = history->query;
    query.now = 0;
    query.from = from;
    query.to = MIN(to, history->query.to);
    StoreGrouping grouping = {.step = step, .group_by = "revision"};
    return store_totals(history->context->store, &query, &grouping, error);
}

/* From the first step in which the line is present to the last. */
static Revision span_of(const StoreLine *line, int64_t from, int64_t step)
{
    Revision revision = {line->value};
    for (unsigned i = 0; i < line->steps; i++) {
        if (line->present[i] && !revision.end)
            revision.start = from + i * step;
        if (line->present[i])
            revision.end = from + (i + 1) * step;
    }
    return revision;
}

/* Sharpens, to the window, the starts and ends that fall in one hour. */
static bool refine_hour(const Selection *history, int64_t hour, GArray *revisions, GError **error)
{
    g_autoptr(GPtrArray) lines = read_lines(history, hour, hour + NS_PER_HOUR, WINDOW_NS, error);
    for (unsigned i = 0; lines && i < lines->len; i++) {
        Revision fine = span_of(lines->pdata[i], hour, WINDOW_NS);
        for (unsigned r = 0; r < revisions->len && fine.end; r++) {
            Revision *revision = &g_array_index(revisions, Revision, r);
            if (g_str_equal(revision->name, fine.name) && revision->start == hour)
                revision->start = fine.start;
            if (g_str_equal(revision->name, fine.name) && revision->end == hour + NS_PER_HOUR)
                revision->end = fine.end;
        }
    }
    return lines;
}

static int latest_end_first(const void *a, const void *b)
{
    int64_t x = ((const Revision *)a)->end, y = ((const Revision *)b)->end;
    return (x < y) - (x > y);
}

/* Only those that ended in the same hour as one of the last two, or after any had started, can be
 * among the last two. */
static bool refine(const Selection *history, GArray *revisions, GError **error)
{
    g_array_sort(revisions, latest_end_first);
    const Revision *all = (Revision *)revisions->data;
    int64_t last_start = 0;
    for (unsigned i = 0; i < revisions->len; i++)
        last_start = MAX(last_start, all[i].start);

    g_autoptr(GHashTable) hours = g_hash_table_new(NULL, NULL);
    for (unsigned i = 0; i < revisions->len; i++) {
        if (i > 1 && all[i].end < MIN(all[1].end, last_start))
            break;
        g_hash_table_add(hours, GINT_TO_POINTER(all[i].start / NS_PER_HOUR));
        g_hash_table_add(hours, GINT_TO_POINTER(all[i].end / NS_PER_HOUR - 1));
    }
    g_autoptr(GList) list = g_hash_table_get_keys(hours);
    for (GList *hour = list; hour; hour = hour->next)
        if (!refine_hour(history, GPOINTER_TO_INT(hour->data) * NS_PER_HOUR, revisions, error))
            return false;
    return true;
}

/* A pod that outstays its revision does not make that newer than the one which replaced it. So of
 * a revision that started before `successor`, no later end counts. */
static int64_t end_before(const Revision *revision, int64_t successor)
{
    return revision->start < successor ? MIN(revision->end, successor) : revision->end;
}

static bool started_later(const Revision *a, const Revision *b)
{
    return a->start != b->start ? a->start > b->start
                                : text_compare_naturally(a->name, b->name) > 0;
}

/* Removes and returns the newest of the revisions, of which there is at least one. `successor` is
 * the start of the last that was taken, or 0. */
static Revision take_newest(GArray *revisions, int64_t successor)
{
    const Revision *all = (Revision *)revisions->data, *newest = NULL;
    int64_t last_end = 0;
    for (unsigned i = 0; i < revisions->len; i++)
        last_end = MAX(last_end, end_before(&all[i], successor));
    for (unsigned i = 0; i < revisions->len; i++)
        if (end_before(&all[i], successor) >= last_end - SAME_END &&
            (!newest || started_later(&all[i], newest)))
            newest = &all[i];
    Revision revision = *newest;
    g_array_remove_index(revisions, newest - all);
    return revision;
}

static bool fail_for_lack(const Selection *selection, const GArray *revisions, GError **error)
{
    g_autofree char *selector = selector_to_string(selection->selector);
    if (!revisions->len)
        return fail_with(error, KILN_ERROR_NOT_FOUND,
                         "no stored profile of %s has a revision label", selector);
    return fail_with(
        error, KILN_ERROR_NOT_FOUND,
        "%s has no previous revision: only \"%s\" is stored; compare two times instead", selector,
        g_array_index(revisions, Revision, 0).name);
}

/* Of Revision, whose names belong to `*lines`. */
static GArray *find_revisions(const Selection *selection, GPtrArray **lines, GError **error)
{
    const StoreQuery *query = &selection->query;
    int64_t from = MAX(MIN(query->to, selection->context->now) - LOOKBACK, 0);
    Search search = {.selector = selection->selector,
                     .from = from - from % NS_PER_HOUR,
                     .to = MIN(query->to, window_ceil(selection->context->now)),
                     .type = selection->search->type};
    g_autoptr(Selection) history = selection_new(selection->context, &search);
    if (!selection_find_series(history, error) ||
        !store_check_whole(selection->context->store, &history->query, error) ||
        !check_one_workload(history->series, error))
        return NULL;
    choose_type(history);
    *lines = history->series->len ? read_lines(history, search.from, search.to, NS_PER_HOUR, error)
                                  : g_ptr_array_new();
    if (!*lines)
        return NULL;

    g_autoptr(GArray) revisions = g_array_new(FALSE, FALSE, sizeof(Revision));
    for (unsigned i = 0; i < (*lines)->len; i++) {
        Revision revision = span_of((*lines)->pdata[i], search.from, NS_PER_HOUR);
        if (*revision.name && revision.end)
            g_array_append_val(revisions, revision);
    }
    return refine(history, revisions, error) ? g_steal_pointer(&revisions) : NULL;
}

static void narrow_to(Selection *selection, Revision chosen)
{
    StoreQuery *query = &selection->query;
    selector_add_equal(selection->selector, "revision", chosen.name);
    if (chosen.end < query->to - SAME_END) {
        query->from = MAX(query->from - (query->to - chosen.end), 0);
        query->to = chosen.end;
        query->ends_now = false;
    }
}

/* Drops the matchers that no earlier revision could pass. Returns whether there were any. */
static bool unpin(Selector *selector)
{
    static const char *const OF_A_REVISION[] = {"revision", "version", NULL};
    unsigned count = selector->matchers->len;
    for (unsigned i = count; i-- > 0;)
        if (g_strv_contains(OF_A_REVISION, ((Matcher *)selector->matchers->pdata[i])->name))
            g_ptr_array_remove_index(selector->matchers, i);
    return selector->matchers->len < count;
}

/* The selector names the one revision `current`. */
static bool narrow_to_before(Selection *selection, const char *current, GError **error)
{
    g_autoptr(GPtrArray) lines = NULL;
    g_autoptr(GArray) revisions = find_revisions(selection, &lines, error);
    if (!revisions)
        return false;
    Revision taken = {""};
    while (revisions->len && !g_str_equal(taken.name, current))
        taken = take_newest(revisions, taken.start);
    if (!revisions->len)
        return fail_with(error, KILN_ERROR_NOT_FOUND, "no revision before \"%s\" is stored",
                         current);
    narrow_to(selection, take_newest(revisions, taken.start));
    return true;
}

bool revision_narrow(Selection *selection, GError **error)
{
    g_autoptr(GPtrArray) lines = NULL;
    g_autoptr(GArray) revisions = find_revisions(selection, &lines, error);
    if (!revisions)
        return false;
    bool previous = selection->search->revision == REVISION_PREVIOUS;
    if (previous && revisions->len == 1 && unpin(selection->selector))
        return narrow_to_before(selection, g_array_index(revisions, Revision, 0).name, error);
    if (revisions->len < 1U + previous)
        return fail_for_lack(selection, revisions, error);

    Revision current = take_newest(revisions, 0);
    narrow_to(selection, previous ? take_newest(revisions, current.start) : current);
    return true;
}
