/* Continues a native walk that has reached the bottom of a fiber's C stack, on the stack of
 * whatever resumed the fiber. */
#pragma once

#include "bpf/php_walk.bpf.h"
#include "bpf/unwind_native.bpf.h"

#define PHP_FIBER_ENTRY_BYTES 1024 /* the frames that start a fiber lie so near its stack's end */
#define PHP_FRAMES_PAST_ENTRY 4    /* that a walk may have guessed at */
#define PHP_SAVED_CONTEXT_WORDS 24

/* A context's handle points at saved registers, which have FP and then the return address. On arm64
 * two more words follow. */
#define PHP_SAVED_FROM_RETURN (HAS_LINK_REGISTER ? 24 : 8)

/* Drops what the walk has found beyond the end of the stack. False if it did not get there. */
static __always_inline bool php_cut_at_entry(struct walk *walk, __u64 stack_end)
{
    __u64 count = walk->sample.word_count;
#pragma unroll
    for (int i = 0; i <= PHP_FRAMES_PAST_ENTRY; i++, count--) {
        __u64 last = count - 1;
        KEEP_IN_REGISTER(last);
        if (last >= MAX_FRAME_WORDS || last < walk->kernel_words)
            return false;
        if ((__u32)stack_end - walk->word_sps[last] < PHP_FIBER_ENTRY_BYTES) {
            walk->sample.word_count = count;
            return true;
        }
    }
    return false;
}

/* Stops with `slot` at the address to which a switch of context returns. */
__noinline int php_search_switch(void)
{
    struct php_walk *php = php_walk();
    if (!php || php_has(&php->process.fiber_switch, code_address(user_word(php->slot))))
        return false;
    php->slot += sizeof(__u64);
    return true;
}

/* True if the walk has moved to another stack. A fiber that is being suspended has no caller. */
__noinline int php_leave_fiber(void)
{
    struct walk *walk = this_walk();
    struct php_walk *php = php_walk();
    if (!walk || !php || !php->context)
        return false;
    const struct php_layout *layout = &php->process.layout;
    struct php_range stack;
    __u64 description = user_word(php->context + layout->context_stack);
    if (!description || read_user(&stack, sizeof stack, description) ||
        !php_cut_at_entry(walk, stack.start + stack.size))
        return false;
    walk->sample.truncation = walk->doubt = STACK_COMPLETE;
    walk->unreadable = false;

    php->context = user_word(php->context + layout->context_caller);
    if (!php->context)
        return false;
    php->slot = user_word(php->context);
    REPEAT(PHP_SAVED_CONTEXT_WORDS, php_search_switch());
    __u64 pc = code_address(user_word(php->slot));
    if (!php_has(&php->process.fiber_switch, pc))
        return false;
    php->left_fiber = true;
    walk->sample.truncation = TRUNCATED_TOO_DEEP; /* unless a step ends the walk */
    return return_to(walk, pc, php->slot + PHP_SAVED_FROM_RETURN, user_word(php->slot - 8));
}

/* False if the process has no PHP. */
__noinline int php_begin_fibers(void)
{
    struct php_walk *php = php_walk();
    if (!php || !php_find_process())
        return false;
    __u64 offset = php->process.layout.fiber_context;
    php->context = offset ? user_word(php->process.globals + offset) : 0;
    php->left_fiber = false;
    return true;
}

/* As part of the loop's condition, this would make a loop that Linux 5.10 refuses. */
__noinline int php_walk_goes_on(bool stepped)
{
    return stepped || php_leave_fiber();
}

/* Inlined, since calls nest deeply enough in a native step. */
static __always_inline void php_cross_fibers(void)
{
    if (php_leave_fiber())
        REPEAT(MAX_USER_FRAMES, php_walk_goes_on(unwind_frame()));
}
