#include "collector/store/label_limit.h"

void label_limit_clear(LabelLimit *limit)
{
    g_clear_pointer(&limit->dropped, g_hash_table_unref);
}

void label_limit_drop(LabelLimit *limit, StringId name)
{
    if (!limit->dropped)
        limit->dropped = g_hash_table_new(NULL, NULL);
    g_hash_table_add(limit->dropped, GUINT_TO_POINTER(name));
}

static void judge(LabelLimit *limit, const StackTable *table)
{
    g_autoptr(GHashTable) pairs = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) values = g_hash_table_new(NULL, NULL);
    const LabelNode *nodes = stack_table_label_sets(table);
    uint32_t size = stack_table_size(table).label_sets, most = 0;
    for (LabelSetId id = MAX(limit->judged, 1); id < size; id++) {
        void *name = GUINT_TO_POINTER(nodes[id].name);
        if (g_str_equal(stack_table_string(table, nodes[id].value), DROPPED_VALUE))
            label_limit_drop(limit, nodes[id].name);
        if (!g_hash_table_add(pairs,
                              GSIZE_TO_POINTER((uint64_t)nodes[id].name << 32 | nodes[id].value)))
            continue;
        uint32_t count = GPOINTER_TO_UINT(g_hash_table_lookup(values, name)) + 1;
        g_hash_table_insert(values, name, GUINT_TO_POINTER(count));
        most = MAX(most, count);
    }
    limit->judged = size;

    /* Labels often run away together, as a trace's id does with its span's. */
    GHashTableIter each;
    g_hash_table_iter_init(&each, values);
    for (void *name, *count; g_hash_table_iter_next(&each, &name, &count);)
        if (GPOINTER_TO_UINT(count) > most / 2)
            label_limit_drop(limit, GPOINTER_TO_UINT(name));
}

LabelSetId label_limit_copy(LabelLimit *limit, uint32_t count, const StackTable *from,
                            LabelSetId set, StackTable *to)
{
    if (count >= MOST_LABEL_SETS)
        return NO_LABELS;
    if (count >= MAX(limit->judge_at, MAX_LABEL_SETS)) {
        judge(limit, to);
        limit->judge_at = count + LABEL_SETS_BETWEEN_DROPS;
    }

    g_autoptr(GArray) labels = g_array_new(FALSE, FALSE, sizeof(LabelNode));
    for (const LabelNode *nodes = stack_table_label_sets(from); set; set = nodes[set].rest)
        g_array_append_val(labels, nodes[set]);
    LabelSetId copy = NO_LABELS;
    for (unsigned i = labels->len; i-- > 0;) {
        LabelNode label = g_array_index(labels, LabelNode, i);
        StringId name = stack_table_add_string(to, stack_table_string(from, label.name));
        bool drops =
            limit->dropped && g_hash_table_contains(limit->dropped, GUINT_TO_POINTER(name));
        const char *value = drops ? DROPPED_VALUE : stack_table_string(from, label.value);
        copy = stack_table_add_label(to, copy, name, stack_table_add_string(to, value));
    }
    return copy;
}

void label_limit_warn(const StoreQuery *query, const char *service, const char *label)
{
    store_warn(query,
               "service \"%s\" had more than %d sets of sample labels in an hour, so some values "
               "of its label \"%s\" are " DROPPED_VALUE "; totals and other labels are whole",
               service, MAX_LABEL_SETS, label);
}
