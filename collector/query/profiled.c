#include "collector/query/profiled.h"

#include "collector/query/steps.h"

#define MAX_STEPS_READ 1000000

struct Profiled {
    const Selection *selection;
    int64_t from, step;
    GPtrArray *lines;      /* of StoreLine, in steps; NULL if none was needed */
    GHashTable *by_series; /* to the one of those that has the series' own label */
    GHashTable *by_name;   /* for a query in parts, whose lines keep no series */
};

static char *name_of(const StoreLine *line)
{
    return g_strjoin(SERIES_SEPARATOR, line->value, line->namespace, NULL);
}

static const Series *any_series(const StoreLine *line)
{
    GHashTableIter all;
    void *series = NULL;
    g_hash_table_iter_init(&all, line->series);
    g_hash_table_iter_next(&all, &series, NULL);
    return series;
}

static bool needs_steps(const Usage *usage, const char *label)
{
    if (usage->selection->type.kind != TYPE_SUM || g_str_equal(label, "pod"))
        return false;
    for (unsigned i = 0; i < usage->lines->len; i++)
        if (g_hash_table_size(((StoreLine *)usage->lines->pdata[i])->series) > 1)
            return true;
    return usage->selection->query.parts && usage->lines->len;
}

/* A sample's label, such as a thread, is no series' own. Its line takes that of its series. */
static void index_lines(Profiled *profiled, const char *label)
{
    for (unsigned i = 0; i < profiled->lines->len; i++) {
        StoreLine *line = profiled->lines->pdata[i];
        if (profiled->selection->query.parts)
            g_hash_table_insert(profiled->by_name, name_of(line), line);
        GHashTableIter all;
        g_hash_table_iter_init(&all, line->series);
        for (Series *series; g_hash_table_iter_next(&all, (void **)&series, NULL);)
            if (g_str_equal(labels_get(series->labels, label), line->value))
                g_hash_table_insert(profiled->by_series, series, line);
    }
}

Profiled *profiled_read(const Usage *usage, const char *label, GError **error)
{
    g_autoptr(Profiled) profiled = g_new(Profiled, 1);
    *profiled = (Profiled){usage->selection, .by_series = g_hash_table_new(NULL, NULL),
                           g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    if (!needs_steps(usage, label))
        return g_steal_pointer(&profiled);

    StoreQuery query = usage->selection->query;
    unsigned points = CLAMP(MAX_STEPS_READ / usage->lines->len, 2, DEFAULT_POINTS);
    profiled->step = round_step(query.from, query.to, points);
    profiled->from = query.from -= query.from % profiled->step;
    g_autoptr(GPtrArray) repeated = query.warnings = g_ptr_array_new_with_free_func(g_free);
    StoreGrouping grouping = usage_grouping(&(UsageOptions){profiled->step, label});
    profiled->lines = store_totals(usage->selection->context->store, &query, &grouping, error);
    if (!profiled->lines)
        return NULL;
    index_lines(profiled, label);
    return g_steal_pointer(&profiled);
}

void profiled_free(Profiled *profiled)
{
    g_clear_pointer(&profiled->lines, g_ptr_array_unref);
    g_hash_table_unref(profiled->by_series);
    g_hash_table_unref(profiled->by_name);
    g_free(profiled);
}

int64_t profiled_gaps(const Profiled *profiled, const StoreLine *line)
{
    g_autofree char *name = name_of(line);
    const StoreLine *steps = g_hash_table_lookup(profiled->by_name, name)
                                 ?: g_hash_table_lookup(profiled->by_series, any_series(line));
    const StoreQuery *query = &profiled->selection->query;
    int64_t elapsed = usage_elapsed(profiled->selection, query->from, query->to, line), gaps = 0;
    for (unsigned i = 0; steps && i < steps->steps; i++) {
        int64_t start = profiled->from + i * profiled->step;
        int64_t end = MIN(start + profiled->step, query->from + elapsed);
        gaps += steps->present[i] ? 0 : MAX(end - MAX(start, query->from), 0);
    }
    return gaps < elapsed ? gaps : 0;
}
