/* The address spaces of the node's processes, kept current from events.
 *
 * It remembers the mappings of every process that starts, since it may turn out to be in a target
 * only once it has gone. A process is *followed* from when BPF first reports it in a target. /proc
 * is read only for one that is older than the table, and after events were lost. */
#pragma once

#include "agent/process/process_events.h"

#define MAX_KNOWN_PROCESSES 32768

/* Executable mappings in one process. Past these, it is read from /proc when it is next sampled. */
#define MAX_FOLLOWED_MAPPINGS 4096
#define MAX_UNFOLLOWED_MAPPINGS 64

typedef struct ProcessTable ProcessTable;

/* Says that a followed process has other files mapped; `space` is NULL when it is no longer
 * followed. */
typedef void (*SpaceChanged)(pid_t pid, uint32_t target, AddressSpace *space, void *data);

ProcessTable *process_table_new(void);
void process_table_free(ProcessTable *table);

void process_table_apply(ProcessTable *table, const ProcessEvent *event);

/* Follows the process, and lends its space, which is empty if nothing is known. With `announce`,
 * the next process_table_report includes it even if it has not changed. */
AddressSpace *process_table_follow(ProcessTable *table, pid_t pid, uint32_t target, bool announce);

void process_table_forget_target(ProcessTable *table, uint32_t target);

/* Reports each change since the last call, and returns whether there was any. */
bool process_table_report(ProcessTable *table, SpaceChanged changed, void *data);

/* Drops processes that were found gone at the previous call. Call it about once a second. */
void process_table_sweep(ProcessTable *table);
