/* Unwinds the code that .NET generates. It shares the thread's stack with native code, so the two
 * unwinders take turns. ReadyToRun code is in files, and has tables as native code does. */
#pragma once

#include "bpf/dotnet_code.bpf.h"

#define DOTNET_CALL_BITS 14
#define DOTNET_MET_BITS 14
#define DOTNET_STUB_WORDS 3 /* that a stub may have pushed, and its return address */

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_CLRS);
    __type(key, __u32);
    __type(value, struct dotnet_process);
} clrs SEC(".maps");

/* Return addresses in code that is never freed. All CPUs share them, as they do `rule_cache`. */
struct dotnet_call {
    __u64 check;
    __u64 rule[2];
    __u64 start;
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1 << DOTNET_CALL_BITS);
    __type(key, __u32);
    __type(value, struct dotnet_call);
} dotnet_calls SEC(".maps");

/* Hashes of the methods that the agent has been woken for. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1 << DOTNET_MET_BITS);
    __type(key, __u32);
    __type(value, __u64[2]);
} dotnet_met SEC(".maps");

/* A method must be read while it and its process exist, so a new one wakes the agent. */
__noinline int meet_dotnet_method(__u64 start, __u64 tag)
{
    struct walk *walk = this_walk();
    if (!walk)
        return 0;
    __u64 hash = dotnet_mix(dotnet_mix(start, 0), tag << 32 | walk->code.runtime.key);
    __u32 slot = hash >> (64 - DOTNET_MET_BITS);
    __u64 *met = bpf_map_lookup_elem(&dotnet_met, &slot);
    if (met && met[0] != hash && met[1] != hash) {
        met[1] = met[0];
        met[0] = hash;
        walk->urgent = true;
    }
    return 0;
}

static __always_inline void push_dotnet_method(struct walk *walk, __u64 start, __u32 tag)
{
    push_word(walk, FRAME_WORD(WORD_DOTNET_METHOD, start));
    push_word(walk, DOTNET_DETAIL(tag, walk->pc - !walk->interrupted - start));
}

__noinline int follow_dotnet_rule(void)
{
    struct walk *walk = this_walk();
    const struct dotnet_scratch *scratch = this_dotnet();
    if (!walk || !scratch)
        return GENERATED_LOST;
    const struct unwind_rule *rule = &scratch->rule;
    __u64 cfa = (rule->kind == UNWIND_FP ? walk->fp : walk->sp) + rule->cfa_offset;
    if (!rule->ra_offset && !walk->interrupted)
        return GENERATED_LOST;
    __u64 fp = rule->fp_offset ? stack_word(walk, cfa + rule->fp_offset) : walk->fp;
    __u64 pc = rule->ra_offset ? stack_word(walk, cfa + rule->ra_offset) : walk->lr;
    return return_to(walk, pc, cfa, fp) ? GENERATED_STEPPED : GENERATED_LOST;
}

/* A stub makes no call and keeps no frame. One that the runtime does not list, such as its copy of
 * the write barrier, is known by its managed caller. */
__noinline int step_dotnet_stub(bool listed)
{
    struct walk *walk = this_walk();
    if (!walk || !walk->interrupted)
        return GENERATED_UNKNOWN;
    for (__u64 i = 0; i < (HAS_LINK_REGISTER || !listed ? 1 : DOTNET_STUB_WORDS); i++) {
        __u64 sp = walk->sp + (HAS_LINK_REGISTER ? 0 : 8 * i + 8);
        __u64 pc = code_address(HAS_LINK_REGISTER ? walk->lr : read_dotnet_word(sp - 8));
        search_rule(pc - 1);
        bool in_file = walk->rule.kind != UNWIND_UNMAPPED;
        int place = find_dotnet_code(pc - 1);
        if (place == DOTNET_METHOD || (in_file && (listed || place == DOTNET_PRECOMPILED))) {
            push_word(walk, FRAME_WORD(WORD_DOTNET_STUB, 0));
            return return_to(walk, pc, sp, walk->fp) ? GENERATED_STEPPED : GENERATED_LOST;
        }
    }
    return GENERATED_UNKNOWN;
}

static __always_inline int step_new_dotnet_frame(struct walk *walk, struct dotnet_scratch *scratch,
                                                 volatile struct dotnet_call *call, __u64 key)
{
    __u64 address = walk->pc - !walk->interrupted;
    int place = find_dotnet_code(address);
    if (place == DOTNET_PRECOMPILED) /* in a file that the agent has yet to tell of */
        return GENERATED_UNKNOWN;
    if (place != DOTNET_METHOD)
        return step_dotnet_stub(place == DOTNET_STUB);

    __u32 tag = scratch->collectible ? find_dotnet_tag() : 0;
    meet_dotnet_method(scratch->start, tag);
    push_dotnet_method(walk, scratch->start, tag);
    /* The runtime writes code through another mapping, so a page of this one may be absent until
     * the agent has read the method. */
    if (!find_dotnet_rule(address, walk->interrupted))
        return step_by_frame_pointer(walk, TRUNCATED_UNKNOWN_CODE) ? GENERATED_STEPPED
                                                                   : GENERATED_LOST;
    if (!tag && !walk->interrupted) {
        const __u64 *rule = (const __u64 *)&scratch->rule;
        call->rule[0] = rule[0];
        call->rule[1] = rule[1];
        call->start = scratch->start;
        call->check = cache_check(key + scratch->start, rule[0], rule[1]);
    }
    return follow_dotnet_rule();
}

/* If the walk is in code that .NET has generated, records the frame and moves to its caller. */
__noinline int step_dotnet(void)
{
    struct walk *walk = this_walk();
    struct dotnet_scratch *scratch = this_dotnet();
    if (!walk || !scratch || !scratch->clr.code_ranges)
        return GENERATED_UNKNOWN;
    if (walk->sample.word_count + 2 > MAX_FRAME_WORDS) {
        walk->doubt = TRUNCATED_TOO_DEEP;
        return GENERATED_LOST;
    }
    __u64 key = (walk->pc + walk->code.runtime.key * 0xd6e8feb86659fd93ULL) * 0x9e3779b97f4a7c15ULL;
    __u32 slot = key >> (64 - DOTNET_CALL_BITS);
    volatile struct dotnet_call *call = bpf_map_lookup_elem(&dotnet_calls, &slot);
    if (!call)
        return GENERATED_UNKNOWN;
    __u64 *rule = (__u64 *)&scratch->rule, start = call->start;
    rule[0] = call->rule[0];
    rule[1] = call->rule[1];
    if (walk->interrupted || call->check != cache_check(key + start, rule[0], rule[1]))
        return step_new_dotnet_frame(walk, scratch, call, key);
    push_dotnet_method(walk, start, 0);
    return follow_dotnet_rule();
}

/* Call before each walk. */
static __always_inline void choose_clr(__u32 key)
{
    struct dotnet_scratch *scratch = this_dotnet();
    if (!scratch)
        return;
    const struct dotnet_process *clr = bpf_map_lookup_elem(&clrs, &key);
    if (clr)
        scratch->clr = *clr;
    else
        scratch->clr.code_ranges = 0;
}
