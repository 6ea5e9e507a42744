/* The walker for CPython. */
#include "bpf/unwind_native.bpf.h"
#include "bpf/unwind_python.bpf.h"
#include "bpf/walker.bpf.h"

static __always_inline enum generated_step step_generated(struct walk *walk)
{
    return GENERATED_UNKNOWN;
}

static __always_inline void unwind(void *context, struct walk *walk)
{
    unwind_with_tables(walk);
    unwind_python();
}

WALKER(python)
