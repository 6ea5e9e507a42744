/* The walker for a process with several runtimes, which all have the link's key. One that the
 * process lacks finds nothing under it.
 *
 * One walker cannot hand over to another: arm64 before Linux 6.0 allows no tail call from a program
 * that has functions. */
#include "bpf/python_stubs.bpf.h"
#include "bpf/unwind_hotspot.bpf.h"
#include "bpf/unwind_python.bpf.h"
#include "bpf/walker.bpf.h"

static __always_inline enum generated_step step_generated(struct walk *walk)
{
    enum generated_step step = step_hotspot();
    return step == GENERATED_UNKNOWN ? step_python_stub() : step;
}

static __always_inline void unwind(void *context, struct walk *walk)
{
    choose_jvm(walk->code.runtime.key);
    unwind_with_tables(walk);
    unwind_python();
}

WALKER(mixed)
