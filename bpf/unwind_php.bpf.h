/* Adds PHP's frames to a finished native walk, in place of the engine's own.
 *
 * One run of the main loop executes a group of frames, whose first is marked. Nothing on the C
 * stack says which, so groups and runs are paired in order. They differ in number while a run
 * starts or ends, which is at the leaf, so the pairing is from the root if both walks got there. */
#pragma once

#include "bpf/php_fibers.bpf.h"
#include "bpf/php_places.bpf.h"

#define PHP_FRAME_STEPS (3 * MAX_MERGED_FRAMES)
#define PHP_NEARBY_BYTES (1 << 20) /* less than a fiber's stack */

static __always_inline void php_end_group(struct php_walk *php, struct merge *merge)
{
    if (merge->group < merge->count)
        php->groups[php_index(php->group_count++)] = merge->group;
    merge->group = merge->count;
}

/* Generators lead from the one that is iterated to the one that runs, against the walk. */
static __always_inline void php_note_delegator(struct php_walk *php)
{
    const struct php_layout *layout = &php->process.layout;
    __u64 frame = user_word(php->generator + layout->generator_frame);
    php->generator =
        frame == php->last ? 0 : user_word(php->generator + layout->generator_delegate);
    if (php->generator && frame)
        php->delegators[php_index(php->delegator_count++)] = frame;
}

__noinline int php_follow_frame(void)
{
    struct php_walk *php = php_walk();
    struct merge *merge = this_merge();
    if (!php || !merge || merge->count >= MAX_MERGED_FRAMES)
        return false;
    if (php->generator) {
        php_note_delegator(php);
        return true;
    }
    bool delegates = php->delegator_count;
    __u64 address = delegates ? php->delegators[php_index(--php->delegator_count)] : php->next;
    if (!address)
        return false;
    php->broken = read_user(&php->frame, sizeof php->frame, address);
    if (php->broken)
        return false;
    if (delegates) {
        php_push_frame(address);
        merge->group = merge->count; /* it goes with the generator that runs */
        return true;
    }

    php->next = php->frame.caller;
    if (php->frame.function) {
        php->last = address;
        if (php_push_frame(address) && (php->frame.flags & PHP_CALL_TOP))
            php_end_group(php, merge);
    } else if (php->frame.object + php->process.layout.generator_placeholder == address) {
        php->generator = php->frame.object;
    }
    return true;
}

/* Notes each run of the main loop, and where the engine's innermost frame is. */
static __always_inline bool php_run_step(struct walk *walk, struct php_walk *php)
{
    __u64 index = php->cursor++;
    KEEP_IN_REGISTER(index);
    if (index >= MAX_FRAME_WORDS || index >= walk->sample.word_count)
        return false;
    if (php->left_fiber) /* merging needs addresses that rise */
        walk->word_sps[index] = index + 1;
    __u64 word = walk->words[index];
    if (word_is_in(word, php->process.main_loop.start, php->process.main_loop.size))
        php->runs[php_index(php->run_count++)] = walk->word_sps[index];
    if (!php->met_engine)
        php->engine_anchor = walk->word_sps[index];
    php->met_engine |= word_is_in(word, php->process.code.start, php->process.code.size);
    return true;
}
WALK_STEPS(php_run_steps, php_run_step, php_walk)

/* Keeps the collector and the compiler in sight, and hides OPcache with the rest of the engine. */
static __always_inline bool php_engine_step(struct walk *walk, struct php_walk *php)
{
    const struct php_process *process = &php->process;
    __u64 index = php->cursor++;
    KEEP_IN_REGISTER(index);
    if (index >= MAX_FRAME_WORDS || index >= walk->sample.word_count)
        return false;
    __u64 *word = &walk->words[index];
    if (word_is_in(*word, process->collector.start, process->collector.size))
        *word = FRAME_WORD(WORD_PHP_COLLECTOR, 0);
    else if (word_is_in(*word, process->compiler.start, process->compiler.size))
        *word = FRAME_WORD(WORD_PHP_COMPILER, 0);
    else if (word_is_in(*word, process->opcache.start, process->opcache.size))
        *word = process->code.start;
    return true;
}
WALK_STEPS(php_engine_steps, php_engine_step, php_walk)

static __always_inline bool php_anchor_step(const struct walk *walk, struct php_walk *php)
{
    struct merge *merge = this_merge();
    __u32 group = php->cursor++;
    if (!merge || group >= php->group_count)
        return false;
    __u32 run = group + php->surplus_runs;
    merge->anchors[php_index(php->groups[php_index(group)])] =
        run < php->run_count ? php->runs[php_index(run)] : php->engine_anchor;
    return true;
}
WALK_STEPS(php_anchor_steps, php_anchor_step, php_walk)

/* A process has one engine, but may have other threads. PHP's keeps a jump buffer on its stack. */
static __always_inline bool php_runs_here(const struct walk *walk, const struct php_walk *php)
{
    if (php->run_count)
        return true;
    __u64 sp = walk->registers[REGISTER_SP];
    __u64 height = user_word(php->process.globals + PHP_GLOBALS_BAILOUT) - sp;
    return height < PHP_NEARBY_BYTES && (walk->sample.truncation || height < walk->sp - sp);
}

/* False if the sampled thread is running no PHP code. */
__noinline int php_begin_frames(void)
{
    const struct walk *walk = this_walk();
    struct php_walk *php = php_walk();
    const __u64 *seed = sole_value(&php_seed);
    if (!walk || !php || !seed)
        return false;
    php->next = user_word(php->process.globals + php->process.layout.current_frame);
    if (!php->next)
        return false;
    php->cursor = walk->kernel_words;
    php->run_count = php->group_count = php->delegator_count = php->generator = php->last = 0;
    php->met_engine = php->broken = false;
    php->salt = php_mix(*seed, walk->sample.header.target);
#pragma unroll
    for (int i = 0; i < PHP_TEXT_COUNT; i++)
        php->text_addresses[i] = php->text_hashes[i] = php->record.sizes[i] = 0;
    REPEAT_STEPS(MAX_FRAME_WORDS, php_run_steps);
    return php_runs_here(walk, php);
}

__noinline int php_merge_frames(bool from_root)
{
    const struct walk *walk = this_walk();
    struct php_walk *php = php_walk();
    if (!walk || !php)
        return false;
    php->surplus_runs = from_root ? php->run_count - php->group_count : 0;
    php->cursor = 0;
    REPEAT_STEPS(MAX_MERGED_FRAMES, php_anchor_steps);
    php->cursor = walk->kernel_words;
    REPEAT_STEPS(MAX_FRAME_WORDS, php_engine_steps);
    return merge_frames(php->process.code.start, php->process.code.size);
}

__noinline int php_follow_frames(void)
{
    REPEAT(PHP_FRAME_STEPS, php_follow_frame());
    return 0;
}

__noinline int php_add_frames(void)
{
    struct walk *walk = this_walk();
    struct php_walk *php = php_walk();
    struct merge *merge = this_merge();
    if (!walk || !php || !merge || !php_begin_frames())
        return 0;
    merge_begin(merge);
    php_follow_frames();
    bool whole = !php->broken && !php->next && !php->generator && !php->delegator_count;
    if (!whole || !php->group_count)
        php_end_group(php, merge);
    bool fits = !merge->count || php_merge_frames(whole && !walk->sample.truncation);
    if (php->broken)
        walk->sample.truncation = TRUNCATED_PHP_FRAME;
    else if (!whole || !fits)
        walk->sample.truncation = TRUNCATED_TOO_DEEP;
    return 0;
}

static __always_inline void unwind_php(void)
{
    if (php_begin_fibers()) {
        php_cross_fibers();
        php_add_frames();
    }
}
