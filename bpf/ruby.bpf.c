/* The walker for CRuby. */
#include "bpf/ruby_jit.bpf.h"
#include "bpf/unwind_ruby.bpf.h"
#include "bpf/walker.bpf.h"

static __always_inline enum generated_step step_generated(struct walk *walk)
{
    return step_ruby_jit();
}

static __always_inline void unwind(void *context, struct walk *walk)
{
    unwind_with_tables(walk);
    unwind_ruby();
}

WALKER(ruby)
