/* The binaries that targets run, each with its unwind table in the kernel. A table is built once,
 * and is kept for a while after its last process, so that the next has full stacks at once. */
#pragma once

#include "agent/kernel/programs.h"
#include "agent/process/address_space.h"
#include "agent/sampler/table_pack.h"

/* A binary counts against the quota of the first target to map it. */
#define MAX_BINARIES MAX_TABLES /* each holds a descriptor; past it, new files are not opened */
#define MAX_TABLE_BYTES ((size_t)256 << 20) /* for all tables; past it, frame pointers serve */

/* Binaries that no process maps are dropped, oldest first, past any of these. */
#define MAX_IDLE_BINARIES 128
#define MAX_IDLE_TABLE_BYTES ((size_t)16 << 20)
#define MAX_IDLE_SECONDS 900

typedef struct Binaries Binaries;

typedef struct {
    unsigned count;
    unsigned tables_pending;
    size_t table_bytes;
    uint64_t unopened;       /* mappings whose file could not be opened */
    uint64_t tables_refused; /* at the bound, or by the kernel */
} BinaryStats;

/* `programs` and `symbolizer` must outlive the result. */
Binaries *binaries_new(Programs *programs, Symbolizer *symbolizer, bool use_tables);
void binaries_free(Binaries *binaries);

/* Gives each file in the space its Binary, where that can be had, and asks for new tables. */
void binaries_open(Binaries *binaries, pid_t pid, uint32_t target, AddressSpace *space);

/* The file's Binary. For a process that went before its files were opened, that is the one last
 * seen with the same inode, or NULL. */
Binary *binaries_recall(Binaries *binaries, MappedFile *file);

/* A binary is idle when each hold has been released. False if the target has no room for it. */
bool binaries_hold(Binaries *binaries, Binary *binary, uint32_t target);
void binaries_release(Binaries *binaries, Binary *binary);

/* For a held binary: its key in the kernel's map, TABLE_PENDING or TABLE_NONE. */
uint32_t binaries_table(const Binaries *binaries, const Binary *binary);

void binaries_set_table(Binaries *binaries, const Binary *binary, const UnwindRows *rows);

/* Applies the bounds on idle binaries. */
void binaries_trim(Binaries *binaries);

BinaryStats binaries_stats(const Binaries *binaries);
