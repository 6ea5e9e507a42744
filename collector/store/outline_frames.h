/* The frames of an outline: those of its tables, without what a view by function has no use for.
 * What that is depends on all of them, so they are first only numbered. */
#pragma once

#include "lib/profile/stack_table.h"

typedef struct OutlineFrames OutlineFrames;

/* They go to `table`, which is borrowed. For `joins_builds`, see outline_new. */
OutlineFrames *outline_frames_new(StackTable *table, bool joins_builds);
void outline_frames_free(OutlineFrames *frames);

/* `numbers` has one for each frame of `from`. Each that is not 0 becomes that frame's. */
void outline_frames_add(OutlineFrames *frames, StackTable *from, uint32_t *numbers);

/* The table's frame for each number, to g_free. Numbers then start again. */
FrameId *outline_frames_take(OutlineFrames *frames);
