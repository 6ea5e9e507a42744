#include "agent/sampler/task_labels.h"

#include <string.h>
#include <xxhash.h>

struct TaskLabels {
    StackTable *table;
    GHashTable *targets; /* for each, the LabelSetId of each task_names */
};

static guint names_hash(const void *names)
{
    return (guint)XXH3_64bits(names, sizeof(struct task_names));
}

static gboolean names_equal(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct task_names)) == 0;
}

TaskLabels *task_labels_new(StackTable *table)
{
    TaskLabels *labels = g_new(TaskLabels, 1);
    labels->table = stack_table_ref(table);
    labels->targets = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
    return labels;
}

void task_labels_free(TaskLabels *labels)
{
    g_hash_table_unref(labels->targets);
    stack_table_unref(labels->table);
    g_free(labels);
}

static LabelSetId add_label(StackTable *table, LabelSetId rest, const char *name, const char *value)
{
    return stack_table_add_label(table, rest, stack_table_add_string(table, name),
                                 stack_table_add_string(table, value));
}

/* 0 if the pair is new and `known` already has `quota` of them. */
static LabelSetId find_or_add(StackTable *table, GHashTable *known, const char *process,
                              const char *thread, unsigned quota)
{
    /* The kernel may leave an older name's bytes after the end of this one. */
    struct task_names names = {0};
    memcpy(names.process, process, strnlen(process, TASK_NAME_BYTES - 1));
    memcpy(names.thread, thread, strnlen(thread, TASK_NAME_BYTES - 1));
    LabelSetId set = GPOINTER_TO_UINT(g_hash_table_lookup(known, &names));
    if (set || g_hash_table_size(known) >= quota)
        return set;
    set = add_label(table, NO_LABELS, "process", names.process);
    set = add_label(table, set, "thread", names.thread);
    g_hash_table_insert(known, g_memdup2(&names, sizeof names), GUINT_TO_POINTER(set));
    return set;
}

LabelSetId task_labels_get(TaskLabels *labels, uint32_t target, const struct task_names *names)
{
    GHashTable *known = g_hash_table_lookup(labels->targets, GUINT_TO_POINTER(target));
    if (!known) {
        known = g_hash_table_new_full(names_hash, names_equal, g_free, NULL);
        g_hash_table_insert(labels->targets, GUINT_TO_POINTER(target), known);
    }
    StackTable *table = labels->table;
    LabelSetId set = find_or_add(table, known, names->process, names->thread, MAX_THREAD_LABELS);
    if (!set)
        set = find_or_add(table, known, names->process, OTHER_TASKS,
                          MAX_THREAD_LABELS + MAX_PROCESS_LABELS);
    return set ? set : find_or_add(table, known, OTHER_TASKS, OTHER_TASKS, G_MAXUINT);
}

void task_labels_forget_target(TaskLabels *labels, uint32_t target)
{
    g_hash_table_remove(labels->targets, GUINT_TO_POINTER(target));
}
