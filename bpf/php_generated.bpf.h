/* Crosses the code of PHP's JIT and of PCRE's. Neither has unwind tables or keeps a frame pointer.
 *
 * The main loop jumps to PHP's code, which goes on in the loop's own frame, so the loop's rule
 * holds. A stub that has pushed more, and a regular expression, are left by a search for their
 * return address. */
#pragma once

#include "bpf/php_walk.bpf.h"
#include "bpf/unwind_native.bpf.h"

#define PHP_STUB_FRAME_BYTES 1024 /* with the main loop's */
#define PHP_REGEX_FRAME_BYTES (16 << 10)
#define PHP_CALLER_FRAME_BYTES (64 << 10)
#define PHP_REGEX_SAVED_REGISTERS 6

/* Both kinds of code are reached through a pointer. A forked child may not have the page. */
__noinline int php_follows_indirect_call(__u64 pc)
{
    __u64 code;
    if (read_user(&code, sizeof code, pc - sizeof code))
        return true;
    if (HAS_LINK_REGISTER)
        return (code >> 32 & 0xfffffc1f) == 0xd63f0000; /* blr */
#pragma unroll
    for (int length = 2; length <= 7; length++)
        if (length != 5 && (code >> (64 - 8 * length) & 0x38ff) == 0x10ff) /* call *operand */
            return true;
    return false;
}

static __always_inline bool php_calls_main_loop(const struct php_process *process, __u64 pc)
{
    return php_has(&process->code, pc) && !php_has(&process->main_loop, pc) &&
           !php_has(&process->matcher, pc);
}

/* Whether the word at `address`, not far above `slot`, points into a file's code. */
__noinline int php_holds_return(__u64 address)
{
    const struct walk *walk = this_walk();
    const struct php_walk *php = php_walk();
    return walk && php && address - php->slot - 1 < PHP_CALLER_FRAME_BYTES &&
           find_mapping(&walk->code, code_address(user_word(address)));
}

/* On x86-64 a regular expression pushes FP among other registers, and then uses it. */
__noinline int php_consider_saved_fp(__u32 index)
{
    struct php_walk *php = php_walk();
    if (!php)
        return false;
    __u64 saved = user_word(php->slot - (index + 1) * sizeof saved);
    if (saved - php->slot < php->caller_fp - php->slot && php_holds_return(saved + 8))
        php->caller_fp = saved;
    return true;
}

/* Where the caller's SP and FP are if the main loop's return address is at `slot`. */
static __always_inline __u64 php_loop_cfa(const struct php_walk *php)
{
    return php->slot - php->loop_rule.ra_offset;
}

static __always_inline __u64 php_loop_caller_fp(const struct walk *walk, const struct php_walk *php)
{
    return php->loop_rule.fp_offset ? user_word(php_loop_cfa(php) + php->loop_rule.fp_offset)
                                    : walk->fp;
}

/* Whether `pc`, which is at `slot`, is a live return address. One that an earlier call has left
 * seldom still has its own caller's above it. Sets `caller_fp`. */
__noinline int php_is_live_return(__u64 pc)
{
    const struct walk *walk = this_walk();
    struct php_walk *php = php_walk();
    if (!walk || !php || !php_follows_indirect_call(pc))
        return false;
    if (HAS_LINK_REGISTER) {
        php->caller_fp = user_word(php->slot - 8);
        return php_holds_return(php->caller_fp + 8);
    }
    if (php_has(&php->process.matcher, pc)) {
        php->caller_fp = 0;
        REPEAT(PHP_REGEX_SAVED_REGISTERS, php_consider_saved_fp(round));
    } else {
        php->caller_fp = php_loop_caller_fp(walk, php);
    }
    search_rule(pc - 1);
    __u64 base = walk->rule.kind == UNWIND_FP ? php->caller_fp : php->slot + 8;
    return php_holds_return(base + walk->rule.cfa_offset + walk->rule.ra_offset);
}

/* Stops with `slot` at the return address, or 0. */
static __always_inline bool php_search_step(struct walk *walk, struct php_walk *php)
{
    __u64 pc = code_address(stack_word(walk, php->slot)), height = php->slot - walk->sp;
    if (walk->unreadable || height >= PHP_REGEX_FRAME_BYTES) {
        php->slot = 0;
        return false;
    }
    if ((php_has(&php->process.matcher, pc) ||
         (height < PHP_STUB_FRAME_BYTES && php_calls_main_loop(&php->process, pc))) &&
        php_is_live_return(pc))
        return false;
    php->slot += sizeof pc;
    return true;
}

__noinline int php_search_return(void)
{
    struct walk *walk = this_walk();
    struct php_walk *php = php_walk();
    return walk && php && php_search_step(walk, php);
}

/* Sets `slot` and `caller_fp` by the main loop's rule, if that leads to a caller of the loop. */
__noinline int php_apply_loop_rule(void)
{
    struct walk *walk = this_walk();
    struct php_walk *php = php_walk();
    if (!walk || !php)
        return false;
    const struct php_process *process = &php->process;
    find_rule(walk, process->main_loop.start + process->main_loop.size / 2);
    php->loop_rule = walk->rule;
    __u64 base = walk->rule.kind == UNWIND_FP ? walk->fp : walk->sp;
    php->slot = base + walk->rule.cfa_offset + walk->rule.ra_offset;
    if (php->slot - walk->sp >= PHP_STUB_FRAME_BYTES)
        return false;
    __u64 pc = code_address(user_word(php->slot));
    php->caller_fp = php_loop_caller_fp(walk, php);
    return php_calls_main_loop(process, pc) && php_follows_indirect_call(pc);
}

/* An enum generated_step. PHP's code is recorded as the main loop. */
__noinline int step_php(void)
{
    struct walk *walk = this_walk();
    struct php_walk *php = php_walk();
    if (!walk || !php || !php_find_process())
        return GENERATED_UNKNOWN;
    bool by_rule = php_apply_loop_rule();
    if (php->loop_rule.kind != UNWIND_SP && php->loop_rule.kind != UNWIND_FP)
        return GENERATED_UNKNOWN;
    if (!by_rule) {
        php->slot = walk->sp;
        REPEAT(PHP_REGEX_FRAME_BYTES / sizeof(__u64) + 1, php_search_return());
        walk->unreadable = false;
        if (!php->slot)
            return GENERATED_UNKNOWN;
    }

    __u64 pc = code_address(user_word(php->slot));
    bool is_regex = php_has(&php->process.matcher, pc);
    walk->strayed |= !by_rule && !is_regex; /* it may be a library that was just loaded */
    push_word(walk, is_regex ? FRAME_WORD(WORD_PHP_REGEX, 0)
                             : FRAME_WORD(WORD_INSTRUCTION, php->process.main_loop.start));
    if (!return_to(walk, pc, is_regex ? php->slot + 8 : php_loop_cfa(php), php->caller_fp))
        return GENERATED_LOST;
    walk->chained = HAS_LINK_REGISTER && is_regex; /* there its frame's size is unknown */
    return GENERATED_STEPPED;
}
