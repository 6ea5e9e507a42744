/* Gives CPython's garbage collector a frame, with no help from symbols.
 *
 * An interpreter says that it is collecting, but not in which thread, and finalizers let other
 * threads run meanwhile. So the sampled thread must show one of these:
 *
 * - Proof: on its C stack, the head of a list of objects that are being collected. No such head
 *   outlasts a collection.
 * - That it holds the GIL while objects are being marked, which nothing interrupts.
 * - A trace: on its C stack, a collector's variables that may also be left from an earlier
 *   collection. This counts only if there are no signs of other threads' work.
 *
 * The native frame that holds those then stands for the collector, so finalizers lie above it. */
#pragma once

#include "bpf/python_walk.bpf.h"

#define PYTHON_GENERATIONS 3
#define PYTHON_LINK_FLAGS 3ULL
#define PYTHON_LINK_MARKING 2
#define PYTHON_TYPE_COLLECTED (1 << 14 | 1 << 12) /* Py_TPFLAGS_HAVE_GC and Py_TPFLAGS_READY */
#define PYTHON_TRACKED_UNREACHABLE 5              /* in a free-threaded object's GC bits */
#define PYTHON_COLLECTION_WORDS 14                /* at most, in a free-threaded collection_state */
#define PYTHON_SCAN_READS 128

#define PYTHON_STATUS_ACTIVE 0x10 /* 3.12 */
enum {                            /* a thread's status from 3.13 on */
    PYTHON_DETACHED,
    PYTHON_ATTACHED,
    PYTHON_SUSPENDED,
    PYTHON_SUSPENDED_WAITING = 4,
};

/* Before `running_thread` lie two mutexes, which are larger in glibc on arm64. */
#define PYTHON_LARGER_MUTEXES 16

static __always_inline __u32 python_status(const struct python_process *process, __u64 thread)
{
    if (process->minor >= 12) {
        __u32 status = user_word(thread + process->layout.thread_status);
        return process->minor == 12 ? !!(status & PYTHON_STATUS_ACTIVE) : status;
    }
    __u64 running = process->runtime + process->layout.running_thread;
    return user_word(running) == thread || user_word(running + PYTHON_LARGER_MUTEXES) == thread;
}

static __always_inline bool python_may_be_object(__u64 address)
{
    return !(address & (15 | -(1ULL << 48))) && address >> 16;
}

static __always_inline bool python_has_collected_type(const struct python_walk *python,
                                                      __u64 object)
{
    __u16 type = python->process.layout.object_type;
    __u64 flags = user_word(user_word(object + type) + type + PYTHON_TYPE_FLAGS);
    return (flags & (PYTHON_TYPE_COLLECTED | -(1ULL << 32))) == PYTHON_TYPE_COLLECTED;
}

/* A list is circular, and its head is two links: to the first object and to the last. Marking
 * overwrites the objects' backward links, from the first to the last, and restores them so. */
static __always_inline bool python_list_ends_at(__u64 head, __u64 last)
{
    return (user_word(last) & ~PYTHON_LINK_FLAGS) == head;
}

static __always_inline bool python_is_marking(__u64 head)
{
    __u64 first = user_word(head) & ~PYTHON_LINK_FLAGS, last = user_word(head + 8);
    return first != head && python_list_ends_at(head, last) &&
           (user_word(first + 8) | user_word(last + 8)) & PYTHON_LINK_MARKING;
}

/* Sets `proof` if the word at `cursor` starts a list's head, and `trace` if that list is empty. */
static __always_inline void python_look_for_list(struct python_walk *python, __u64 first,
                                                 __u64 last)
{
    __u64 head = python->cursor;
    if ((first & ~PYTHON_LINK_FLAGS) == head && last == head) {
        python->collector.trace = python->collector.trace ?: head;
    } else if (python_may_be_object(first & ~PYTHON_LINK_FLAGS) && python_may_be_object(last) &&
               last - head + PYTHON_SCANNED_BYTES > 2 * PYTHON_SCANNED_BYTES) {
        python->reads_left--;
        if (python_list_ends_at(head, last) &&
            python_has_collected_type(python, last + PYTHON_GC_HEAD_BYTES))
            python->collector.proof = head;
    }
}

/* In a free-threaded build the lists are chains, in a structure that starts with the interpreter
 * and its collector's state. */
__noinline int python_look_for_chain(__u64 address)
{
    struct python_walk *python = python_walk();
    __u64 object = user_word(address);
    if (!python)
        return false;
    if (python_may_be_object(object) &&
        (user_word(object + PYTHON_GC_BITS) & PYTHON_TRACKED_UNREACHABLE) ==
            PYTHON_TRACKED_UNREACHABLE &&
        python_has_collected_type(python, object))
        python->collector.proof = python->cursor;
    return !python->collector.proof;
}

__noinline int python_look_at(__u64 first, __u64 second)
{
    struct python_walk *python = python_walk();
    if (!python)
        return false;
    if (!python->process.layout.free_threaded) {
        python_look_for_list(python, first, second);
    } else if (first == python->collector.interpreter && second == python->collector.state) {
        python->collector.trace = python->collector.trace ?: python->cursor;
        python->reads_left--;
        REPEAT(PYTHON_COLLECTION_WORDS - 2, python_look_for_chain(python->cursor + 16 + 8 * round));
    }
    return !python->collector.proof && python->reads_left;
}

static __always_inline bool python_collector_scan_step(struct walk *walk,
                                                       struct python_walk *python)
{
    if (python_scan_is_over(walk, python))
        return false;
    __u64 first = stack_word(walk, python->cursor), second = stack_word(walk, python->cursor + 8);
    if (first && second && !python_look_at(first, second))
        return false;
    python->cursor += sizeof(__u64);
    return true;
}
WALK_STEPS(python_collector_scan_steps, python_collector_scan_step, python_walk)

static __always_inline bool python_is_interpreter(const struct python_walk *python, __u64 word)
{
    return word_is_in(word, python->process.code_start, python->process.code_size);
}

/* Moves `holder` up to the frame that has the address `end`. With no address, it goes to the first
 * caller in the interpreter: marking calls extensions' code, which calls back only to the leaf. */
static __always_inline bool python_holder_step(const struct walk *walk, struct python_walk *python)
{
    __u64 caller = python->collector.holder + 1ULL;
    KEEP_IN_REGISTER(caller);
    if (caller >= MAX_FRAME_WORDS || caller >= walk->sample.word_count) {
        python->collector.holder = MAX_FRAME_WORDS;
        return false;
    }
    __u64 word = walk->words[caller];
    if (python->end ? (__s32)(walk->word_sps[caller] - python->end) > 0
                    : python_is_main_loop(python, word))
        return false;
    python->collector.holder = caller;
    python->collector.in_python |= python_is_main_loop(python, word);
    return python->end || !python_is_interpreter(python, word);
}
WALK_STEPS(python_holder_steps, python_holder_step, python_walk)

/* `address` is on the C stack, or 0 for near the leaf. */
__noinline int python_show_collector(__u64 address, int may_run_python)
{
    struct walk *walk = this_walk();
    struct python_walk *python = python_walk();
    if (!walk || !python)
        return 0;
    python->end = address;
    python->collector.holder = walk->kernel_words;
    python->collector.in_python = false;
    REPEAT_STEPS(MAX_USER_FRAMES, python_holder_steps);
    __u64 holder = python->collector.holder;
    KEEP_IN_REGISTER(holder);
    if (holder >= MAX_FRAME_WORDS || (python->collector.in_python && !may_run_python))
        return 0;
    __u64 *word = &walk->words[holder];
    if (python_is_interpreter(python, *word) && !python_is_main_loop(python, *word))
        *word = FRAME_WORD(WORD_PYTHON, PYTHON_COLLECTOR << PYTHON_POSITION_BITS);
    return 0;
}

/* For a thread that is attached: whether others seem to have done nothing since the collection
 * began. With a GIL, they would have allocated. Without, they are stopped, or there are none. */
__noinline int python_others_are_still(__u64 thread)
{
    struct python_walk *python = python_walk();
    if (!python)
        return false;
    const struct python_layout *layout = &python->process.layout;
    if (!layout->free_threaded)
        return !(__u32)user_word(python->collector.state + layout->generations +
                                 PYTHON_GENERATION_COUNT);
    __u64 other =
        user_word(thread + PYTHON_THREAD_NEXT) ?: user_word(thread + PYTHON_THREAD_PREVIOUS);
    __u32 status = other ? user_word(other + layout->thread_status) : PYTHON_SUSPENDED;
    return status == PYTHON_SUSPENDED || status == PYTHON_SUSPENDED_WAITING;
}

__noinline int python_has_marked_generation(void)
{
    struct python_walk *python = python_walk();
    if (!python || python->process.layout.free_threaded)
        return false;
    __u64 head = python->collector.state + python->process.layout.generations;
#pragma nounroll
    for (int i = 0; i < PYTHON_GENERATIONS; i++, head += PYTHON_GENERATION_BYTES)
        if (python_is_marking(head))
            return true;
    return false;
}

/* `thread` is the sampled thread's innermost state. */
__noinline int python_find_collector(__u64 thread, __u64 interpreter)
{
    struct walk *walk = this_walk();
    struct python_walk *python = python_walk();
    if (!walk || !python)
        return 0;
    const struct python_process *process = &python->process;
    python->collector.interpreter = interpreter;
    python->collector.state =
        (process->minor == 8 ? process->runtime : interpreter) + process->layout.collector;
    if ((__u32)user_word(python->collector.state + process->layout.collecting) != 1)
        return 0;
    __u32 status = python_status(process, thread);
    if (status == PYTHON_ATTACHED && python_has_marked_generation())
        return python_show_collector(0, false);
    /* For a thread that was waiting before, each page that a scan reads would cost a walk. */
    if (status != PYTHON_ATTACHED && (status != PYTHON_DETACHED || settings.reads_copies))
        return 0;

    python->collector.proof = python->collector.trace = 0;
    python->reads_left = PYTHON_SCAN_READS;
    python_begin_scan(walk, python);
    REPEAT_STEPS(PYTHON_SCANNED_BYTES / sizeof(__u64), python_collector_scan_steps);
    if (python->collector.proof)
        return python_show_collector(python->collector.proof, true);
    if (python->collector.trace && status == PYTHON_ATTACHED && python_others_are_still(thread))
        return python_show_collector(python->collector.trace, false);
    return 0;
}
