/* The walker for CPython. */
#include "bpf/python_stubs.bpf.h"
#include "bpf/unwind_python.bpf.h"
#include "bpf/walker.bpf.h"

static __always_inline enum generated_step step_generated(struct walk *walk)
{
    return step_python_stub();
}

static __always_inline void unwind(void *context, struct walk *walk)
{
    unwind_with_tables(walk);
    unwind_python();
}

WALKER(python)
