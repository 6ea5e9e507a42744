/* The state of one walk up a stack, which all unwinders share: the registers of the current frame,
 * a window on the stack's memory, and the sample that the frames go into.
 *
 * It lives in a map, since it passes from one program to the next, and since a global function
 * takes no pointer before Linux 5.12. Nothing that works on it needs the kernel's structures. */
#pragma once

#include "bpf/copied_memory.bpf.h"
#include "bpf/native_table.h"

#ifdef __TARGET_ARCH_arm64
#include "bpf/arch_arm64.bpf.h"
#else
#include "bpf/arch_x86_64.bpf.h"
#endif

#define STACK_WINDOW_BYTES 4096
#define WORD_BLOCK 8 /* `words` has room for whole blocks */
#define WORD_ROOM ((MAX_FRAME_WORDS + WORD_BLOCK - 1) / WORD_BLOCK * WORD_BLOCK)
#define LARGEST_FRAME (8 << 20) /* that is believed, where the stack pointer is in doubt */

/* Between samples the processor forgets where pages are, so a few rules that share a page are much
 * cheaper to reach than the same rules spread over the large cache. */
#define RECENT_RULE_BITS 7

struct recent_rule {
    __u64 key;
    struct unwind_rule rule;
};

/* All that a sample needs to know of its process. See recent.bpf.h. */
#define RECENT_PROCESSES 8

struct recent_process {
    __u64 key;
    __u64 cgroups; /* the thread's struct css_set */
    __u32 target;  /* 0 for none */
    __u32 timer;
    __u64 container; /* as in struct membership */
    __u32 pid;
    bool excluded;
    struct process_code code; /* zeros if the agent has yet to meet it */
};

struct walk {
    struct recent_process recent_processes[RECENT_PROCESSES];

    __u64 pc, sp, fp, lr;
    __u64 thread_pointer;
    bool interrupted; /* `pc` is an instruction, not a return address, and `lr` is live */
    bool is_leaf;     /* `registers` are this frame's */
    bool chained;     /* the last step followed the frame pointer */
    bool unreadable;  /* a read of the stack has failed */
    bool strayed;     /* a frame is in no file that the agent has told of */
    bool urgent;      /* the agent should see the sample at once */
    __u32 doubt;      /* the truncation to report if the walk does not reach an entry point */
    struct process_code code;
    struct unwind_rule rule;
    __u64 window_start, window_size;
    __u64 registers[REGISTER_COUNT]; /* the leaf's */
    __u32 kernel_words;
    bool has_user_stack;
    __u64 idle_from; /* at a switch: when the walk began, if the CPU goes idle after it; else 0 */

    struct recent_rule recent_rules[1 << RECENT_RULE_BITS];

    struct sample_record sample;
    __u64 words[WORD_ROOM];

    __u8 window[STACK_WINDOW_BYTES];
    __u32 word_sps[WORD_ROOM]; /* the low half of each user frame's SP */
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct walk);
} walks SEC(".maps");

static __always_inline struct walk *this_walk(void)
{
    return sole_value(&walks);
}

/* Defines a global function for REPEAT_STEPS, which calls `step(walk, find_state())` STEP_BATCH
 * times or until that returns false. Most steps cost less than finding the two maps. */
#define STEP_BATCH 8
#define WALK_STEPS(name, step, find_state)                                                         \
    __noinline int name(void)                                                                      \
    {                                                                                              \
        struct walk *walk = this_walk();                                                           \
        void *state = find_state();                                                                \
        if (!walk || !state)                                                                       \
            return false;                                                                          \
        _Pragma("nounroll") for (int i = 0; i < STEP_BATCH;                                        \
                                 i++) if (!step(walk, state)) return false;                        \
        return true;                                                                               \
    }
#define REPEAT_STEPS(limit, name) REPEAT(((limit) + STEP_BATCH - 1) / STEP_BATCH, name())

/* 0 if it cannot be read. */
static __always_inline __u64 user_word(__u64 address)
{
    __u64 word = 0;
    read_user(&word, sizeof word, address);
    return word;
}

static __always_inline void push_word(struct walk *walk, __u64 word)
{
    __u64 count = walk->sample.word_count;
    KEEP_IN_REGISTER(count);
    if (count < MAX_FRAME_WORDS) {
        walk->words[count] = word;
        walk->word_sps[count] = walk->sp;
        walk->sample.word_count = count + 1;
    }
}

/* Reading costs by the call more than by the byte, and a walk goes upwards, so this takes all the
 * rest of the page. */
static __noinline __u64 move_window(struct walk *walk, __u64 address)
{
    __u64 size = STACK_WINDOW_BYTES - (address & (STACK_WINDOW_BYTES - 1));
    if (address % sizeof(__u64) || read_user(walk->window, size, address)) {
        walk->window_size = 0;
        walk->unreadable = true;
        return 0;
    }
    walk->window_start = address;
    walk->window_size = size;
    return *(__u64 *)walk->window;
}

/* The aligned word at `address`; on failure, 0 with `unreadable` set. */
static __always_inline __u64 stack_word(struct walk *walk, __u64 address)
{
    __u64 offset = address - walk->window_start;
    if (offset >= walk->window_size)
        return move_window(walk, address);
    return *(__u64 *)&walk->window[offset & (STACK_WINDOW_BYTES - sizeof(__u64))];
}

/* Goes to the leaf that `registers` describe, with only the kernel's frames in the sample. */
static __always_inline void rewind_walk(struct walk *walk)
{
    walk->sample.word_count = walk->kernel_words;
    walk->sample.truncation = walk->doubt = STACK_COMPLETE;
    walk->pc = walk->registers[REGISTER_PC];
    walk->sp = walk->registers[REGISTER_SP];
    walk->fp = walk->registers[REGISTER_FP];
    walk->lr = walk->registers[REGISTER_LR];
    walk->interrupted = walk->is_leaf = true;
    walk->chained = walk->unreadable = walk->strayed = walk->urgent = false;
    walk->window_size = 0;
}
