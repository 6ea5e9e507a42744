/* A sample label that came as a number, with its unit. Its value is decimal text like any other,
 * and the node before it in the set has no name, so that selectors and lists pass over it. */
#pragma once

#include "lib/profile/stack_table.h"

#define NUMBER_MARK "#"

/* The set to add the label to. `unit` may be "". */
static inline LabelSetId number_label_mark(StackTable *table, LabelSetId rest, const char *unit)
{
    g_autofree char *mark = g_strconcat(NUMBER_MARK, unit, NULL);
    return stack_table_add_label(table, rest, 0, stack_table_add_string(table, mark));
}

/* The unit of the label at the head of `set`, or NULL if that is text. */
static inline const char *number_label_unit(const StackTable *table, LabelSetId set)
{
    const LabelNode *nodes = stack_table_label_sets(table);
    LabelNode before = nodes[nodes[set].rest];
    const char *mark = stack_table_string(table, before.value);
    return !before.name && g_str_has_prefix(mark, NUMBER_MARK) ? mark + strlen(NUMBER_MARK) : NULL;
}
