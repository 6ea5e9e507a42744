/* What the garbage collector is doing, and so for how long an address means one object.
 *
 * An *era* ends when a collection starts, and again when it has finished marking. An object that is
 * in use at some moment of an era is neither freed nor moved in the rest of it. For an old object
 * that holds through a *long era*, which only a major collection ends. */
#pragma once

#include "bpf/ruby_walk.bpf.h"

#define RUBY_RACTOR_WORDS 128

/* In the heap's flags. */
enum {
    RUBY_PHASE_MASK = 3,
    RUBY_MARKING = 1,
    RUBY_COLLECTING = 1 << 5,
};

/* Part of the heap's statistics. The first two add up to the last, which shows that they are there.
 */
struct ruby_collections {
    __u64 minor, major, unused[5], all;
};

/* Sets the eras and `is_collecting`. */
__noinline int ruby_read_heap(void)
{
    struct ruby_walk *ruby = ruby_walk();
    if (!ruby)
        return 0;
    const struct ruby_process *process = &ruby->process;
    ruby->era = ruby->long_era = ruby->is_collecting = ruby->failed = 0;
    if (!process->heap)
        return 0;
    __u64 heap = ruby_word(ruby, ruby->thread.vm + process->heap);
    struct ruby_collections counts = {};
    ruby_read(ruby, &counts, sizeof counts,
              heap + process->heap_count - offsetof(struct ruby_collections, all));
    __u64 flags = ruby_word(ruby, heap + process->heap_flags);
    ruby->is_collecting = flags & RUBY_COLLECTING;
    if (!process->heap_count || ruby->failed)
        return 0;
    bool is_marking = (flags & RUBY_PHASE_MASK) == RUBY_MARKING;
    ruby->era = ruby_mix(ruby->process_salt, counts.all * 2 + is_marking);
    if (counts.minor + counts.major == counts.all)
        ruby->long_era = ruby_mix(~ruby->process_salt, counts.major);
    ruby->is_marking = is_marking;
    return 0;
}

/* False at the Ractor's field for its running context, if that is the sampled one. The field's
 * offset depends on the C library, but the Ractor's main thread follows it. */
__noinline int ruby_pass_ractor_word(__u32 index)
{
    struct ruby_walk *ruby = ruby_walk();
    if (!ruby)
        return false;
    __u64 at = ruby->thread.ractor + index * sizeof(__u64);
    ruby->variable.value = user_word(at) == ruby->context_address &&
                           user_word(user_word(at + sizeof(__u64)) +
                                     offsetof(struct ruby_thread, ractor)) == ruby->thread.ractor;
    return !ruby->variable.value;
}

/* The heap says that it is being collected, but not by whom. Other threads go on meanwhile in C
 * code that has released the lock. */
__noinline int ruby_is_the_collector(void)
{
    const struct walk *walk = this_walk();
    struct ruby_walk *ruby = ruby_walk();
    if (!walk || !ruby || !ruby->is_collecting || walk->sample.header.type != RECORD_SAMPLE)
        return false;
    REPEAT(RUBY_RACTOR_WORDS, ruby_pass_ractor_word(round));
    return ruby->variable.value != 0;
}
