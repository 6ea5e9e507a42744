/* Finds the language runtimes of each followed process, and keeps their state. runtime.h is the
 * other side: what a runtime implements. */
#pragma once

#include "agent/runtimes/runtime_set.h"
#include "lib/base/json.h"

typedef struct Runtimes Runtimes;

/* For a process with several runtimes. The first such process has it loaded. */
extern const Walker MIXED_WALKER;

/* Says that the kernel needs the process's new link. */
typedef void (*LinkChanged)(pid_t pid, struct runtime_link link, void *data);

/* `programs` must outlive the result, and the result every RuntimeProcess. */
Runtimes *runtimes_new(Programs *programs, LinkChanged changed, void *data);
void runtimes_free(Runtimes *runtimes);

/* See sampler_load_runtimes. */
json_t *runtimes_load_walkers(Runtimes *runtimes);

/* Call when the process's files have changed and are open; with a NULL space when it has gone. */
void runtimes_update(Runtimes *runtimes, pid_t pid, uint32_t target, AddressSpace *space);

void runtimes_binary_inspected(Runtimes *runtimes, const Binary *binary);

/* Call about once a second. */
void runtimes_retry(Runtimes *runtimes);

void runtimes_take_record(Runtimes *runtimes, const struct record_header *record, size_t size);

/* Shows a new sample to its process's runtimes, and lends them, or returns NULL. */
RuntimeSet *runtimes_take_sample(Runtimes *runtimes, const struct sample_record *sample,
                                 AddressSpace *space);

/* A new array of the distinct problems of a target's processes, or of all with target 0. */
json_t *runtimes_problems(const Runtimes *runtimes, uint32_t target);

/* A new object: the number of processes by runtime. */
json_t *runtimes_census(const Runtimes *runtimes);

/* See Runtime.push_frames. `set` may be NULL, and `detail` 0. */
bool runtimes_push_frames(Runtimes *runtimes, const RuntimeSet *set, uint64_t word, uint64_t detail,
                          StackTable *table, StackId *stack);

/* Whether a word that has a detail can be named yet. If not, ask again after a later dispatch of
 * the symbolizer. */
bool runtimes_is_resolved(const RuntimeSet *set, uint64_t word, uint64_t detail);
