/* Turns one JFR chunk's stack traces, threads and classes into stacks and sample labels. */
#pragma once

#include "lib/formats/file_builder.h"
#include "lib/formats/jfr_chunk.h"

typedef struct JfrStacks JfrStacks;

/* Borrows all three; the builder fills `table`. */
JfrStacks *jfr_stacks_new(JfrChunk *chunk, FileBuilder *builder, StackTable *table);
void jfr_stacks_free(JfrStacks *stacks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JfrStacks, jfr_stacks_free)

StackId jfr_stacks_stack(JfrStacks *stacks, JfrValue trace);

/* The labels `thread` and `class`, for those of the two that are present. */
LabelSetId jfr_stacks_labels(JfrStacks *stacks, JfrValue thread, JfrValue class);
