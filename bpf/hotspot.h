/* What the agent tells the kernel about a HotSpot JVM, and the frames that come back. */
#pragma once

#include "bpf/records.h"

#define MAX_JVMS 1024
#define HOTSPOT_MAX_HEAPS 3
#define HOTSPOT_HEADER_BYTES 512 /* holds the header of a code blob, a ConstMethod or a pool */
#define HOTSPOT_TEXT_BYTES 1024  /* of a name or a line table, that count towards a tag */
#define HOTSPOT_TEXT_WORDS (HOTSPOT_TEXT_BYTES / 8)

/* Offsets of fields and sizes of types, in bytes, as the JVM's own tables give them. */
struct hotspot_layout {
    __u32 heap_block_size;
    __u32 blob_name, blob_header_size, blob_frame_size, blob_code_begin, blob_oop_maps;
    __u32 nmethod_size, nmethod_id, nmethod_method, nmethod_verified_entry;
    __u32 nmethod_deopt_handler, nmethod_deopt_mh_handler, nmethod_original_pc;
    __u32 method_const, const_size, const_pool, const_code_size, const_words, const_name;
    __u32 pool_size, pool_class, pool_length, pool_source_file;
    __u32 class_name, symbol_length, symbol_body;
};

/* A part of the code cache. Its map has a byte for each segment: how many segments to go back
 * towards the start of the block. */
struct hotspot_heap {
    __u64 start, size;
    __u64 segment_map;
    __u64 segment_bits;
};

struct hotspot_process {
    __u64 code_start, code_size;
    __u64 interpreter_start, interpreter_size;
    __u64 call_stub_return;            /* where Java returns to the C++ that called it */
    __u64 archive_start, archive_size; /* the classes of CDS, whose memory is never reused */
    struct hotspot_heap heaps[HOTSPOT_MAX_HEAPS];
    struct hotspot_layout layout;
};

/* A copy of the start of one of the JVM's objects. */
struct hotspot_header {
    __u8 bytes[HOTSPOT_HEADER_BYTES + sizeof(__u64)];
};

/* The eight bytes at `offset`. A cast gives a narrower field. */
static inline __u64 hotspot_field(const struct hotspot_header *header, __u32 offset)
{
    __u64 value;
#ifdef __bpf__ /* where a copy would be made a byte at a time */
    value = *(const __u64 *)&header->bytes[offset & (HOTSPOT_HEADER_BYTES - 1)];
#else
    __builtin_memcpy(&value, &header->bytes[offset & (HOTSPOT_HEADER_BYTES - 1)], sizeof value);
#endif
    return value;
}

static inline bool hotspot_in_archive(const struct hotspot_process *jvm, __u64 address)
{
    return address - jvm->archive_start < jvm->archive_size;
}

/* The size of what follows a ConstMethod's bytecodes, which starts with its line table. */
static inline __u64 hotspot_tables_size(const struct hotspot_layout *layout,
                                        const struct hotspot_header *constant)
{
    __u64 start = layout->const_size + (__u16)hotspot_field(constant, layout->const_code_size);
    __u64 end = (__u32)hotspot_field(constant, layout->const_words) * sizeof(__u64);
    return end > start ? end - start : 0;
}

/* A Java frame is two words: one of these, then a WORD_DETAIL. */
enum {
    WORD_HOTSPOT_INTERPRETED = FIRST_WORD_OF(RUNTIME_HOTSPOT), /* the Method */
    WORD_HOTSPOT_COMPILED,                                     /* the nmethod */
    WORD_HOTSPOT_STUB,                                         /* the address of its name */
};

/* The JVM reuses the memory of methods and of code, so a frame carries a `tag` that tells one
 * tenant from the next. `position` is the bytecode's index, or the offset in the code that follows
 * the instruction. */
#define HOTSPOT_POSITION_BITS 24
#define HOTSPOT_NO_POSITION ((1U << HOTSPOT_POSITION_BITS) - 1)
#define HOTSPOT_DETAIL(tag, position)                                                              \
    FRAME_WORD(WORD_DETAIL,                                                                        \
               (__u64)(tag) << HOTSPOT_POSITION_BITS | ((position)&HOTSPOT_NO_POSITION))
#define HOTSPOT_TAG(detail) ((__u32)((detail) >> HOTSPOT_POSITION_BITS))
#define HOTSPOT_POSITION(detail) ((__u32)(detail)&HOTSPOT_NO_POSITION)

static inline __u64 hotspot_mix(__u64 hash, __u64 word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL + 1;
    return hash ^ hash >> 32;
}

/* A Method has no id, and the next one at its address can be in a class of the same name. So its
 * tag is a hash of all that is shown: its class's name, its own, its file's, and its line table,
 * in that order. A name in the archive counts by its address, and a Method there has the tag 0,
 * since BPF cannot read pages that the JVM has never touched.
 *
 * This adds one such text. Its last word in `words` is padded with zeros. */
static inline __u64 hotspot_mix_text(__u64 hash, const __u64 *words, __u64 size)
{
    hash = hotspot_mix(hash, size);
    for (__u64 i = 0; i < HOTSPOT_TEXT_WORDS && i * sizeof *words < size; i++)
        hash = hotspot_mix(hash, words[i]);
    return hash;
}

/* An nmethod's tag holds only while the Methods that it points to exist. The compile id alone does
 * not: it stays in freed memory, and the next blob there overwrites it late or never. But freeing
 * clears the oop maps, and a new nmethod has another vtable or deoptimisation handler from before
 * it sets its own maps until it has set its id. */
static inline __u32 hotspot_code_tag(const struct hotspot_layout *layout,
                                     const struct hotspot_header *nmethod)
{
    __u64 hash = hotspot_mix(0, hotspot_field(nmethod, 0));
    hash = hotspot_mix(hash, hotspot_field(nmethod, layout->blob_oop_maps));
    hash = hotspot_mix(hash, hotspot_field(nmethod, layout->nmethod_method));
    hash = hotspot_mix(hash, hotspot_field(nmethod, layout->nmethod_deopt_handler));
    return hotspot_mix(hash, (__u32)hotspot_field(nmethod, layout->nmethod_id));
}
