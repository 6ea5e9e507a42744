/* How the agent lays out processes' mappings and binaries' unwind tables for the kernel. */
#pragma once

#include "bpf/records.h"
#include "bpf/unwind_rule.h"

#define MAX_PROCESSES 8192
#define MAX_TABLES 8192
#define MAPPING_POOL_SIZE 65536
#define MAPPING_SEARCH_STEPS 12
#define MAX_PROCESS_MAPPINGS (1 << MAPPING_SEARCH_STEPS)

/* A run of the mapping pool, sorted by address. A forked child shares its parent's. */
struct process_code {
    __u64 serial; /* new for each run, which is what empties the rule cache of the old one */
    __u32 first_mapping;
    __u32 mapping_count;
    struct runtime_link runtime;
    __u64 strays; /* samples that met code outside these mappings; the kernel counts them */
};

#define TABLE_NONE 0
#define TABLE_PENDING 0xffffffffU

/* Executable pages of one file. */
struct code_mapping {
    __u64 start;
    __u64 size;
    __u32 elf_address; /* of `start` */
    __u32 table;
};

/* A table is an array of 32-bit words, which the kernel holds in lines:
 *
 *     the header, in a line of its own
 *     for each page of code, and one past the last: the word at which its rows start
 *     the rows: the offset in the page, above the rule's index
 *     the rules, four words each and aligned to that
 *
 * A row holds until the next, in whichever page that is. */
#define TABLE_LINE_WORDS 16
#define TABLE_PAGE_BITS 12
#define TABLE_RULE_BITS 20
#define TABLE_RULE_WORDS 4

struct table_line {
    __u32 words[TABLE_LINE_WORDS];
};

struct table_header {
    __u32 first_page;
    __u32 page_count;
    __u32 rows_start;
    __u32 rules_start;
};
