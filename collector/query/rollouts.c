#include "collector/query/rollouts.h"

/* The labels of a series whose workload has another revision among them, or NULL. */
static const Labels *find_rollout(const GPtrArray *series)
{
    g_autoptr(GHashTable) revisions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (unsigned i = 0; i < series->len; i++) {
        const Labels *labels = ((const Series *)series->pdata[i])->labels;
        const char *revision = labels_get(labels, "revision");
        if (!*revision)
            continue;
        g_autofree char *workload =
            g_strjoin("/", labels_get(labels, "namespace"), labels_get(labels, "workload"), NULL);
        const char *other = g_hash_table_lookup(revisions, workload);
        if (other && !g_str_equal(other, revision))
            return labels;
        g_hash_table_insert(revisions, g_steal_pointer(&workload), (char *)revision);
    }
    return NULL;
}

void rollouts_warn(Selection *selection)
{
    const Labels *labels =
        selection->type.kind == TYPE_SNAPSHOT ? find_rollout(selection->series) : NULL;
    if (labels)
        selection_warn(selection,
                       "the range spans a rollout of \"%s\", and %s adds up its old and new pods "
                       "as if they ran together; select one revision, or shorten the range",
                       labels_get(labels, "workload"), selection->type.name);
}
