/* Finds the execution context of the fiber that the sampled thread is running.
 *
 * A thread-local variable points to it. That has no symbol, and its place depends on the C library
 * and on what else is loaded. So the first walks search the thread's blocks of such variables for a
 * pointer to a context whose thread points back. The place is the same in every thread. */
#pragma once

#include "bpf/ruby_walk.bpf.h"

#define RUBY_SEARCHED_BLOCKS 64 /* words of the thread's vector of blocks */
#define RUBY_SEARCHED_WORDS 32  /* of each block */
#define RUBY_SEARCH_INTERVAL 32 /* walks */
#define RUBY_LARGEST_STACK (1 << 28)

static __always_inline __u64 ruby_block_vector(const struct walk *walk)
{
    if (!HAS_LINK_REGISTER)
        return user_word(walk->thread_pointer + 8);
    /* glibc has it at the thread pointer. musl leaves a zero there, and has it just below. */
    return user_word(walk->thread_pointer) ?: user_word(walk->thread_pointer - 8);
}

/* Reads the context and its thread, if `address` is a context that is in use. */
__noinline int ruby_take_context(__u64 address)
{
    struct ruby_walk *ruby = ruby_walk();
    if (!ruby || !ruby_is_pointer(address))
        return false;
    const struct ruby_context *context = &ruby->context;
    ruby->context_address = address;
    return ruby_read(ruby, &ruby->context, sizeof ruby->context, address) &&
           context->stack_words < RUBY_LARGEST_STACK &&
           context->frame - context->stack < context->stack_words * sizeof(__u64) &&
           ruby_read(ruby, &ruby->thread, sizeof ruby->thread, context->thread) &&
           ruby->thread.rest[ruby->process.layout.has_native_threads & 1] == address;
}

/* False once it has found the place. */
__noinline int ruby_search_block(__u64 vector, __u32 index)
{
    struct ruby_walk *ruby = ruby_walk();
    __u64 block = user_word(vector + index * sizeof(__u64));
    if (!ruby || !ruby_is_pointer(block))
        return true;
#pragma nounroll
    for (__u32 word = 0; word < RUBY_SEARCHED_WORDS; word++) {
        if (ruby_take_context(user_word(block + word * sizeof(__u64)))) {
            ruby->process.context_place = index * RUBY_SEARCHED_WORDS + word;
            return false;
        }
    }
    return true;
}

__noinline int ruby_find_context(void)
{
    const struct walk *walk = this_walk();
    struct ruby_walk *ruby = ruby_walk();
    struct ruby_process *process = walk ? ruby_process(walk) : NULL;
    if (!ruby || !process)
        return false;
    __u64 vector = ruby_block_vector(walk), place = ruby->process.context_place;
    if (place) {
        __u64 block = user_word(vector + place / RUBY_SEARCHED_WORDS * sizeof(__u64));
        if (ruby_take_context(user_word(block + place % RUBY_SEARCHED_WORDS * sizeof(__u64))))
            return true;
        if (settings.reads_copies)
            return false;
    }
    /* Some threads never run Ruby. A walk of copied pages is made many times. */
    __u32 searches = settings.reads_copies ? 0 : process->searches++;
    if (searches > RUBY_SEARCH_INTERVAL && searches % RUBY_SEARCH_INTERVAL)
        return false;
    /* glibc's vector is on the heap, among other threads' data. Its length in pairs precedes it. */
    __u64 pairs = user_word(vector - 2 * sizeof(__u64)) ?: RUBY_SEARCHED_BLOCKS;
    ruby->process.context_place = 0;
    REPEAT(RUBY_SEARCHED_BLOCKS, round / 2 < pairs && ruby_search_block(vector, round + 1));
    if (!ruby->process.context_place)
        return false;
    process->context_place = ruby->process.context_place;
    return true;
}
