/* What the parts of the PHP unwinder share during one walk. */
#pragma once

#include "bpf/merge.bpf.h"
#include "bpf/php.h"

#define PHP_FUNCTION_BYTES 256

struct php_walk {
    struct php_process process;

    /* Crossing generated code. */
    struct unwind_rule loop_rule; /* in the middle of the main loop */
    __u64 slot, caller_fp;

    /* Crossing fibers. */
    __u64 context;
    bool left_fiber;

    /* Following frames. */
    __u64 next, last; /* addresses of frames */
    struct php_frame frame;
    bool broken;
    __u32 delegator_count;
    __u64 generator; /* the next whose frame is to join the `delegators` */

    /* Naming them. */
    __u64 salt, missing;
    __u64 text_addresses[PHP_TEXT_COUNT], text_hashes[PHP_TEXT_COUNT]; /* of those in `record` */
    __u8 function[PHP_FUNCTION_BYTES];

    /* Placing them among native frames. */
    __u32 cursor, group_count, run_count, engine_anchor;
    __s32 surplus_runs;
    bool met_engine;

    struct php_place_record record;
    __u16 groups[MAX_MERGED_FRAMES];     /* the index of each one's innermost frame */
    __u32 runs[MAX_MERGED_FRAMES];       /* the anchor of each native frame of the main loop */
    __u64 delegators[MAX_MERGED_FRAMES]; /* frames that wait in `yield from`, outermost first */
};

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_PHP_PROCESSES);
    __type(key, __u32);
    __type(value, struct php_process);
} php_processes SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct php_walk);
} php_walks SEC(".maps");

static __always_inline struct php_walk *php_walk(void)
{
    return sole_value(&php_walks);
}

/* False if the sampled process has no PHP. */
__noinline int php_find_process(void)
{
    const struct walk *walk = this_walk();
    struct php_walk *php = php_walk();
    if (!walk || !php)
        return false;
    const struct php_process *process =
        bpf_map_lookup_elem(&php_processes, &walk->code.runtime.key);
    if (!process)
        return false;
    php->process = *process;
    return true;
}

static __always_inline bool php_has(const struct php_range *range, __u64 address)
{
    return address - range->start < range->size;
}

static __always_inline __u64 php_index(__u64 index)
{
    KEEP_IN_REGISTER(index);
    return index % MAX_MERGED_FRAMES;
}
