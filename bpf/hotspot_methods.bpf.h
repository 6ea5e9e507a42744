/* Records the frames of Java methods, with the tags that bpf/hotspot.h describes. */
#pragma once

#include "bpf/hotspot_walk.bpf.h"

#define MAX_SEGMENT_HOPS 64
#define FREE_SEGMENT 0xff
#define MET_METHOD_BITS 14
#define A_SYMBOL (~0ULL)

/* Hashes of the methods that the agent has been woken for. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1 << MET_METHOD_BITS);
    __type(key, __u32);
    __type(value, __u64[2]);
} met_methods SEC(".maps");

/* Names must be read while the method and its process exist, so a new method wakes the agent. */
__noinline int push_java_frame(__u64 word, __u64 detail)
{
    struct walk *walk = this_walk();
    if (!walk)
        return 0;
    push_word(walk, word);
    push_word(walk, detail);
    __u64 owner = (__u64)HOTSPOT_TAG(detail) << 32 | walk->code.runtime.key;
    __u64 hash = (word + owner * 0xd6e8feb86659fd93ULL) * 0x9e3779b97f4a7c15ULL;
    __u32 slot = hash >> (64 - MET_METHOD_BITS);
    __u64 *met = bpf_map_lookup_elem(&met_methods, &slot);
    if (met && met[0] != hash && met[1] != hash) {
        met[1] = met[0];
        met[0] = hash;
        walk->urgent = true;
    }
    return 0;
}

/* Adds `size` bytes to a Method's tag, or with A_SYMBOL, the Symbol at `address`. One function does
 * both, since each level of calls costs Linux 6.1 at least 32 of a program's 512 bytes of stack. */
__noinline __u64 mix_text(__u64 hash, __u64 address, __u64 size)
{
    struct hotspot_scratch *scratch = this_hotspot();
    if (!scratch)
        return 0;
    const struct hotspot_process *jvm = &scratch->jvm;
    if (size == A_SYMBOL) {
        if (!address || hotspot_in_archive(jvm, address))
            return hotspot_mix(hash, address);
        read_user(scratch->text, sizeof(__u16), address + jvm->layout.symbol_length);
        size = (__u16)scratch->text[0];
        address += jvm->layout.symbol_body;
    }
    __u64 copied = size < HOTSPOT_TEXT_BYTES ? size : HOTSPOT_TEXT_BYTES;
    scratch->text[copied / sizeof(__u64) % HOTSPOT_TEXT_WORDS] = 0;
    read_user(scratch->text, copied, address);
    return hotspot_mix_text(hash, scratch->text, size);
}

/* The Symbol at `index` in the pool whose header is in `scratch`, or 0. */
static __always_inline __u64 pool_symbol(const struct hotspot_layout *layout,
                                         const struct hotspot_scratch *scratch, __u16 index)
{
    if (!index || index >= (__u32)hotspot_field(&scratch->pool, layout->pool_length))
        return 0;
    return user_word(hotspot_field(&scratch->constant, layout->const_pool) + layout->pool_size +
                     index * sizeof(__u64));
}

/* Of the ConstMethod at `constant`, whose header and whose pool's are in `scratch`. */
static __always_inline __u32 method_tag(const struct hotspot_process *jvm,
                                        const struct hotspot_scratch *scratch, __u64 constant,
                                        __u64 class_name)
{
    const struct hotspot_layout *layout = &jvm->layout;
    __u64 hash = mix_text(0, class_name, A_SYMBOL);
    __u16 name = hotspot_field(&scratch->constant, layout->const_name);
    hash = mix_text(hash, pool_symbol(layout, scratch, name), A_SYMBOL);
    __u64 holder = hotspot_field(&scratch->pool, layout->pool_class);
    __u16 file = layout->class_source_file
                     ? user_word(holder + layout->class_source_file)
                     : hotspot_field(&scratch->pool, layout->pool_source_file);
    hash = mix_text(hash, pool_symbol(layout, scratch, file), A_SYMBOL);
    __u16 code_size = hotspot_field(&scratch->constant, layout->const_code_size);
    return mix_text(hash, constant + layout->const_size + code_size,
                    hotspot_tables_size(layout, &scratch->constant));
}

/* The position is that of `bytecode` if it lies in the method, or else of `saved_bytecode`. */
__noinline int push_interpreted(__u64 method, __u64 bytecode, __u64 saved_bytecode)
{
    struct hotspot_scratch *scratch = this_hotspot();
    if (!scratch || WORD_KIND(method))
        return false;
    const struct hotspot_process *jvm = &scratch->jvm;
    const struct hotspot_layout *layout = &jvm->layout;
    __u64 constant = user_word(method + layout->method_const);
    if (!read_header(&scratch->constant, layout->const_size, constant) ||
        !read_header(&scratch->pool, layout->pool_size,
                     hotspot_field(&scratch->constant, layout->const_pool)))
        return false;
    __u64 name = user_word(hotspot_field(&scratch->pool, layout->pool_class) + layout->class_name);
    if (!name)
        return false;
    __u32 tag = hotspot_in_archive(jvm, method) ? 0 : method_tag(jvm, scratch, constant, name);

    __u64 code = constant + layout->const_size;
    __u16 size = hotspot_field(&scratch->constant, layout->const_code_size);
    __u64 index = bytecode - code < size ? bytecode - code : saved_bytecode - code;
    push_java_frame(FRAME_WORD(WORD_HOTSPOT_INTERPRETED, method),
                    HOTSPOT_DETAIL(tag, index < size ? index : HOTSPOT_NO_POSITION));
    return true;
}

/* The address of the blob that holds `pc`, or 0. */
__noinline __u64 find_blob(__u64 pc)
{
    const struct hotspot_scratch *scratch = this_hotspot();
    if (!scratch)
        return 0;
    const struct hotspot_process *jvm = &scratch->jvm;
    const struct hotspot_heap *heap = NULL;
    for (int i = 0; i < HOTSPOT_MAX_HEAPS; i++)
        if (pc - jvm->heaps[i].start < jvm->heaps[i].size)
            heap = &jvm->heaps[i];
    if (!heap)
        return 0;
    __u64 segment = (pc - heap->start) >> heap->segment_bits;
    for (int hop = 0; hop < MAX_SEGMENT_HOPS; hop++) {
        __u8 back;
        if (read_user(&back, 1, heap->segment_map + segment) || back == FREE_SEGMENT)
            return 0;
        if (!back)
            return heap->start + (segment << heap->segment_bits) + jvm->layout.heap_block_size;
        segment -= back;
    }
    return 0;
}

/* Puts the blob that holds `pc` in `scratch`. */
static __always_inline bool read_blob(struct hotspot_scratch *scratch, __u64 pc)
{
    const struct hotspot_layout *layout = &scratch->jvm.layout;
    scratch->blob_address = find_blob(pc);
    if (!scratch->blob_address ||
        !read_header(&scratch->blob, layout->nmethod_size, scratch->blob_address))
        return false;
    __s32 words = hotspot_field(&scratch->blob, layout->blob_frame_size);
    scratch->frame_size = words > 0 ? words * sizeof(__u64) : 0;
    return true;
}

static __always_inline __u64 blob_part(const struct hotspot_scratch *scratch,
                                       const struct hotspot_part *part)
{
    return hotspot_part(&scratch->blob, scratch->blob_address, part);
}

static __always_inline bool blob_is_method(const struct hotspot_scratch *scratch)
{
    const struct hotspot_layout *layout = &scratch->jvm.layout;
    return (__u16)hotspot_field(&scratch->blob, layout->blob_header_size) == layout->nmethod_size;
}

/* Of the blob that was last read. A frame that is not `whole` has no position. */
__noinline int push_blob(bool whole)
{
    struct walk *walk = this_walk();
    const struct hotspot_scratch *scratch = this_hotspot();
    if (!walk || !scratch)
        return 0;
    const struct hotspot_layout *layout = &scratch->jvm.layout;
    const struct hotspot_header *blob = &scratch->blob;
    if (!blob_is_method(scratch)) {
        __u64 name = WORD_VALUE(hotspot_field(blob, layout->blob_name));
        return push_java_frame(FRAME_WORD(WORD_HOTSPOT_STUB, name), HOTSPOT_DETAIL(0, 0));
    }

    /* Deoptimisation redirects a return, and keeps the real address in the frame. */
    __u64 pc = walk->pc;
    if (!walk->interrupted && (pc == blob_part(scratch, &layout->deopt_handler) ||
                               pc == blob_part(scratch, &layout->deopt_mh_handler)))
        pc = stack_word(walk, walk->sp + (__s32)hotspot_field(blob, layout->nmethod_original_pc));
    __u64 offset = pc + walk->interrupted - blob_part(scratch, &layout->code);
    if (!whole || offset > HOTSPOT_NO_POSITION)
        offset = HOTSPOT_NO_POSITION;
    return push_java_frame(FRAME_WORD(WORD_HOTSPOT_COMPILED, scratch->blob_address),
                           HOTSPOT_DETAIL(hotspot_code_tag(layout, blob), offset));
}
