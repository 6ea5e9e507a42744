/* The sample labels `process` and `thread`. Programs that number their threads would make these
 * grow without end, so each target gets a quota for as long as one stack table lasts. */
#pragma once

#include "bpf/records.h"
#include "lib/profile/stack_table.h"

/* Past the first, a new pair keeps only its process's name; past the second, not even that. */
#define MAX_THREAD_LABELS 256
#define MAX_PROCESS_LABELS 64
#define OTHER_TASKS "[other]"

typedef struct TaskLabels TaskLabels;

/* Holds a reference to `table`. */
TaskLabels *task_labels_new(StackTable *table);
void task_labels_free(TaskLabels *labels);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TaskLabels, task_labels_free)

LabelSetId task_labels_get(TaskLabels *labels, uint32_t target, const struct task_names *names);

void task_labels_forget_target(TaskLabels *labels, uint32_t target);
