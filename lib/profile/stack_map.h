/* Translates ids of one stack table into another, adding what the other lacks. Each entry is
 * translated once, on first use, and the source may grow in between. */
#pragma once

#include "lib/profile/stack_table.h"

typedef struct StackMap StackMap;

/* Holds a reference to both tables, which must differ. */
StackMap *stack_map_new(StackTable *from, StackTable *to);

/* The same, for a small part of a large table: slower, but its memory follows what it translates.
 */
StackMap *stack_map_new_sparse(StackTable *from, StackTable *to);

/* The same, and faster if `to` is empty, as it then looks nothing up there. `from` must hold no
 * entry twice, and nothing else may add to `to` while the map is in use. */
StackMap *stack_map_new_copy(StackTable *from, StackTable *to);

void stack_map_free(StackMap *map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StackMap, stack_map_free)

StringId stack_map_string(StackMap *map, StringId id);
FrameId stack_map_frame(StackMap *map, FrameId id);
StackId stack_map_stack(StackMap *map, StackId id);
LabelSetId stack_map_labels(StackMap *map, LabelSetId id);

size_t stack_map_bytes(const StackMap *map);
