#include "collector/query/silence.h"

#define MAX_NAMED_NODES 3
/* How far before an agent went silent its last stored window may start. */
#define LAST_WINDOWS (3 * WINDOW_NS)

static void add_silent_nodes(const GPtrArray *series, const char *type, GHashTable *silent,
                             GHashTable *affected)
{
    for (unsigned i = 0; i < series->len; i++) {
        const Series *each = series->pdata[i];
        void *node;
        if ((!type || g_str_equal(each->type.name, type)) &&
            g_hash_table_lookup_extended(silent, series_agent_node(each), &node, NULL))
            g_hash_table_add(affected, node);
    }
}

/* An agent that was silent for the whole range left no series in it, so look just before. */
static bool add_nodes_silent_before(const Selection *selection, GHashTable *silent,
                                    GHashTable *affected, GError **error)
{
    g_autoptr(GPtrArray) nodes = g_ptr_array_new_null_terminated(0, NULL, TRUE);
    int64_t from = selection->query.from;
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, silent);
    for (void *node, *since; g_hash_table_iter_next(&iter, &node, &since);) {
        if (*(int64_t *)since - LAST_WINDOWS < selection->query.from &&
            !g_hash_table_contains(affected, node)) {
            g_ptr_array_add(nodes, node);
            from = MIN(from, *(int64_t *)since - LAST_WINDOWS);
        }
    }
    if (!nodes->len)
        return true;

    g_autoptr(Selector) selector = selector_copy(selection->selector);
    selector_add(selector, "node", MATCH_EQUAL, (const char *const *)nodes->pdata, NULL);
    StoreQuery query =
        selection_store_query(selection->context, selector, from, selection->query.from);
    g_autoptr(GPtrArray) series = store_series(selection->context->store, &query, error);
    if (series)
        add_silent_nodes(series, selection->search->type, silent, affected);
    return series;
}

static gboolean is_after(void *node, void *since, void *end)
{
    return *(int64_t *)since >= *(int64_t *)end;
}

bool silence_warn(Selection *selection, GError **error)
{
    if (selection->ids)
        return true;
    g_autoptr(GHashTable) silent = ingest_silent_nodes(selection->context->ingest);
    g_hash_table_foreach_remove(silent, is_after, &selection->query.to);
    if (!g_hash_table_size(silent))
        return true;

    g_autoptr(GHashTable) affected = g_hash_table_new(g_str_hash, g_str_equal);
    add_silent_nodes(selection->series, selection->search->type, silent, affected);
    if (!add_nodes_silent_before(selection, silent, affected, error))
        return false;

    g_autoptr(GList) nodes = g_list_sort(g_hash_table_get_keys(affected), (GCompareFunc)strcmp);
    const GList *node = nodes;
    for (unsigned named = 0; node && named < MAX_NAMED_NODES; node = node->next, named++) {
        int64_t since = *(int64_t *)g_hash_table_lookup(silent, node->data);
        g_autofree char *time = time_format(since - since % NS_PER_SECOND);
        selection_warn(selection,
                       "the agent on %s has been silent since %s, so its later samples are missing",
                       (char *)node->data, time);
    }
    if (node)
        selection_warn(selection, "%u more agents are silent; see kubectl kiln status",
                       g_hash_table_size(affected) - MAX_NAMED_NODES);
    return true;
}
