/* What the parts of the CRuby unwinder share during one walk. */
#pragma once

#include "bpf/merge.bpf.h"
#include "bpf/ruby.h"

#define RUBY_READS_FOR_A_WALK 32768
#define RUBY_NESTED_SCOPES 64
#define RUBY_RECENT_SETS 256
#define RUBY_RECENT_WAYS 4
#define RUBY_WINDOW_BYTES 1024
#define RUBY_VALUES_BYTES 2048

/* The starts of the interpreter's structures. */
struct ruby_context {
    __u64 stack, stack_words, frame, unused[3], thread;
};

struct ruby_thread {
    __u64 unused[3], ractor, vm, rest[2];
};

struct ruby_frame {
    __u64 pc, sp, iseq, self, environment;
};

/* The three words that end at a frame's `environment`. */
struct ruby_environment {
    __u64 method, outer, flags;
};

struct ruby_method {
    __u64 flags, defined_class, definition, called_id, owner;
};

struct ruby_definition {
    __u64 type;
    __u64 code; /* an iseq, or a C function */
    __u64 unused[2];
    __u64 id, serial;
};

/* What a frame says about its place among the native frames. */
enum ruby_mark {
    RUBY_PLAIN,
    RUBY_STARTS_A_RUN,
    RUBY_BUILT_IN, /* a C function of the interpreter */
    RUBY_EXTENSION,
};

/* A frame that this CPU has named in the current era. Under a JIT nothing else touches a method's
 * objects, so each read of one waits for main memory, and these save most of a walk's time. */
struct ruby_recent {
    __u64 check; /* the frame's hash plus the era */
    __u64 word;  /* with its ruby_mark for a kind */
};

struct ruby_walk {
    struct ruby_process process;
    __u64 salt, process_salt; /* for ids, and for what is kept by address */
    __u64 era, long_era;      /* hashes, or 0 if unknown; see ruby_heap.bpf.h */
    bool is_collecting, is_marking;
    __u32 target;
    __u32 reads_left;
    __u64 visit;  /* of the last walk of copied pages */
    __u32 learnt; /* places that have become known in that visit */
    bool failed;  /* a read has failed, or found the wrong kind of object */

    __u64 context_address;
    struct ruby_context context;
    struct ruby_thread thread;
    __u64 next_frame, last_frame, window_start;
    __u64 values_start, values_size; /* of the copy of a part of the VM stack's other end */

    /* The frame in hand. */
    struct ruby_frame frame;
    struct ruby_environment environment;
    struct ruby_method method;
    struct ruby_definition definition; /* zeros if it is in no method */
    bool is_own_method;                /* the environment points straight to `method` */
    bool in_eval;
    bool lasting; /* `word` holds for as long as the definition lives */
    __u32 line, handler_line;
    __u64 word;

    __u64 code[32]; /* rb_iseq_constant_body */
    struct ruby_object object;
    struct {
        __u64 id, at, left, value;
    } variable;
    struct {
        __u32 native, own, group_end, seeking, outermost;
        __s32 spare_runs;
        bool was_inside;
    } place;

    __u64 window[(RUBY_WINDOW_BYTES + sizeof(struct ruby_frame)) / sizeof(__u64)];
    __u64 values[(RUBY_VALUES_BYTES + sizeof(struct ruby_environment)) / sizeof(__u64)];
    __u8 marks[MAX_MERGED_FRAMES];
    struct ruby_function_record record;
    __u64 turn; /* picks the entry of a set to replace */
    struct ruby_recent recent[RUBY_RECENT_SETS][RUBY_RECENT_WAYS];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct ruby_walk);
} ruby_walks SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_RUBY_PROCESSES);
    __type(key, __u32);
    __type(value, struct ruby_process);
} ruby_processes SEC(".maps");

static __always_inline struct ruby_walk *ruby_walk(void)
{
    return sole_value(&ruby_walks);
}

static __always_inline struct ruby_process *ruby_process(const struct walk *walk)
{
    return bpf_map_lookup_elem(&ruby_processes, &walk->code.runtime.key);
}

/* The process decides how long its chains are, so all reads of a walk share a budget. */
static __always_inline bool ruby_read(struct ruby_walk *ruby, void *to, __u32 size, __u64 address)
{
    if (ruby->reads_left && !read_user(to, size, address)) {
        ruby->reads_left--;
        return true;
    }
    ruby->reads_left -= ruby->reads_left != 0;
    ruby->failed = true;
    return false;
}

static __always_inline __u64 ruby_word(struct ruby_walk *ruby, __u64 address)
{
    __u64 word = 0;
    ruby_read(ruby, &word, sizeof word, address);
    return word;
}

/* Not nil, false or another immediate value. */
static __always_inline bool ruby_is_pointer(__u64 value)
{
    return value >= PAGE_BYTES && !(value & 7) && !WORD_KIND(value);
}

static __always_inline __u64 ruby_mix(__u64 hash, __u64 value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
    return hash ^ hash >> 32;
}
