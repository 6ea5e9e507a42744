/* The kernel's reports of fork, exec, exit and new executable mappings, for every process that the
 * agent can see, in the order in which they happened. */
#pragma once

#include "agent/process/address_space.h"

typedef enum {
    PROCESS_FORKED,
    PROCESS_EXECUTED,
    PROCESS_MAPPED,
    PROCESS_EXITED, /* its first thread, that is: others may run on */
    PROCESS_EVENTS_LOST,
} ProcessEventType;

typedef struct {
    ProcessEventType type;
    uint64_t time; /* CLOCK_MONOTONIC, in ns */
    pid_t pid;
    pid_t parent;          /* for PROCESS_FORKED */
    MappingReport mapping; /* for PROCESS_MAPPED */
} ProcessEvent;

typedef struct ProcessEvents ProcessEvents;

ProcessEvents *process_events_new(GError **error);
void process_events_free(ProcessEvents *events);

/* Becomes readable when a buffer is a quarter full. */
int process_events_fd(const ProcessEvents *events);

/* The oldest event that happened by `time`, or NULL. It lasts until the next call. */
const ProcessEvent *process_events_next(ProcessEvents *events, uint64_t time);
