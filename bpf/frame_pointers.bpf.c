/* The walker that has the kernel follow frame pointers. It reads no user memory itself. */
#include "bpf/walker.bpf.h"

#define FRAME_POINTER_DEPTH 127 /* the default of kernel.perf_event_max_stack */

static __always_inline void follow_frame_pointers(void *context, struct walk *walk)
{
    __u64 first = walk->sample.word_count;
    KEEP_IN_REGISTER(first);
    if (first > MAX_KERNEL_FRAMES)
        return;
    __u64 *words = &walk->words[first];
    long size =
        bpf_get_stack(context, words, FRAME_POINTER_DEPTH * sizeof *words, BPF_F_USER_STACK);
    __u32 count = size > 0 ? size / sizeof *words : 1;
    words[0] = FRAME_WORD(WORD_INSTRUCTION, walk->pc);

    /* The kernel does not say why it stopped, but code that uses FP for data gives itself away.
     * On arm64, Go keeps the record just below SP. */
    if (count == 1 || walk->fp + 8 - walk->sp > LARGEST_FRAME) {
        walk->sample.truncation = TRUNCATED_NO_FRAME_POINTER;
        count = 1;
    } else if (count == FRAME_POINTER_DEPTH) {
        walk->sample.truncation = TRUNCATED_TOO_DEEP;
    }
    walk->sample.word_count = first + count;
}

static __always_inline void unwind(void *context, struct walk *walk)
{
    if (settings.reads_copies) { /* the kernel follows them only for the current task */
        push_word(walk, FRAME_WORD(WORD_INSTRUCTION, walk->pc));
        walk->sample.truncation = TRUNCATED_ALREADY_WAITING;
        return;
    }
    follow_frame_pointers(context, walk);
    walk->interrupted = false; /* so that the page is among the recent rules */
    find_rule(walk, walk->pc & -PAGE_BYTES);
    walk->strayed = walk->rule.kind == UNWIND_UNMAPPED;
}

WALKER(fp)
