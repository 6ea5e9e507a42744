/* The walker for HotSpot JVMs. */
#include "bpf/unwind_hotspot.bpf.h"
#include "bpf/walker.bpf.h"

static __always_inline enum generated_step step_generated(struct walk *walk)
{
    return step_hotspot();
}

static __always_inline void unwind(void *context, struct walk *walk)
{
    choose_jvm(walk->code.runtime.key);
    unwind_with_tables(walk);
}

WALKER(hotspot)
