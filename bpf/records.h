/* What the BPF programs tell the agent, through one ring buffer, and what it tells them about
 * targets. Times are CLOCK_MONOTONIC, and PIDs are those of the agent's namespace. */
#pragma once

#include "bpf/runtime_list.h"
#include "bpf/types.h"

#define MAX_TARGETS 4096
#define MAX_KERNEL_FRAMES 127
#define MAX_USER_FRAMES 1024
#define MAX_FRAME_WORDS (MAX_KERNEL_FRAMES + MAX_USER_FRAMES)
#define TASK_NAME_BYTES 16
#define CGROUP_NAME_BYTES 96
#define KERNEL_THREAD_GROUP "." /* a name that no cgroup can have */

enum record_type {
    RECORD_SAMPLE,
    RECORD_PROCESS, /* a target forked a process or ran a new program; only a header */
    RECORD_WAIT,    /* a sample_record: where the thread `subject` is waiting */
    RECORD_WAIT_TIME,
    RECORD_RUNTIME, /* for the runtime that `subject` names, which defines the rest */
};

struct record_header {
    __u64 time;
    __u32 type;
    __u32 target;
    __u32 pid; /* 0 for a process that the agent cannot see */
    __u32 subject;
};

#define RUNTIME_ENUMERATOR(name) RUNTIME_##name,
enum runtime_kind {
    RUNTIME_NONE,
    RUNTIME_LIST(RUNTIME_ENUMERATOR) RUNTIME_MIXED, /* several of those */
    RUNTIME_KIND_COUNT,
};

/* Which walker a process has. */
struct runtime_link {
    __u32 kind;
    __u32 key; /* in its runtimes' own maps */
};

/* Why a stack stops short of its thread's entry point. */
enum truncation {
    STACK_COMPLETE,
    TRUNCATED_NEW_PROCESS,
    TRUNCATED_TABLE_PENDING,
    TRUNCATED_NO_UNWIND_INFO,
    TRUNCATED_UNKNOWN_CODE,
    TRUNCATED_UNSUPPORTED_RULE,
    TRUNCATED_UNREADABLE_STACK,
    TRUNCATED_TOO_DEEP,
    TRUNCATED_NO_FRAME_POINTER,
    TRUNCATED_32_BIT,
    TRUNCATED_HIDDEN_PROCESS,
    TRUNCATED_PYTHON_FRAME,
    TRUNCATED_ALREADY_WAITING,
    TRUNCATED_TOO_MANY_WAITING,
    TRUNCATED_PHP_FRAME,
    TRUNCATION_COUNT,
};

/* A frame is a word whose top byte is its kind. The first and last kinds are what the kernel's own
 * stack walker writes. */
enum word_kind {
    WORD_RETURN_ADDRESS = 0x00,
    WORD_INSTRUCTION = 0x01,   /* where a thread was interrupted */
    WORD_FIRST_RUNTIME = 0x10, /* a runtime names those from here to the kernel's */
    WORD_DETAIL = 0xfe,        /* no frame, but more about the word before it */
    WORD_KERNEL = 0xff,
};

/* Each runtime has 16 kinds of word. */
#define FIRST_WORD_OF(runtime) (WORD_FIRST_RUNTIME * (runtime))
#define WORD_OWNER(word) (WORD_KIND(word) / WORD_FIRST_RUNTIME)
_Static_assert(FIRST_WORD_OF(RUNTIME_MIXED) <= WORD_DETAIL, "too many runtimes");

#define WORD_KIND_SHIFT 56
#define FRAME_WORD(kind, value) ((__u64)(kind) << WORD_KIND_SHIFT | (value))
#define WORD_KIND(word) ((word) >> WORD_KIND_SHIFT)
#define WORD_VALUE(word) ((word) & ((1ULL << WORD_KIND_SHIFT) - 1))

struct task_names {
    char process[TASK_NAME_BYTES];
    char thread[TASK_NAME_BYTES];
};

/* Followed by `word_count` frame words, leaf first. */
struct sample_record {
    struct record_header header;
    __u64 weight; /* in ns; in a RECORD_WAIT, the number of the wait among its thread's */
    __u32 word_count;
    __u32 truncation;
    struct task_names names;
    char container[CGROUP_NAME_BYTES];
};

/* Under lockdown, BPF cannot read a cgroup's name. `container` then starts with this, which no name
 * does, and has the cgroup's id in its second eight bytes. */
#define CONTAINER_BY_ID '/'

/* Time off the CPU, for the RECORD_WAIT of the thread `subject` that has `wait` as its weight. A
 * scan and the wait's end can report at the same moment, so each gives the total, and the agent
 * counts what is new. */
struct wait_time_record {
    struct record_header header;
    __u64 wait;
    __u64 before, total; /* in ns; `before` is the last total that the sender knows was sent */
    __u64 ended;
};

/* In place of a target's id. */
#define EXCLUDED_CGROUP 0

/* Ids are per hierarchy. */
struct cgroup_key {
    __u64 id;
    __u64 is_v1;
};

struct target_settings {
    __u32 timer; /* only this timer's samples are kept */
    __u32 frequency;
    __u64 waits_since; /* 0 unless time off the CPU is wanted */
};

/* A timer's cookie is its id and its period in ns. */
#define BASE_TIMER 0
#define TIMER_COOKIE(id, period) ((__u64)(id) << 32 | (period))
#define TIMER_ID(cookie) ((__u32)((cookie) >> 32))
#define TIMER_PERIOD(cookie) ((__u32)(cookie))

enum target_kind {
    TARGET_PROCESS_TREE,
    TARGET_CGROUP_V2,
    TARGET_CGROUP_V1,
    TARGET_KIND_COUNT,
};
