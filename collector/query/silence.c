#include "collector/query/silence.h"

#define MAX_NAMED_NODES 3
#define MAX_CHECKED_NODES 16
/* How far before an agent went silent its last stored window may start. */
#define LAST_WINDOWS (3 * WINDOW_NS)

/* Adds to `affected` those of the nodes on which an agent sampled something selected, from `from`
 * on. */
static bool add_sampled_nodes(const Selection *selection, const char *const *nodes, int64_t from,
                              GHashTable *affected, GError **error)
{
    g_autoptr(Selector) selector = selector_copy(selection->selector);
    selector_add(selector, "node", MATCH_EQUAL, nodes, NULL);
    StoreQuery query =
        selection_store_query(selection->context, selector, from, selection->context->now);
    g_autoptr(GPtrArray) series = store_series(selection->context->store, &query, error);
    const char *type = selection->search->type;
    for (unsigned i = 0; series && i < series->len; i++) {
        const Series *each = series->pdata[i];
        if (*series_agent_node(each) && (!type || g_str_equal(each->type.name, type)))
            g_hash_table_add(affected, g_strdup(series_agent_node(each)));
    }
    return series;
}

static int64_t silent_since(GHashTable *silent, const char *node)
{
    return *(int64_t *)g_hash_table_lookup(silent, node);
}

/* What had ended before its agent did, as on a drained node, has no samples to miss. One read finds
 * the candidates, and one for each tells them apart, unless so many point to an outage. */
static bool find_affected(const Selection *selection, GHashTable *silent, GHashTable *affected,
                          GError **error)
{
    g_autofree const char **nodes = (const char **)g_hash_table_get_keys_as_array(silent, NULL);
    int64_t earliest = INT64_MAX;
    for (const char **node = nodes; *node; node++)
        earliest = MIN(earliest, silent_since(silent, *node));
    if (!add_sampled_nodes(selection, nodes, earliest - LAST_WINDOWS, affected, error))
        return false;
    if (g_hash_table_size(affected) > MAX_CHECKED_NODES)
        return true;

    for (const char **node = nodes; *node; node++) {
        int64_t since = silent_since(silent, *node);
        if (since > earliest && g_hash_table_remove(affected, *node) &&
            !add_sampled_nodes(selection, (const char *[]){*node, NULL}, since - LAST_WINDOWS,
                               affected, error))
            return false;
    }
    return true;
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

    g_autoptr(GHashTable) affected = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (!find_affected(selection, silent, affected, error))
        return false;

    g_autoptr(GList) nodes = g_list_sort(g_hash_table_get_keys(affected), (GCompareFunc)strcmp);
    const GList *node = nodes;
    for (unsigned named = 0; node && named < MAX_NAMED_NODES; node = node->next, named++) {
        int64_t since = silent_since(silent, node->data);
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
