#include "collector/store/handovers.h"

/* A profile starts where its sender's last one ended, or this much sooner. */
#define POOLED_OVERLAP (100 * NS_PER_MS)

/* One series' rows, or one row of a pooled series. */
typedef struct {
    StoredRow *first, *last;
    const char *revision;
    bool is_pooled;
    int64_t earliest; /* that a successor may begin */
} Life;

static int64_t last_heard(const Life *life)
{
    return row_has_duration(life->last) ? life->last->cover.to : life->last->cover.from;
}

static int by_beginning(const void *a, const void *b)
{
    int64_t left = ((const Life *)a)->first->cover.from,
            right = ((const Life *)b)->first->cover.from;
    return (left > right) - (left < right);
}

static int by_earliest(const void *a, const void *b)
{
    int64_t left = ((const Life *)a)->earliest, right = ((const Life *)b)->earliest;
    return (left > right) - (left < right);
}

/* A successor may start a little early, and in a rollout by a whole profile. Otherwise, one that
 * starts so early is more likely a replica. */
static int64_t overlap_allowed(const Life *life, const Life *newest)
{
    if (life->is_pooled)
        return POOLED_OVERLAP;
    int64_t length = span_length(life->last->cover);
    return g_str_equal(life->revision, newest->revision)
               ? CLAMP(length / 4, NS_PER_SECOND, WINDOW_NS)
               : length;
}

static void hand_over(const Life *life, StoredRow *heir)
{
    Span *cover = &life->last->cover;
    life->last->replaced = true;
    if (row_has_duration(life->last) || !span_length(*cover))
        return;
    /* An heir that has sent only one is likely to keep the same pace. */
    if (!row_has_duration(heir) && !span_length(heir->cover))
        heir->cover.to += span_length(*cover);
    cover->to = CLAMP(heir->cover.from, cover->from + NS_PER_MS, cover->to);
}

static void pair_up(GArray *ending)
{
    g_array_sort(ending, by_beginning);
    g_autofree Life *beginning = g_memdup2(ending->data, ending->len * sizeof(Life));
    Life *next = beginning, *end = beginning + ending->len;
    for (unsigned i = 0; i < ending->len; i++) {
        Life *life = &g_array_index(ending, Life, i);
        life->earliest = last_heard(life) - overlap_allowed(life, end - 1);
    }
    g_array_sort(ending, by_earliest);

    for (unsigned i = 0; i < ending->len; i++) {
        const Life *life = &g_array_index(ending, Life, i);
        while (next < end && next->first->cover.from < life->earliest)
            next++;
        Life *heir = next < end && next->first == life->first ? next + 1 : next;
        if (heir >= end ||
            heir->first->cover.from - last_heard(life) > span_length(life->last->cover) + WINDOW_NS)
            continue;
        hand_over(life, heir->first);
        *heir = *next++;
    }
}

static char *kin_of(const Labels *labels)
{
    return g_strjoin(SERIES_SEPARATOR, labels_get(labels, "namespace"),
                     labels_get(labels, "service"), labels_get(labels, "source"), NULL);
}

void handovers_find(GArray *array, const GPtrArray *all_series)
{
    g_autoptr(GHashTable) kins =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
    StoredRow *rows = (StoredRow *)array->data;
    for (unsigned first = 0, last; first < array->len; first = last + 1) {
        const Series *series = all_series->pdata[rows[first].place];
        for (last = first; !series->is_pooled && last + 1 < array->len &&
                           rows[last + 1].place == rows[first].place;)
            last++;
        g_autofree char *kin = series->is_pooled ? g_strdup(series->key) : kin_of(series->labels);
        GArray *lives = g_hash_table_lookup(kins, kin);
        if (!lives)
            g_hash_table_insert(kins, g_steal_pointer(&kin),
                                lives = g_array_new(FALSE, FALSE, sizeof(Life)));
        Life life = {&rows[first], &rows[last], labels_get(series->labels, "revision"),
                     series->is_pooled};
        g_array_append_val(lives, life);
    }
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, kins);
    for (void *lives; g_hash_table_iter_next(&iterator, NULL, &lives);)
        pair_up(lives);
}
