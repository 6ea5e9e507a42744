/* Crosses the stubs through which CPython calls each function under `-X perf`, and leaves them out.
 *
 * A stub only calls the main loop. It has no unwind table, and in some releases no frame pointer,
 * so it is known by the instructions round its call. */
#pragma once

#include "bpf/unwind_native.bpf.h"

/* Whether the seven bytes at `distance` from the walk's place are those of `code`, lowest first. */
__noinline int python_stub_has(__s64 distance, __u64 code)
{
    const struct walk *walk = this_walk();
    return walk && user_word(walk->pc + distance) << 8 == code << 8;
}

static __always_inline bool python_leave_stub(struct walk *walk, __u64 frame_bytes, bool saved_fp)
{
    __u64 fp = saved_fp ? stack_word(walk, walk->sp) : walk->fp;
    if (HAS_LINK_REGISTER)
        return return_to(walk, frame_bytes ? stack_word(walk, walk->sp + 8) : walk->lr,
                         walk->sp + frame_bytes, fp);
    return return_to(walk, stack_word(walk, walk->sp + frame_bytes), walk->sp + frame_bytes + 8,
                     fp);
}

#ifdef __TARGET_ARCH_arm64

/* [bti or paciasp]; stp x29, x30, [sp, -16]!; mov x29, sp; ... [autiasp]; ret */
#define PYTHON_STUB 0xc17bfdd63f0060ULL /* blr x3; ldp x29, x30, [sp], 16 */

/* The size of the stub's frame at the walk's place, or -1 if that is in no stub. */
static __always_inline int python_stub_frame(const struct walk *walk, bool *saved_fp)
{
    *saved_fp = true;
    if (python_stub_has(-4, PYTHON_STUB))
        return 16;
    if (!walk->interrupted)
        return -1;
    if (python_stub_has(0, PYTHON_STUB) || python_stub_has(4, PYTHON_STUB))
        return 16;
    *saved_fp = false;
    return python_stub_has(-12, PYTHON_STUB) || python_stub_has(-8, PYTHON_STUB) ||
                   python_stub_has(8, PYTHON_STUB) || python_stub_has(12, PYTHON_STUB) ||
                   python_stub_has(16, PYTHON_STUB)
               ? 0
               : -1;
}

#else

/* [endbr64]; sub $8, %rsp; ... */
#define PYTHON_BARE_STUB 0xc308c48348d1ffULL /* call *%rcx; add $8, %rsp; ret */
/* [endbr64]; push %rbp; ... */
#define PYTHON_STUB 0xc35dd1ffe58948ULL      /* mov %rsp, %rbp; call *%rcx; pop %rbp; ret */

static __always_inline int python_stub_frame(const struct walk *walk, bool *saved_fp)
{
    *saved_fp = python_stub_has(-5, PYTHON_STUB);
    if (*saved_fp || python_stub_has(-2, PYTHON_BARE_STUB))
        return 8;
    if (!walk->interrupted)
        return -1;
    *saved_fp = python_stub_has(-3, PYTHON_STUB) || python_stub_has(0, PYTHON_STUB);
    if (*saved_fp || python_stub_has(0, PYTHON_BARE_STUB))
        return 8;
    return python_stub_has(-6, PYTHON_STUB) || python_stub_has(1, PYTHON_STUB) ||
                   python_stub_has(5, PYTHON_STUB) || python_stub_has(-6, PYTHON_BARE_STUB) ||
                   python_stub_has(4, PYTHON_BARE_STUB) || python_stub_has(8, PYTHON_BARE_STUB)
               ? 0
               : -1;
}

#endif

/* An enum generated_step. */
__noinline int step_python_stub(void)
{
    struct walk *walk = this_walk();
    bool saved_fp;
    int frame_bytes = walk ? python_stub_frame(walk, &saved_fp) : -1;
    if (frame_bytes < 0)
        return GENERATED_UNKNOWN;
    return python_leave_stub(walk, frame_bytes, saved_fp) ? GENERATED_STEPPED : GENERATED_LOST;
}
