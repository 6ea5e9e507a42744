/* Puts an interpreter's frames among those of a finished native walk, in place of its own code's.
 *
 * One run of an interpreter's main loop executes a group of its frames. A group's *anchor* is an
 * address in that run's native frame, and so says where among the native frames the group belongs.
 * Call merge_begin, then merge_push and merge_end_group from the leaf up, then merge_frames.
 *
 * A walker for several interpreters defines MERGES_AGAIN, and words then keep their places. */
#pragma once

#include "bpf/walk.bpf.h"

#define MAX_MERGED_FRAMES MAX_USER_FRAMES

struct merge {
    __u32 count; /* of the interpreter's frames */
    __u32 group; /* the first of them that no merge_end_group has covered */
    __u32 next_native, next_own, merged_count;
    __u64 hidden_start, hidden_size;
    __u64 words[MAX_MERGED_FRAMES];
    __u32 anchors[MAX_MERGED_FRAMES]; /* the low half, for a group's innermost frame; else 0 */
    __u64 merged[WORD_ROOM];
    __u32 merged_sps[WORD_ROOM], last_sp;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct merge);
} merges SEC(".maps");

static __always_inline struct merge *this_merge(void)
{
    return sole_value(&merges);
}

static __always_inline void merge_begin(struct merge *merge)
{
    merge->count = merge->group = merge->next_native = 0;
}

/* The caller stops at MAX_MERGED_FRAMES. */
static __always_inline void merge_push(struct merge *merge, __u64 word)
{
    __u32 index = merge->count++ % MAX_MERGED_FRAMES;
    merge->words[index] = word;
    merge->anchors[index] = 0;
}

static __always_inline void merge_end_group(struct merge *merge, __u64 anchor)
{
    if (merge->group < merge->count)
        merge->anchors[merge->group % MAX_MERGED_FRAMES] = anchor;
    merge->group = merge->count;
}

static __always_inline bool word_is_in(__u64 word, __u64 start, __u64 size)
{
    return WORD_KIND(word) <= WORD_INSTRUCTION && WORD_VALUE(word) - start < size;
}

/* An interpreter's frame that has no anchor is where the one before it is. */
static __always_inline void merge_put(struct merge *merge, __u64 at, __u64 word, __u32 sp)
{
    merge->merged[at] = word;
#ifdef MERGES_AGAIN
    merge->merged_sps[at] = merge->last_sp = sp ?: merge->last_sp;
#endif
}

/* Takes whichever comes first from the leaf: the walk's next word or the interpreter's. */
static __always_inline bool merge_step(const struct walk *walk, struct merge *merge)
{
    __u64 native = merge->next_native, merged = merge->merged_count;
    KEEP_IN_REGISTER(native);
    KEEP_IN_REGISTER(merged);
    if (merged >= MAX_FRAME_WORDS)
        return false;
    bool own_left = merge->next_own < merge->count;
    __u32 next = merge->next_own % MAX_MERGED_FRAMES, anchor = merge->anchors[next];

    if (native < MAX_FRAME_WORDS && native < walk->sample.word_count) {
        __u64 word = walk->words[native];
        if (!own_left || WORD_KIND(word) == WORD_KERNEL ||
            (anchor && (__s32)(walk->word_sps[native] - anchor) <= 0)) {
            merge->next_native++;
            merge_put(merge, merged, word, walk->word_sps[native]);
            merge->merged_count += !word_is_in(word, merge->hidden_start, merge->hidden_size);
            return true;
        }
    }
    if (!own_left)
        return false;
    merge_put(merge, merged, merge->words[next], anchor);
    merge->merged_count++;
    merge->next_own++;
    return true;
}
WALK_STEPS(merge_steps, merge_step, this_merge)

__noinline int merge_keep(void)
{
    struct walk *walk = this_walk();
    const struct merge *merge = this_merge();
    if (!walk || !merge)
        return false;
    walk->sample.word_count = merge->merged_count;
#pragma nounroll
    for (__u64 at = 0; at < WORD_ROOM && at < merge->merged_count; at += WORD_BLOCK) {
        __builtin_memcpy(&walk->words[at], &merge->merged[at], WORD_BLOCK * sizeof(__u64));
#ifdef MERGES_AGAIN
        __builtin_memcpy(&walk->word_sps[at], &merge->merged_sps[at], WORD_BLOCK * sizeof(__u32));
#endif
    }
    return merge->merged_count < MAX_FRAME_WORDS;
}

/* Native frames in the hidden range are left out. False if the sample has no room for the rest. */
__noinline int merge_frames(__u64 hidden_start, __u64 hidden_size)
{
    struct merge *merge = this_merge();
    if (!merge)
        return false;
    merge->hidden_start = hidden_start;
    merge->hidden_size = hidden_size;
    merge->next_native = merge->next_own = merge->merged_count = 0;
    REPEAT_STEPS(MAX_FRAME_WORDS + MAX_MERGED_FRAMES, merge_steps);
    return merge_keep();
}
