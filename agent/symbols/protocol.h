/* What the agent and a parser child say over their socket, which is the child's standard input.
 * Both are one program, so structs go as they are. The child starts with an empty reply, once it is
 * in its sandbox, and then gives one reply to each request. The agent trusts nothing in a reply. */
#pragma once

#include <stdint.h>

#include "agent/elf/summary.h"

#define PARSER_CHILD_ARGUMENT "--elf-parser-child"

#define MAX_BATCH 512
#define MAX_REPLY_BYTES ((size_t)40 << 20)

typedef enum {
    FILE_BINARY,
    FILE_DEBUG,
    FILE_SHARED_DEBUG, /* what .gnu_debugaltlink names */
    FILE_ROLE_COUNT,
} FileRole;

/* A descriptor for each role, or -1. */
typedef struct {
    int fds[FILE_ROLE_COUNT];
} FileSet;

#define FILE_SET_OF(binary_fd) ((FileSet){{(binary_fd), -1, -1}})

typedef enum {
    PARSE_INSPECT,  /* gives an ElfSummary */
    PARSE_CHECKSUM, /* gives the file's 32-bit CRC */
    PARSE_UNWIND,   /* gives a 64-bit count of rules, the rules, and then the rows */
    PARSE_RESOLVE,  /* gives frames (frame_codec.h) for as many offsets as fit one turn; it needs
                     * no files for a key that the child has kept */
    PARSE_FORGET,   /* drops what PARSE_RESOLVE has kept under the key */
} ParseOperation;

/* The descriptors go with it, in the order of their roles. */
typedef struct {
    uint32_t operation;
    uint32_t roles; /* a bit for each FileRole that is present */
    uint64_t key;   /* stands for the set of files */
    uint32_t use_dwarf;
    uint32_t offset_count;
    uint64_t offsets[MAX_BATCH];
} ParseRequest;

/* Followed by `size` bytes. */
typedef struct {
    uint32_t problem; /* a SymbolProblem; the bytes may be of use even so */
    uint32_t size;
    int64_t cpu_ns;
} ParseReplyHeader;
