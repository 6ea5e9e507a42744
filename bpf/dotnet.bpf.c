/* The walker for .NET. */
#include "bpf/unwind_dotnet.bpf.h"
#include "bpf/walker.bpf.h"

static __always_inline enum generated_step step_generated(struct walk *walk)
{
    return step_dotnet();
}

static __always_inline void unwind(void *context, struct walk *walk)
{
    choose_clr(walk->code.runtime.key);
    unwind_with_tables(walk);
}

WALKER(dotnet)
