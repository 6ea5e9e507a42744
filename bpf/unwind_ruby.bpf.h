/* Adds CRuby's frames to a finished native walk, in place of the interpreter's own.
 *
 * A fiber's frames are an array, which grows down from the end of its VM stack. Each points to an
 * environment. A block's leads through those of the blocks round it to that of its method. */
#pragma once

#include "bpf/ruby_anchors.bpf.h"
#include "bpf/ruby_context.bpf.h"
#include "bpf/ruby_functions.bpf.h"
#include "bpf/ruby_heap.bpf.h"

#define RUBY_FRAME_STEPS (2 * MAX_MERGED_FRAMES)
#define RUBY_LEAST_PROGRESS 4 /* places that a scan must learn, to earn another */

#define RUBY_INTERNAL_LAST_MATCH                                                                   \
    0x201a /* holds $~ and $_, and the method that it has displaced                                \
            */
#define RUBY_INTERNAL_METHOD 0x601a

/* In an environment's flags. */
enum {
    RUBY_IS_OUTERMOST = 0x02,
    RUBY_IS_CALLED_FROM_C = 0x20,

    RUBY_KIND_MASK = 0x7fff0001,
    RUBY_KIND_METHOD = 0x11110001,
    RUBY_KIND_BLOCK = 0x22220001,
    RUBY_KIND_CLASS = 0x33330001,
    RUBY_KIND_TOP = 0x44440001,
    RUBY_KIND_C_FUNCTION = 0x55550001,
    RUBY_KIND_C_BLOCK = 0x66660001,
    RUBY_KIND_EVAL = 0x77770001,
    RUBY_KIND_HANDLER = 0x78880001, /* a rescue or ensure clause */
    RUBY_KIND_DUMMY = 0x79990001,
};

/* Unless a Proc has captured it, it is on the VM stack, a little above those of the callers. */
static __always_inline bool ruby_read_environment(struct ruby_walk *ruby, __u64 address)
{
    __u64 end = address + sizeof(__u64), start = end - sizeof ruby->environment;
    if (start < ruby->context.stack || end > ruby->context.frame)
        return ruby_read(ruby, &ruby->environment, sizeof ruby->environment, start);
    if (start < ruby->values_start || end > ruby->values_start + ruby->values_size) {
        __u64 size = end - ruby->context.stack;
        KEEP_IN_REGISTER(size);
        if (size > RUBY_VALUES_BYTES)
            size = RUBY_VALUES_BYTES;
        ruby->values_start = end - size;
        ruby->values_size = ruby_read(ruby, ruby->values, size, end - size) ? size : 0;
        if (!ruby->values_size)
            return false;
    }
    __u64 index = (start - ruby->values_start) / sizeof(__u64);
    KEEP_IN_REGISTER(index);
    const __u64 *words = &ruby->values[index % (RUBY_VALUES_BYTES / sizeof(__u64))];
    ruby->environment = (struct ruby_environment){words[0], words[1], words[2]};
    return true;
}

__noinline int ruby_leave_block(void)
{
    struct ruby_walk *ruby = ruby_walk();
    if (!ruby || ruby->environment.flags & RUBY_IS_OUTERMOST)
        return false;
    ruby->in_eval |= (ruby->environment.flags & RUBY_KIND_MASK) == RUBY_KIND_EVAL;
    return ruby_read_environment(ruby, ruby->environment.outer & ~3ULL);
}

__noinline int ruby_leave_blocks(void)
{
    REPEAT(RUBY_NESTED_SCOPES, ruby_leave_block());
    return 0;
}

static __always_inline __u64 ruby_read_method(struct ruby_walk *ruby, __u64 address)
{
    return ruby_is_pointer(address) && ruby_read(ruby, &ruby->method, sizeof ruby->method, address)
               ? ruby->method.flags & RUBY_INTERNAL_TYPE_MASK
               : 0;
}

/* Sets `method` and `definition` from `environment`, which is the outermost. */
__noinline int ruby_find_method(void)
{
    struct ruby_walk *ruby = ruby_walk();
    if (!ruby)
        return 0;
    ruby->definition = (struct ruby_definition){};
    __u64 type = ruby_read_method(ruby, ruby->environment.method);
    ruby->is_own_method = type == RUBY_INTERNAL_METHOD;
    if (type == RUBY_INTERNAL_LAST_MATCH)
        type = ruby_read_method(ruby, ruby->method.defined_class);
    ruby->failed |= (type & RUBY_TYPE_MASK) == RUBY_MOVED;
    if (type == RUBY_INTERNAL_METHOD)
        ruby_read(ruby, &ruby->definition, sizeof ruby->definition, ruby->method.definition);
    return 0;
}

/* Sets `word` for the frame in hand. False if its parts do not agree, or cannot be read. */
__noinline int ruby_name_frame(__u32 kind)
{
    struct ruby_walk *ruby = ruby_walk();
    if (!ruby)
        return false;
    ruby_find_method();
    __u32 type = ruby->definition.type & RUBY_DEFINITION_MASK;
    bool agrees = false;
    switch (kind) {
    case RUBY_KIND_C_FUNCTION:
        agrees = type == RUBY_DEFINED_IN_C;
        break;
    case RUBY_KIND_METHOD:
        agrees = type != RUBY_DEFINED_IN_RUBY || ruby->definition.code == ruby->frame.iseq;
        break;
    case RUBY_KIND_BLOCK:
    case RUBY_KIND_CLASS:
    case RUBY_KIND_TOP:
    case RUBY_KIND_EVAL:
    case RUBY_KIND_HANDLER:
        agrees = true;
    }
    return agrees && !ruby->failed && ruby_find_word(ruby, kind == RUBY_KIND_C_FUNCTION);
}

/* The method keeps its code alive, and an old one lasts for the long era. While that is still
 * marking, the method may yet be found dead. */
static __always_inline bool ruby_lasts_long(const struct ruby_walk *ruby)
{
    __u64 old = ruby->process.layout.old_flags;
    return ruby->long_era && !ruby->is_marking && ruby->lasting && ruby->is_own_method &&
           (ruby->method.flags & old) == old;
}

/* As ruby_name_frame, and leaves in the word's kind whether it is a C function, and whose. */
static __always_inline bool ruby_recall_frame(struct ruby_walk *ruby, __u32 kind, bool is_leaf)
{
    ruby->in_eval = false;
    if (!(ruby->environment.flags & RUBY_IS_OUTERMOST))
        ruby_leave_blocks();
    bool in_c = kind == RUBY_KIND_C_FUNCTION;
    __u64 key = ruby_mix(kind, ruby->environment.method);
    if (!in_c)
        key = ruby_mix(ruby_mix(key, ruby->frame.iseq), ruby->frame.pc);
    struct ruby_recent *set = ruby->recent[key % RUBY_RECENT_SETS];
#pragma unroll
    for (int way = 0; way < RUBY_RECENT_WAYS; way++) {
        __u64 era = set[way].check - key;
        if (era && !ruby->failed && (era == ruby->era || era == ruby->long_era)) {
            ruby->word = set[way].word;
            return true;
        }
    }
    if (!ruby_name_frame(kind))
        return false;
    if (in_c)
        ruby->word |= FRAME_WORD(
            ruby_is_inside(ruby, ruby->definition.code) ? RUBY_BUILT_IN : RUBY_EXTENSION, 0);
    /* A leaf that is being filled in can point to garbage. */
    if (ruby->is_collecting || is_leaf)
        return true;
    __u64 way = ++ruby->turn;
    KEEP_IN_REGISTER(way);
    set[way % RUBY_RECENT_WAYS] = (struct ruby_recent){
        key + (ruby_lasts_long(ruby) ? ruby->long_era : ruby->era), ruby->word};
    return true;
}

/* Copies the next frame to `frame`, through a window on the array. */
static __always_inline bool ruby_read_frame(struct ruby_walk *ruby)
{
    __u64 offset = ruby->next_frame - ruby->window_start;
    if (offset > RUBY_WINDOW_BYTES - sizeof ruby->frame) {
        __u64 size = ruby->last_frame - ruby->next_frame;
        KEEP_IN_REGISTER(size);
        if (size > RUBY_WINDOW_BYTES)
            size = RUBY_WINDOW_BYTES;
        if (read_user(ruby->window, size, ruby->next_frame))
            return false;
        ruby->window_start = ruby->next_frame;
        offset = 0;
    }
    __u64 index = offset / sizeof(__u64);
    KEEP_IN_REGISTER(index);
    const __u64 *words = &ruby->window[index % (RUBY_WINDOW_BYTES / sizeof(__u64))];
    ruby->frame = (struct ruby_frame){.pc = words[0], .iseq = words[2], .environment = words[4]};
    ruby->next_frame += ruby->process.layout.frame_bytes;
    return true;
}

static __always_inline void ruby_push(struct ruby_walk *ruby, struct merge *merge, __u64 word,
                                      enum ruby_mark mark)
{
    ruby->marks[merge->count % MAX_MERGED_FRAMES] = mark;
    ruby->place.spare_runs -= mark == RUBY_STARTS_A_RUN;
    merge_push(merge, FRAME_WORD(WORD_RUBY, word));
}

__noinline int ruby_take_frame(void)
{
    struct ruby_walk *ruby = ruby_walk();
    struct merge *merge = this_merge();
    if (!ruby || !merge || ruby->next_frame >= ruby->last_frame ||
        merge->count >= MAX_MERGED_FRAMES)
        return false;
    bool is_leaf = ruby->next_frame == ruby->context.frame;
    if (!ruby_read_frame(ruby))
        return false;
    ruby->failed = false;
    __u32 flags =
        ruby_read_environment(ruby, ruby->frame.environment) ? ruby->environment.flags : 0;
    __u32 kind = flags & RUBY_KIND_MASK;
    /* A file with no PC is an extension that is being loaded. */
    if (kind == RUBY_KIND_DUMMY || kind == RUBY_KIND_C_BLOCK ||
        (kind == RUBY_KIND_TOP && !ruby->frame.pc))
        return true;

    bool is_named = ruby_recall_frame(ruby, kind, is_leaf);
    /* Some code makes a frame the current one before it has filled it in. */
    if (!is_named && is_leaf && !ruby->failed)
        return true;
    __u64 word = is_named ? ruby->word : RUBY_UNKNOWN;

    /* A handler shows as the line that its method or block is on. */
    if (is_named && ruby->handler_line)
        word = (word & ~(__u64)RUBY_LINE_MASK) | ruby->handler_line;
    ruby->handler_line = kind == RUBY_KIND_HANDLER ? word & RUBY_LINE_MASK : 0;
    if (kind == RUBY_KIND_HANDLER)
        return true;

    bool starts_run = flags & RUBY_IS_CALLED_FROM_C && kind != RUBY_KIND_C_FUNCTION;
    ruby_push(ruby, merge, WORD_VALUE(word), starts_run ? RUBY_STARTS_A_RUN : WORD_KIND(word));
    return true;
}

/* False if the sampled thread is not one of Ruby's. */
__noinline int ruby_begin(void)
{
    struct walk *walk = this_walk();
    struct ruby_walk *ruby = ruby_walk();
    const __u64 *seed = sole_value(&ruby_seed);
    const struct ruby_process *process = walk ? ruby_process(walk) : NULL;
    if (!ruby || !seed || !process)
        return false;
    ruby->process = *process;
    ruby->target = walk->sample.header.target;
    ruby->salt = ruby_mix(*seed, ruby->target);
    ruby->process_salt =
        ruby_mix(ruby->salt, (__u64)walk->code.runtime.key << 32 | walk->sample.header.pid);
    ruby->reads_left = RUBY_READS_FOR_A_WALK;
    if (!ruby_find_context())
        return false;
    if (!ruby->process.symbols) {
        walk->strayed = true; /* which wakes the agent, to look for them again */
        if (settings.reads_copies && !ruby->process.lacks_tables)
            walk->sample.truncation = TRUNCATED_TABLE_PENDING;
        return false;
    }
    if (settings.reads_copies && ruby->visit != shared.copying.visit) {
        ruby->visit = shared.copying.visit;
        ruby->learnt = 0;
    }
    ruby_read_heap();
    ruby->next_frame = ruby->context.frame;
    ruby->last_frame = ruby->context.stack + ruby->context.stack_words * sizeof(__u64);
    ruby->window_start = ruby->values_size = ruby->handler_line = ruby->place.spare_runs = 0;
    return true;
}

/* The names of a deep stack are on more pages than one scan copies. What has been named needs few,
 * so the next scan gets further. */
static __always_inline bool ruby_wants_next_scan(const struct ruby_walk *ruby)
{
    return settings.reads_copies && shared.copying.missing && ruby->learnt >= RUBY_LEAST_PROGRESS;
}

/* Global, so that the verifier checks it once, apart from the native walk. */
__noinline int unwind_ruby(void)
{
    struct walk *walk = this_walk();
    struct ruby_walk *ruby = ruby_walk();
    struct merge *merge = this_merge();
    if (!walk || !ruby || !merge || !ruby_begin())
        return 0;
    merge_begin(merge);
    if (ruby_is_the_collector())
        ruby_push(ruby, merge, (__u64)RUBY_COLLECTOR << RUBY_LINE_BITS, RUBY_PLAIN);
    REPEAT(RUBY_FRAME_STEPS, ruby_take_frame());
    if (!merge->count)
        return 0;

    bool has_all = ruby->next_frame >= ruby->last_frame;
    bool is_full = merge->count >= MAX_MERGED_FRAMES;
    ruby_anchor_frames(has_all);
    if (!merge_frames(ruby->process.code_start, ruby->process.code_size) || (is_full && !has_all))
        walk->sample.truncation = TRUNCATED_TOO_DEEP;
    else if (!has_all)
        walk->sample.truncation = TRUNCATED_UNREADABLE_STACK;
    if (ruby_wants_next_scan(ruby))
        walk->sample.truncation = TRUNCATED_TABLE_PENDING;
    return 0;
}
