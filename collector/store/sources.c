#include "collector/store/sources.h"

/* How many rows tell whether the agent names a container's code. */
#define JUDGED_ROWS 4000
#define JUDGED_ROWS_OF_SERIES 360

static const char *const SOURCES[] = {"ebpf", "scrape", "push", "upload"};

static unsigned source_of(const Rival *rival)
{
    const char *source = labels_get(rival->series->labels, "source");
    unsigned number = 0;
    while (*source && number + 1 < G_N_ELEMENTS(SOURCES) && !g_str_equal(source, SOURCES[number]))
        number++;
    return number;
}

static unsigned rank_of(const Rival *rival)
{
    return rival->nameless ? G_N_ELEMENTS(SOURCES) : source_of(rival);
}

bool sources_compete(const GPtrArray *pod)
{
    for (unsigned i = 1; i < pod->len; i++)
        if (source_of(pod->pdata[i]) != source_of(pod->pdata[0]))
            return true;
    return false;
}

/* Code that a runtime generated is on it, or none of the program's own has a name. */
static bool is_nameless(const StackTable *table, StackId stack, void *unused)
{
    bool named = false;
    for (const StackNode *nodes = stack_table_stacks(table); stack != STACK_ROOT;
         stack = nodes[stack].caller) {
        const Frame *frame = &stack_table_frames(table)[nodes[stack].frame];
        StringId name = stack_table_functions(table)[frame->function].name;
        if (g_str_equal(stack_table_string(table, name ?: frame->binary), GENERATED_CODE_NAME))
            return true;
        named |= name && frame->kind != FRAME_KERNEL;
    }
    return !named;
}

/* `balance` is by place: what is nameless, less half of all. */
static void weigh_nameless(void *balance, uint32_t place, uint32_t row, const char *label,
                           double sum)
{
    ((double *)balance)[place] += sum;
}

/* Spread over the range. A roll-up can take as long to read as all that it holds, so one is picked
 * only where there is nothing else. */
static void pick_rows(const Rival *rival, Span range, unsigned most, GPtrArray *picked)
{
    g_autoptr(GPtrArray) busy = g_ptr_array_new();
    StoredRow *smallest = NULL;
    for (StoredRow *row = rival->rows; row < rival->rows + rival->row_count; row++) {
        if (row->total <= 0 || !span_length(span_within(row->cover, range)))
            continue;
        if (row->span == WINDOW_NS)
            g_ptr_array_add(busy, row);
        smallest = smallest && smallest->span <= row->span ? smallest : row;
    }
    if (smallest && !busy->len)
        g_ptr_array_add(picked, smallest);
    for (uint64_t i = 0, count = MIN(busy->len, most); i < count; i++)
        g_ptr_array_add(picked, busy->pdata[i * busy->len / count]);
}

bool sources_judge_names(Store *store, const StoreQuery *query, Detail detail,
                         const GPtrArray *rivals, GError **error)
{
    g_autoptr(GPtrArray) picked = g_ptr_array_new();
    unsigned most = CLAMP(JUDGED_ROWS / MAX(rivals->len, 1), 2, JUDGED_ROWS_OF_SERIES);
    for (unsigned i = 0; i < rivals->len; i++)
        if (!source_of(rivals->pdata[i]))
            pick_rows(rivals->pdata[i], (Span){query->from, query->to}, most, picked);
    if (!picked->len)
        return true;

    g_autofree double *balance = g_new0(double, query->series->len);
    for (unsigned i = 0; i < picked->len; i++) {
        const StoredRow *row = picked->pdata[i];
        balance[row->place] -= row->total / 2;
    }
    /* The verdict is on the container, whichever of its samples are asked for. With no selector,
     * the read's warnings may be of any namespace. */
    g_autoptr(GPtrArray) unheard = g_ptr_array_new_with_free_func(g_free);
    StoreQuery whole = *query;
    whole.selector = NULL;
    whole.warnings = unheard;
    if (!store->engine->totals(store, &whole, &(StoreGrouping){.keep = is_nameless},
                               &(RowSet){detail, picked},
                               (TotalsSink){weigh_nameless, .data = balance}, error))
        return false;
    for (unsigned i = 0; i < rivals->len; i++) {
        Rival *rival = rivals->pdata[i];
        rival->nameless = rival->row_count && balance[rival->rows->place] > 0;
    }
    return true;
}

static void note_passing(void *passes, uint32_t place, uint32_t row, const char *label, double sum)
{
    ((bool *)passes)[place] |= sum != 0;
}

bool sources_judge_samples(Store *store, const StoreQuery *query, Detail detail,
                           const GPtrArray *rivals, GError **error)
{
    g_autoptr(GPtrArray) picked = g_ptr_array_new();
    for (unsigned i = 0; i < rivals->len; i++) {
        Rival *rival = rivals->pdata[i];
        rival->silent = series_is_filtered(rival->series, query->selector);
        for (unsigned r = 0; rival->silent && r < rival->row_count; r++)
            if (span_length(span_within(rival->rows[r].cover, (Span){query->from, query->to})))
                g_ptr_array_add(picked, &rival->rows[r]);
    }
    g_autofree bool *passes = g_new0(bool, query->series->len);
    if (picked->len &&
        !store->engine->totals(store, query, &(StoreGrouping){0}, &(RowSet){detail, picked},
                               (TotalsSink){note_passing, .data = passes}, error))
        return false;
    for (unsigned i = 0; i < rivals->len; i++) {
        Rival *rival = rivals->pdata[i];
        rival->silent &= !rival->row_count || !passes[rival->rows->place];
    }
    return true;
}

static const char *container_of(const Rival *rival)
{
    return labels_get(rival->series->labels, "container");
}

/* A series that names no container may be of any. Where the agent cannot name some container's
 * code, that is the one which needs an SDK. */
static bool are_of_one_container(const Rival *a, const Rival *b, GHashTable *nameless)
{
    const char *left = container_of(a), *right = container_of(b);
    if (g_str_equal(left, right))
        return true;
    return (!*left || !*right) &&
           (!g_hash_table_size(nameless) || g_hash_table_contains(nameless, *left ? left : right));
}

static void warn_of_choice(const StoreQuery *query, const Rival *used, const Rival *dropped)
{
    const char *first = SOURCES[source_of(used)], *second = SOURCES[source_of(dropped)];
    store_warn(query,
               "where a pod has %s from both %s and %s, only %s is shown%s; add source=\"%s\" to "
               "the selector for the other",
               used->series->type.name, first, second, first,
               dropped->nameless ? ", as the agent cannot name its code" : "", second);
}

static int compare_ranks(const void *a, const void *b)
{
    return (int)rank_of(*(Rival *const *)a) - (int)rank_of(*(Rival *const *)b);
}

/* Where the rival answers. */
static GArray *kept_spans(const Rival *rival)
{
    GArray *kept = spans_new();
    for (unsigned i = 0; i < rival->row_count; i++)
        spans_subtract(rival->rows[i].cover, rival->displaced, kept);
    spans_settle(kept);
    return kept;
}

static bool loses_any(const Rival *rival, const GArray *taken, Span range)
{
    for (unsigned i = 0; i < rival->row_count; i++)
        if (spans_length(taken, span_within(rival->rows[i].cover, range)))
            return true;
    return false;
}

void sources_choose(GPtrArray *pod, const StoreQuery *query)
{
    g_ptr_array_sort(pod, compare_ranks);
    Rival **rivals = (Rival **)pod->pdata;
    g_autoptr(GHashTable) nameless = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < pod->len; i++)
        if (rivals[i]->nameless)
            g_hash_table_add(nameless, (char *)container_of(rivals[i]));

    g_autoptr(GPtrArray) kept = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (unsigned i = 0; i < pod->len; i++) {
        const Rival *warned = NULL;
        for (unsigned better = 0; rank_of(rivals[better]) < rank_of(rivals[i]); better++) {
            if (rivals[better]->silent || source_of(rivals[better]) == source_of(rivals[i]) ||
                !are_of_one_container(rivals[better], rivals[i], nameless))
                continue;
            spans_add_all(rivals[i]->displaced, kept->pdata[better]);
            if (!warned && !rivals[i]->silent &&
                loses_any(rivals[i], kept->pdata[better], (Span){query->from, query->to}))
                warn_of_choice(query, warned = rivals[better], rivals[i]);
        }
        spans_settle(rivals[i]->displaced);
        g_ptr_array_add(kept, kept_spans(rivals[i]));
    }
}
