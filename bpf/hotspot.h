/* What the agent tells the kernel about a HotSpot JVM, and the frames that come back. */
#pragma once

#include "bpf/records.h"

#define MAX_JVMS 1024
#define HOTSPOT_MAX_HEAPS 3
#define HOTSPOT_BLOB_BYTES 512 /* holds the header of any code blob */
#define HOTSPOT_CONST_METHOD_BYTES 64

/* Offsets of fields and sizes of types, in bytes, as the JVM's own tables give them. */
struct hotspot_layout {
    __u32 heap_block_size;
    __u32 blob_name, blob_header_size, blob_frame_size, blob_code_begin;
    __u32 nmethod_size, nmethod_id, nmethod_verified_entry;
    __u32 nmethod_deopt_handler, nmethod_deopt_mh_handler, nmethod_original_pc;
    __u32 method_const, const_size, const_pool, const_code_size, const_number;
    __u32 pool_class, class_name, symbol_hash, symbol_length, symbol_body;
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
    __u64 call_stub_return; /* where Java returns to the C++ that called it */
    struct hotspot_heap heaps[HOTSPOT_MAX_HEAPS];
    struct hotspot_layout layout;
};

/* A Java frame is two words: one of these, then a WORD_DETAIL. */
enum {
    WORD_HOTSPOT_INTERPRETED = 0x20, /* the Method */
    WORD_HOTSPOT_COMPILED,           /* the nmethod */
    WORD_HOTSPOT_STUB,               /* the address of its name */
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

/* An nmethod's tag is its compile id. A Method's comes from its class's name, by the random upper
 * half of its hash and its last four bytes, and from its number in the class. */
#define HOTSPOT_METHOD_TAG(name_hash, name_end, number)                                            \
    ((((__u32)(name_hash)&0xffff0000U) ^ (__u32)(name_end)*0x9e3779b1U) + (__u16)(number))
