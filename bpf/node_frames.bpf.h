/* Finds the code that an address is in, and records JavaScript frames with their tags. */
#pragma once

#include "bpf/node_objects.h"
#include "bpf/unwind_native.bpf.h"

#define V8_PAGE_BYTES (256 << 10)
#define V8_CODE_ALIGNMENT 32
#define NODE_SCAN_BYTES 1024
#define NODE_CACHE_BITS 14
#define NODE_TAG_AGE_BITS 34 /* a tag is made anew after 17 s, in case a string changed shape */

struct node_scratch {
    __u64 binary_start, binary_size; /* 0 if the process is not Node.js */
    bool has_perf_map;
    struct node_reader reader;
    __u64 hash, literals; /* of the code whose tag is being made */
    __u64 scan_end;       /* the search for code has covered all from here up */
    __u64 scanned[NODE_SCAN_BYTES / sizeof(__u64)];
};

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_NODE_PROCESSES);
    __type(key, __u32);
    __type(value, struct node_process);
} node_processes SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct node_scratch);
} node_scratches SEC(".maps");

/* All CPUs share these entries without a lock, so each field is one word, and is checked on use. */
struct node_hints {
    __u64 tags[2];   /* 28 bits that say for what, 4 of its age, and the tag */
    __u64 starts[2]; /* of code that held some return address */
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1 << NODE_CACHE_BITS);
    __type(key, __u32);
    __type(value, struct node_hints);
} node_hints SEC(".maps");

static __always_inline struct node_scratch *this_node(void)
{
    return sole_value(&node_scratches);
}

NODE_INLINE void node_read(struct node_reader *reader, void *to, __u32 size, __u64 address)
{
    reader->failed |= read_user(to, size, address) != 0;
}

static __always_inline struct node_hints *node_hints_for(__u64 hash)
{
    __u32 slot = hash & ((1 << NODE_CACHE_BITS) - 1);
    return bpf_map_lookup_elem(&node_hints, &slot);
}

/* Whether machine code starts at `start`. If so, it is the reader's. An InstructionStream comes
 * just before its instructions, and points at a Code that points back. */
__noinline int node_code_starts_at(__u64 start)
{
    struct node_scratch *scratch = this_node();
    if (!scratch)
        return false;
    struct node_reader *reader = &scratch->reader;
    __u64 code = node_field(reader, start - reader->layout.stream_header + 1, V8_STREAM_CODE);
    if (!node_is_object(code))
        return false;
    node_read_code(reader, code);
    return reader->code.start == start;
}

/* Searches the next block down for the start of some code. False once there is no more to do. */
__noinline int node_scan_block(void)
{
    struct node_scratch *scratch = this_node();
    if (!scratch)
        return false;
    __u64 end = scratch->scan_end, block = (end - 1) & -(__u64)NODE_SCAN_BYTES;
    /* It is the instructions that are aligned, so a header of half that size is in the upper half.
     */
    __u64 header = scratch->reader.layout.stream_header, half = header & V8_CODE_ALIGNMENT / 2;
    scratch->scan_end = block;
    if (read_user(scratch->scanned, NODE_SCAN_BYTES, block))
        return false;
#pragma nounroll
    for (int at = NODE_SCAN_BYTES - V8_CODE_ALIGNMENT; at >= 0; at -= V8_CODE_ALIGNMENT) {
        __u64 index = (at + half + V8_STREAM_CODE) / sizeof(__u64);
        KEEP_IN_REGISTER(index);
        __u64 code = scratch->scanned[index % (NODE_SCAN_BYTES / sizeof(__u64))];
        if (node_is_object(code) && block + at + half < end &&
            node_code_starts_at(block + at + half + header))
            return false;
    }
    scratch->reader.code.size = 0;
    return block % V8_PAGE_BYTES != 0;
}

/* Whether `address` is in machine code in V8's heap. If so, that is the reader's. */
__noinline int node_search_code(__u64 address)
{
    struct node_scratch *scratch = this_node();
    if (!scratch)
        return false;
    struct node_reader *reader = &scratch->reader;
    /* A page of the heap starts with flags, sizes and pointers. Copied builtins and WebAssembly
     * have instructions there. */
    __u64 *page = reader->block;
    if (read_user(page, 2 * sizeof *page, address & -(__u64)V8_PAGE_BYTES) ||
        (page[0] | page[1]) >> 48)
        return false;
    reader->code.size = 0;
    scratch->scan_end = address + 1;
    REPEAT(V8_PAGE_BYTES / NODE_SCAN_BYTES, node_scan_block());
    return address - reader->code.start < reader->code.size;
}

/* Whether the reader's code is that of the function. */
static __always_inline bool node_code_is_of(struct node_reader *reader, __u64 info)
{
    const struct node_code *code = &reader->code;
    if (code->tier == NODE_BASELINE)
        return node_field(reader, info, V8_SHARED_DATA) == code->address;
    return code->info == info;
}

/* Whether `address` is in compiled code of the function. If so, that is the reader's. */
__noinline int node_find_code_of(__u64 info, __u64 address)
{
    struct node_scratch *scratch = this_node();
    struct node_hints *hints = node_hints_for(node_mix(1, address));
    if (!scratch || !hints)
        return false;
    struct node_reader *reader = &scratch->reader;
    for (int way = 0; way < 2; way++) {
        __u64 start = hints->starts[way];
        if (address - start < V8_PAGE_BYTES && node_code_starts_at(start) &&
            address - start < reader->code.size && node_code_is_of(reader, info))
            return true;
    }
    if (!node_search_code(address) || !node_code_is_of(reader, info))
        return false;
    hints->starts[1] = hints->starts[0];
    hints->starts[0] = reader->code.start;
    return true;
}

/* Each part that needs much stack is a function that calls no other, since on Linux 5.10 the
 * deepest chain of calls has little to spare. */
__noinline __u64 node_mix_text(__u64 hash, __u64 string)
{
    struct node_scratch *scratch = this_node();
    return scratch ? node_mix_string(&scratch->reader, hash, string) : 0;
}

__noinline int node_load_function(__u64 info)
{
    struct node_scratch *scratch = this_node();
    return scratch && node_read_function(&scratch->reader, info);
}

/* 0 if `info` is no SharedFunctionInfo. */
__noinline __u64 node_function_tag(__u64 info)
{
    struct node_scratch *scratch = this_node();
    if (!scratch || !node_load_function(info))
        return 0;
    __u64 hash = node_function_seed(&scratch->reader.function);
    for (int i = 0; i < NODE_TEXT_COUNT; i++)
        hash = node_mix_text(hash, scratch->reader.function.texts[i]);
    return node_tag(&scratch->reader, hash);
}

/* Returns how many functions the reader's code inlines. */
__noinline __u64 node_begin_code_tag(void)
{
    struct node_scratch *scratch = this_node();
    if (!scratch)
        return 0;
    struct node_reader *reader = &scratch->reader;
    scratch->hash = node_code_seed(reader);
    scratch->literals = node_item(reader, reader->code.data, reader->layout.data_literals);
    return node_inlined_count(reader);
}

__noinline __u64 node_literal(__u64 index)
{
    struct node_scratch *scratch = this_node();
    return scratch ? node_item(&scratch->reader, scratch->literals, index) : 0;
}

/* Of the reader's code. */
static __always_inline __u32 node_code_tag(struct node_scratch *scratch)
{
    __u64 count = node_begin_code_tag();
    scratch->hash = node_mix(scratch->hash, node_function_tag(scratch->reader.code.info));
#pragma nounroll
    for (__u64 i = 0; i < NODE_MAX_INLINED && i < count; i++) {
        __u64 tag = node_function_tag(node_literal(i));
        scratch->hash = node_mix(scratch->hash, tag);
    }
    return node_tag(&scratch->reader, scratch->hash);
}

/* A hash that changes if the memory of a function comes to hold another. */
__noinline __u64 node_function_identity(__u64 info)
{
    struct node_scratch *scratch = this_node();
    if (!scratch)
        return 0;
    struct node_reader *reader = &scratch->reader;
    const struct node_layout *layout = &reader->layout;
    __u32 size = (layout->shared_flags & (sizeof reader->block - 8)) + 8;
    node_read(reader, reader->block, size, info - 1);
    __u64 script = node_block_field(reader, layout->shared_script);
    __u64 hash = node_mix(script, node_block_field(reader, layout->shared_name));
    hash = node_mix(hash, node_smi(node_block_field(reader, layout->shared_flags)));
    return node_is_object(script) ? node_mix(hash, node_field(reader, script, V8_SCRIPT_ID)) : hash;
}

/* Records a frame, unless the word's object is not what its kind says. For WORD_NODE_OPTIMIZED that
 * is the reader's code. Names must be read while the object is there, so a new tag wakes the agent.
 */
__noinline int push_node_frame(__u64 word, __u64 position)
{
    struct walk *walk = this_walk();
    struct node_scratch *scratch = this_node();
    if (!walk || !scratch)
        return false;
    struct node_reader *reader = &scratch->reader;
    bool optimized = WORD_KIND(word) == WORD_NODE_OPTIMIZED;
    reader->failed = false;
    __u64 hash = optimized ? node_mix(reader->code.data, reader->code.id)
                           : node_function_identity(WORD_VALUE(word));
    hash = node_mix(node_mix(hash, word), walk->code.runtime.key);
    struct node_hints *hints = node_hints_for(hash);
    if (!hints || reader->failed)
        return false;

    __u64 *hint = &hints->tags[hints->tags[0] >> 36 != hash >> 36];
    __u64 known = *hint;
    __u64 head = hash >> 36 << 4 | (walk->sample.header.time >> NODE_TAG_AGE_BITS & 15);
    if (known >> 32 != head) {
        __u32 tag = optimized ? node_code_tag(scratch) : node_function_tag(WORD_VALUE(word));
        if (!tag)
            return false;
        walk->urgent |= (__u32)known != tag;
        if (known >> 36 != head >> 4) {
            hints->tags[1] = hints->tags[0];
            hint = &hints->tags[0];
        }
        *hint = known = head << 32 | tag;
    }
    push_word(walk, word);
    push_word(walk,
              NODE_DETAIL((__u32)known, position < NODE_NO_POSITION ? position : NODE_NO_POSITION));
    return true;
}
