/* Tells the kernel which table serves each address of each followed process. */
#pragma once

#include "agent/sampler/binaries.h"

typedef struct CodeMap CodeMap;

/* `programs` and `binaries` must outlive the result. */
CodeMap *code_map_new(Programs *programs, Binaries *binaries, GError **error);
void code_map_free(CodeMap *map);

/* Opens the space's files and publishes them. A NULL space withdraws the process. Returns whether
 * the files are news, as they are not after a fork. */
bool code_map_set(CodeMap *map, pid_t pid, uint32_t target, AddressSpace *space);

/* Gives a published process its runtime, until the next code_map_set. */
void code_map_link(CodeMap *map, pid_t pid, struct runtime_link link);

/* Call when the binary's table is no longer pending. */
void code_map_table_settled(CodeMap *map, const Binary *binary);

unsigned code_map_process_count(const CodeMap *map);

/* How often a process found no room: see MAX_PROCESSES and MAPPING_POOL_SIZE. */
uint64_t code_map_overflows(const CodeMap *map);
