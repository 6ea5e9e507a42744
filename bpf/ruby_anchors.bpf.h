/* Says where Ruby's frames belong among the native ones.
 *
 * Each call from C into Ruby code is a *run*: one native frame of vm_exec, and a group of Ruby's
 * frames whose outermost is marked. The two lists are paired from the root, since at the leaf one
 * can be a step ahead of the other. Where either is cut short, they are paired from the leaf. */
#pragma once

#include "bpf/ruby_walk.bpf.h"

/* The native frame that ends the current group. */
enum {
    RUBY_SEEKS_NOTHING,
    RUBY_SEEKS_RUN,
    RUBY_SEEKS_INTERPRETER, /* its innermost frame, for a group whose run has yet to start */
    RUBY_SEEKS_EXTENSION,   /* the last frame before one, for the C functions that it has called */
};

static __always_inline bool ruby_is_inside(const struct ruby_walk *ruby, __u64 word)
{
    return word_is_in(word, ruby->process.code_start, ruby->process.code_size);
}

static __always_inline bool ruby_is_run(const struct ruby_walk *ruby, __u64 word)
{
    return word_is_in(word, ruby->process.run_start, ruby->process.run_size);
}

static __always_inline bool ruby_count_step(const struct walk *walk, struct ruby_walk *ruby)
{
    __u64 native = ruby->place.native++;
    KEEP_IN_REGISTER(native);
    if (native >= MAX_FRAME_WORDS || native >= walk->sample.word_count)
        return false;
    ruby->place.spare_runs += ruby_is_run(ruby, walk->words[native]);
    if (walk->sample.truncation || ruby_is_inside(ruby, walk->words[native]))
        ruby->place.outermost = walk->word_sps[native];
    return true;
}
WALK_STEPS(ruby_count_steps, ruby_count_step, ruby_walk)

/* Looks at one native frame. */
__noinline int ruby_seek_anchor(void)
{
    const struct walk *walk = this_walk();
    struct ruby_walk *ruby = ruby_walk();
    struct merge *merge = this_merge();
    if (!walk || !ruby || !merge)
        return false;
    __u32 seeking = ruby->place.seeking, anchor = ruby->place.outermost;
    __u64 native = ruby->place.native;
    KEEP_IN_REGISTER(native);
    if (native < MAX_FRAME_WORDS && native < walk->sample.word_count) {
        __u64 word = walk->words[native];
        bool inside = ruby_is_inside(ruby, word), run = ruby_is_run(ruby, word), found = inside;
        anchor = walk->word_sps[native];
        if (seeking == RUBY_SEEKS_EXTENSION && run) {
            ruby->place.seeking = RUBY_SEEKS_NOTHING;
            return true;
        }
        if (seeking == RUBY_SEEKS_EXTENSION) {
            found = ruby->place.was_inside && !inside;
            anchor--;
        } else if (seeking == RUBY_SEEKS_RUN) {
            found = run && ruby->place.spare_runs <= 0;
            ruby->place.spare_runs -= run && !found;
        }
        ruby->place.was_inside = inside;
        ruby->place.native += !found || seeking != RUBY_SEEKS_INTERPRETER;
        if (!found)
            return true;
    }
    merge->anchors[merge->group % MAX_MERGED_FRAMES] = anchor;
    merge->group = ruby->place.group_end;
    ruby->place.seeking = RUBY_SEEKS_NOTHING;
    return true;
}

__noinline int ruby_anchor_step(void)
{
    struct ruby_walk *ruby = ruby_walk();
    const struct merge *merge = this_merge();
    if (!ruby || !merge)
        return false;
    if (ruby->place.seeking)
        return ruby_seek_anchor();
    __u32 own = ruby->place.own++;
    if (own >= merge->count)
        return false;
    __u8 mark = ruby->marks[own % MAX_MERGED_FRAMES];
    if (mark == RUBY_STARTS_A_RUN) {
        bool is_early = ruby->place.spare_runs < 0;
        ruby->place.spare_runs += is_early;
        ruby->place.seeking = is_early ? RUBY_SEEKS_INTERPRETER : RUBY_SEEKS_RUN;
        ruby->place.group_end = own + 1;
    } else if (mark == RUBY_EXTENSION && own > merge->group &&
               ruby->marks[(own - 1) % MAX_MERGED_FRAMES] == RUBY_BUILT_IN) {
        ruby->place.seeking = RUBY_SEEKS_EXTENSION;
        ruby->place.group_end = own;
    }
    return true;
}

static __always_inline bool ruby_anchor_one(const struct walk *walk, const struct ruby_walk *ruby)
{
    return ruby_anchor_step();
}
WALK_STEPS(ruby_anchor_steps, ruby_anchor_one, ruby_walk)

/* `place.spare_runs` must be minus the number of marks of runs. */
__noinline int ruby_anchor_frames(__u32 has_all_frames)
{
    const struct walk *walk = this_walk();
    struct ruby_walk *ruby = ruby_walk();
    struct merge *merge = this_merge();
    if (!walk || !ruby || !merge)
        return 0;
    ruby->place.native = walk->kernel_words;
    ruby->place.outermost = 0;
    REPEAT_STEPS(MAX_USER_FRAMES, ruby_count_steps);
    if (!has_all_frames || walk->sample.truncation || !ruby->process.run_size)
        ruby->place.spare_runs = 0;

    ruby->place.native = walk->kernel_words;
    ruby->place.own = ruby->place.seeking = ruby->place.was_inside = 0;
    REPEAT_STEPS(MAX_USER_FRAMES + 2 * MAX_MERGED_FRAMES, ruby_anchor_steps);
    merge_end_group(merge, ruby->place.outermost);
    return 0;
}
