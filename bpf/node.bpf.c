/* The walker for Node.js. */
#define STEP_UNDESCRIBED step_node

#include "bpf/unwind_node.bpf.h"
#include "bpf/walker.bpf.h"

static __always_inline enum generated_step step_generated(struct walk *walk)
{
    return step_node();
}

static __always_inline void unwind(void *context, struct walk *walk)
{
    choose_node(walk->code.runtime.key);
    unwind_with_tables(walk);
}

WALKER(node)
