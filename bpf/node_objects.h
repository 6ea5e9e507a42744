/* Reads V8's heap objects and makes their tags, in the same way for BPF and for the agent. Objects
 * are given as tagged pointers, of a build with no pointer compression. */
#pragma once

#include "bpf/node.h"

#define NODE_INLINE static inline __attribute__((always_inline))

#define NODE_NO_TYPE 0xffff
#define NODE_MAX_INLINED 128 /* distinct functions in one Code */
#define NODE_STRING_HOPS 4
#define NODE_SAMPLE_WORDS 8 /* of a string or a table, that go into a tag */
#define NODE_CODE_BYTES 64  /* hold all of a Code's fields that are read */

/* Offsets that all versions share. */
enum {
    V8_ARRAY_LENGTH = 8,
    V8_ARRAY_ITEMS = 16,
    V8_MAP_TYPE = 12,
    V8_WRAPPED = 8, /* in a SharedFunctionInfoWrapper or an InterpreterData */
    V8_SHARED_DATA = 8,
    V8_STREAM_CODE = 8,
    V8_DEBUG_INFO_SCRIPT = 24,
    V8_SCOPE_LOCAL_COUNT = 24,
    V8_SCRIPT_SOURCE = 8,
    V8_SCRIPT_NAME = 16,
    V8_SCRIPT_LINE_OFFSET = 24,
    V8_SCRIPT_TYPE = 48,
    V8_SCRIPT_ID = 64,
    V8_STRING_LENGTH = 12,
    V8_STRING_BODY = 16,   /* the characters, or the first string that has them */
    V8_STRING_SECOND = 24, /* a second such string, a slice's offset, or external characters */
};

/* Indexes in DeoptimizationData. */
enum {
    V8_DATA_TRANSLATIONS,
    V8_DATA_INLINED_COUNT,
};

/* The bits of a string's instance type. */
enum {
    V8_SEQUENTIAL = 0,
    V8_CONS = 1,
    V8_EXTERNAL = 2,
    V8_SLICED = 3,
    V8_THIN = 5,
    V8_STRING_SHAPE = 7,
    V8_ONE_BYTE = 8,
    V8_UNCACHED = 16,
    V8_FIRST_NONSTRING = 128,
};

/* The bits of a ScopeInfo's flags. */
enum {
    V8_SCOPE_TYPE = 15,
    V8_SCOPE_HAS_CLASS_VARIABLE = 1 << 10,
    V8_SCOPE_HAS_NAME = 3 << 12,
    V8_SCOPE_HAS_INFERRED_NAME = 1 << 14,
};

#define V8_MAX_LISTED_LOCALS 75 /* more have their names in one hash table */

enum node_text {
    NODE_NAME,
    NODE_FILE,
    NODE_SOURCE,
    NODE_TEXT_COUNT,
};

struct node_function {
    __u64 texts[NODE_TEXT_COUNT]; /* any of which may be no string */
    __u64 script;                 /* 0 for a built-in function */
    __s32 script_id, start, end;  /* the last two are offsets in the source */
};

enum node_tier {
    NODE_BASELINE,
    NODE_MAGLEV,
    NODE_TURBOFAN,
    NODE_NO_TIER,
};

struct node_code {
    __u64 address, start, data, table;
    __u64 info; /* its SharedFunctionInfo, which only optimised code has, or 0 */
    __u32 size, tier, id;
};

struct node_reader {
    struct node_layout layout;
    bool failed; /* a read has, since the caller cleared this */
    struct node_function function;
    struct node_code code;
    __u64 word;
    __u64 block[NODE_SAMPLE_WORDS];
};

/* Each side defines this. It gives zeros, and sets `failed`, if the memory cannot be read. */
NODE_INLINE void node_read(struct node_reader *reader, void *to, __u32 size, __u64 address);

NODE_INLINE bool node_is_object(__u64 word)
{
    return (word & 0xffff000000000007) == 1 && word > 0xffff;
}

NODE_INLINE __s32 node_smi(__u64 word)
{
    return (__s32)(word >> 32);
}

NODE_INLINE __u64 node_mix(__u64 hash, __u64 word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
    return hash ^ hash >> 32;
}

NODE_INLINE __u64 node_field(struct node_reader *reader, __u64 object, __u64 offset)
{
    node_read(reader, &reader->word, sizeof reader->word, object - 1 + offset);
    return reader->word;
}

/* A 32-bit field is read as the upper half of a word, so that no read passes the object's end. */
NODE_INLINE __s32 node_int(struct node_reader *reader, __u64 object, __u64 offset)
{
    return node_smi(node_field(reader, object, offset - 4));
}

/* A weak reference has one more bit set. */
NODE_INLINE __u64 node_item(struct node_reader *reader, __u64 array, __u64 index)
{
    return node_field(reader, array, V8_ARRAY_ITEMS + index * 8) & ~2ULL;
}

NODE_INLINE __u32 node_length(struct node_reader *reader, __u64 array)
{
    return node_is_object(array) ? node_smi(node_field(reader, array, V8_ARRAY_LENGTH)) : 0;
}

/* An object that the collector has just copied has the copy's address in place of its map. */
NODE_INLINE __u16 node_type(struct node_reader *reader, __u64 object)
{
    if (!node_is_object(object))
        return NODE_NO_TYPE;
    __u64 map = node_field(reader, object, 0);
    if (node_is_object(map + 1))
        map = node_field(reader, map + 1, 0);
    return node_is_object(map) ? node_int(reader, map, V8_MAP_TYPE) : NODE_NO_TYPE;
}

NODE_INLINE __u32 node_string_length(struct node_reader *reader, __u64 string)
{
    bool is_string = node_type(reader, string) < V8_FIRST_NONSTRING;
    return is_string ? node_int(reader, string, V8_STRING_LENGTH) : 0;
}

/* Adds the last of the `size` bytes at `address`. */
NODE_INLINE __u64 node_mix_bytes(struct node_reader *reader, __u64 hash, __u64 address, __u64 size)
{
    __u64 taken = size;
    __asm__ volatile("" : "+r"(taken)); /* so that the verifier sees its bound */
    if (taken > sizeof reader->block)
        taken = sizeof reader->block;
    __builtin_memset(reader->block, 0, sizeof reader->block);
    node_read(reader, reader->block, taken, address + size - taken);
    for (int i = 0; i < NODE_SAMPLE_WORDS; i++)
        hash = node_mix(hash, reader->block[i]);
    return hash;
}

/* Adds a string's length, and the end of its last piece. External characters are left out: they may
 * be in a page of a file, which BPF cannot bring in. */
NODE_INLINE __u64 node_mix_string(struct node_reader *reader, __u64 hash, __u64 string)
{
    __u64 length = node_string_length(reader, string), skipped = 0;
    hash = node_mix(hash, length);
    for (int hop = 0; length && hop < NODE_STRING_HOPS; hop++) {
        __u16 type = node_type(reader, string), shape = type & V8_STRING_SHAPE;
        if (type >= V8_FIRST_NONSTRING || shape == V8_EXTERNAL)
            break;
        if (shape == V8_SEQUENTIAL) {
            __u32 wide = !(type & V8_ONE_BYTE);
            return node_mix_bytes(reader, hash, string - 1 + V8_STRING_BODY + (skipped << wide),
                                  length << wide);
        }
        __u64 second = shape == V8_THIN ? 0 : node_field(reader, string, V8_STRING_SECOND);
        string = node_field(reader, string, V8_STRING_BODY);
        __u32 tail = shape == V8_CONS && !skipped ? node_string_length(reader, second) : 0;
        if (shape == V8_SLICED)
            skipped = (__u32)node_smi(second);
        if (tail) {
            string = second;
            length = tail;
        }
    }
    return hash;
}

/* Takes a function's name and its range of source from its ScopeInfo. */
NODE_INLINE void node_read_scope(struct node_reader *reader, __u64 scope)
{
    const struct node_layout *layout = &reader->layout;
    struct node_function *function = &reader->function;
    __u32 flags = node_int(reader, scope, layout->scope_flags);
    __u64 locals = (__u32)node_smi(node_field(reader, scope, V8_SCOPE_LOCAL_COUNT));
    __u64 slots = locals + (locals < V8_MAX_LISTED_LOCALS ? locals : 1);
    slots += layout->module_scope && (flags & V8_SCOPE_TYPE) == layout->module_scope;
    slots += !!(flags & V8_SCOPE_HAS_CLASS_VARIABLE);
    __u64 at = layout->scope_locals + slots * 8, name = 0;
    if (flags & V8_SCOPE_HAS_NAME) {
        name = node_field(reader, scope, at);
        at += 16;
    }
    if (flags & V8_SCOPE_HAS_INFERRED_NAME) {
        if (!node_string_length(reader, name))
            name = node_field(reader, scope, at);
        at += 8;
    }
    if (layout->scope_range)
        at = layout->scope_range;
    function->texts[NODE_NAME] = name;
    function->start = node_smi(node_field(reader, scope, at));
    function->end = node_smi(node_field(reader, scope, at + 8));
}

/* Fills in the reader's `function`. False if `info` is no SharedFunctionInfo. */
NODE_INLINE bool node_read_function(struct node_reader *reader, __u64 info)
{
    const struct node_layout *layout = &reader->layout;
    struct node_function *function = &reader->function;
    if (node_type(reader, info) != layout->shared_type)
        return false;
    __builtin_memset(function, 0, sizeof *function);
    __u64 script = node_field(reader, info, layout->shared_script);
    if (node_type(reader, script) == layout->debug_info_type)
        script = node_field(reader, script, V8_DEBUG_INFO_SCRIPT);
    if (node_type(reader, script) == layout->script_type) {
        function->script = script;
        function->script_id = node_smi(node_field(reader, script, V8_SCRIPT_ID));
        function->texts[NODE_FILE] = node_field(reader, script, V8_SCRIPT_NAME);
        function->texts[NODE_SOURCE] = node_field(reader, script, V8_SCRIPT_SOURCE);
    }
    __u64 name = node_field(reader, info, layout->shared_name);
    if (node_type(reader, name) == layout->scope_type)
        node_read_scope(reader, name);
    else
        function->texts[NODE_NAME] = name;
    return true;
}

/* A function's tag is this, with each of its texts mixed in. */
NODE_INLINE __u64 node_function_seed(const struct node_function *function)
{
    return node_mix(node_mix(1, function->script_id), function->start);
}

NODE_INLINE __u64 node_block_field(const struct node_reader *reader, __u32 offset)
{
    return reader->block[offset / 8 % NODE_SAMPLE_WORDS] >> offset % 8 * 8;
}

/* Fills in the reader's `code`. */
NODE_INLINE void node_read_code(struct node_reader *reader, __u64 address)
{
    const struct node_layout *layout = &reader->layout;
    struct node_code *code = &reader->code;
    node_read(reader, reader->block, NODE_CODE_BYTES, address - 1);
    code->address = address;
    code->start = node_block_field(reader, layout->code_start);
    code->data = node_block_field(reader, layout->code_data);
    code->table = node_block_field(reader, layout->code_table);
    code->size = node_block_field(reader, layout->code_size);
    __u32 tier = (node_block_field(reader, layout->code_flags) & 15) - layout->baseline_kind;
    code->tier = tier < NODE_NO_TIER ? tier : NODE_NO_TIER;
    code->info = code->id = 0;
    if (tier - NODE_MAGLEV > 1 || node_length(reader, code->data) <= layout->data_inlinings)
        return;
    code->id = node_smi(node_item(reader, code->data, layout->data_id));
    code->info = node_item(reader, code->data, layout->data_shared);
    if (layout->shared_is_wrapped && node_is_object(code->info))
        code->info = node_field(reader, code->info, V8_WRAPPED);
}

NODE_INLINE __u64 node_mix_table(struct node_reader *reader, __u64 hash, __u64 table)
{
    __u32 length = node_length(reader, table);
    return node_mix_bytes(reader, node_mix(hash, length), table - 1 + V8_ARRAY_ITEMS, length);
}

/* The tag of optimised code is this, with its function's tag mixed in, and then those of the first
 * node_inlined_count of its literals. */
NODE_INLINE __u64 node_code_seed(struct node_reader *reader)
{
    const struct node_code *code = &reader->code;
    __u64 hash = node_mix_table(reader, node_mix(node_mix(1, code->id), code->size), code->table);
    hash = node_mix_table(reader, hash, node_item(reader, code->data, V8_DATA_TRANSLATIONS));
    __u64 inlinings = node_item(reader, code->data, reader->layout.data_inlinings);
    return node_mix(hash, node_length(reader, inlinings));
}

NODE_INLINE __u32 node_inlined_count(struct node_reader *reader)
{
    __u32 count = node_smi(node_item(reader, reader->code.data, V8_DATA_INLINED_COUNT));
    return count < NODE_MAX_INLINED ? count : NODE_MAX_INLINED;
}

/* 0 is no tag. */
NODE_INLINE __u32 node_tag(const struct node_reader *reader, __u64 hash)
{
    return reader->failed ? 0 : (__u32)hash | 1;
}
