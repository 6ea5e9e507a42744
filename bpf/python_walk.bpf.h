/* What the parts of the CPython unwinder share during one walk. */
#pragma once

#include "bpf/merge.bpf.h"
#include "bpf/python.h"

#define MAX_PYTHON_STATES 8             /* interpreters that one thread is running at once */
#define PYTHON_SCANNED_BYTES (32 << 10) /* of the C stack, from the leaf up */

/* The sampled thread's state in one interpreter. */
struct python_state {
    __u64 thread, interpreter;
    __u64 frame, cframe; /* the next to be walked */
    __u64 place;         /* of that frame on the C stack, or 0 until it is needed */
};

struct python_walk {
    struct python_process process;
    __u64 salt;

    __u32 state_count, current;
    struct python_state states[MAX_PYTHON_STATES];
    __u64 frame, cframe; /* the current state's */
    bool broken;

    /* For whichever loop is under way. */
    __u64 cursor, end;
    __u32 reads_left;
    union {
        struct {
            __u64 thread, interpreter, next_interpreter;
        } search;
        struct {
            __u64 interpreter, state;
            __u64 proof, trace; /* addresses on the C stack */
            __u32 holder;       /* the index of a native frame */
            bool in_python;     /* a run of the main loop lies between that frame and the leaf */
        } collector;
    };

    __u8 object[256 + sizeof(__u64)]; /* a copy of the structure in hand */
    struct python_code_record record;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct python_walk);
} python_walks SEC(".maps");

static __always_inline struct python_walk *python_walk(void)
{
    return sole_value(&python_walks);
}

static __always_inline struct python_state *python_state(struct python_walk *python, __u64 index)
{
    KEEP_IN_REGISTER(index);
    return &python->states[index % MAX_PYTHON_STATES];
}

/* Copies a structure to `object`, up to the field at `last`. */
static __always_inline bool python_read(struct python_walk *python, __u64 address, __u8 last)
{
    return !read_user(python->object, (last & ~7) + sizeof(__u64), address);
}

static __always_inline __u64 python_field(const struct python_walk *python, __u8 offset)
{
    return *(const __u64 *)&python->object[offset & ~7];
}

static __always_inline __u32 python_int_field(const struct python_walk *python, __u8 offset)
{
    return *(const __u32 *)&python->object[offset & ~3];
}

static __always_inline __u64 python_mix(__u64 hash, __u64 value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
    return hash ^ hash >> 32;
}

static __always_inline bool python_is_main_loop(const struct python_walk *python, __u64 word)
{
    return word_is_in(word, python->process.eval_start, python->process.eval_size);
}

/* How far above the leaf the native walk ended, or 0 if it did not see one whole stack. */
static __always_inline __u64 python_stack_size(const struct walk *walk)
{
    __u64 size = walk->sp - walk->registers[REGISTER_SP];
    return !walk->sample.truncation && size <= LARGEST_FRAME ? size : 0;
}

/* Sets `cursor` and `end` for a look at each word of the C stack. */
static __always_inline void python_begin_scan(struct walk *walk, struct python_walk *python)
{
    __u64 size = python_stack_size(walk);
    python->cursor = walk->registers[REGISTER_SP];
    python->end =
        python->cursor + (size && size < PYTHON_SCANNED_BYTES ? size : PYTHON_SCANNED_BYTES);
    walk->unreadable = false;
}

static __always_inline bool python_scan_is_over(const struct walk *walk,
                                                const struct python_walk *python)
{
    return python->cursor >= python->end || walk->unreadable;
}
