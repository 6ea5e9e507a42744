/* The walker for PHP. */
#include "bpf/php_generated.bpf.h"
#include "bpf/unwind_php.bpf.h"
#include "bpf/walker.bpf.h"

static __always_inline enum generated_step step_generated(struct walk *walk)
{
    return step_php();
}

static __always_inline void unwind(void *context, struct walk *walk)
{
    unwind_with_tables(walk);
    unwind_php();
}

WALKER(php)
