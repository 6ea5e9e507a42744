/* The walker for a process with several runtimes, which all have the link's key. One that the
 * process lacks finds nothing under it.
 *
 * One walker cannot hand over to another: arm64 before Linux 6.0 allows no tail call from a program
 * that has functions. */
#define MERGES_AGAIN
#define STEP_UNDESCRIBED step_node

#include "bpf/php_generated.bpf.h"
#include "bpf/python_stubs.bpf.h"
#include "bpf/ruby_jit.bpf.h"
#include "bpf/unwind_dotnet.bpf.h"
#include "bpf/unwind_hotspot.bpf.h"
#include "bpf/unwind_node.bpf.h"
#include "bpf/unwind_php.bpf.h"
#include "bpf/unwind_python.bpf.h"
#include "bpf/unwind_ruby.bpf.h"
#include "bpf/walker.bpf.h"

/* Node.js is last, as it takes any code with a frame pointer. */
static __always_inline enum generated_step step_generated(struct walk *walk)
{
    enum generated_step step = step_hotspot();
    step = step == GENERATED_UNKNOWN ? step_dotnet() : step;
    step = step == GENERATED_UNKNOWN ? step_python_stub() : step;
    step = step == GENERATED_UNKNOWN ? step_php() : step;
    step = step == GENERATED_UNKNOWN ? step_ruby_jit() : step;
    return step == GENERATED_UNKNOWN ? step_node() : step;
}

static __always_inline void unwind(void *context, struct walk *walk)
{
    choose_jvm(walk->code.runtime.key);
    choose_clr(walk->code.runtime.key);
    choose_node(walk->code.runtime.key);
    unwind_with_tables(walk);
    unwind_python();
    unwind_ruby();
    unwind_php(); /* last, as in a fiber it renumbers the places on the stack */
}

WALKER(mixed)
