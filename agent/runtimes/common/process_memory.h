/* Reads a process's memory, within a budget: its contents decide how much work naming takes. A page
 * that is not resident may be on a hung mount, so it is read in an errand. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A read counts once, and once more for each page. */
#define PEEKS_AT_ONCE 1000000
#define PEEKS_PER_SECOND 20000
#define PEEKS_FOR_A_FAULT 20

#define KNOWN_RESIDENT_PAGES 256

typedef struct {
    pid_t pid;
    uint32_t target;
    int pagemap_fd;
    uint64_t resident[KNOWN_RESIDENT_PAGES]; /* the numbers of pages that were so in this second */
    double reads_left;
    int64_t refilled;
    bool failed;  /* a read has failed since the caller cleared this */
    bool blocked; /* one was given up since the last refill, and may succeed later */
} ProcessMemory;

ProcessMemory process_memory_open(pid_t pid, uint32_t target);
void process_memory_close(ProcessMemory *memory);

/* Adds to the budget for the time that has passed, and returns whether any is left. */
bool process_memory_refill(ProcessMemory *memory);

bool peek_bytes(ProcessMemory *memory, uint64_t address, void *to, size_t size);

/* An unsigned number of 1 to 8 bytes, or 0. */
uint64_t peek_number(ProcessMemory *memory, uint64_t address, size_t size);
uint64_t peek_pointer(ProcessMemory *memory, uint64_t address);

/* A new copy of a C string, cut at 127 bytes; empty on failure. */
char *peek_string(ProcessMemory *memory, uint64_t address);
