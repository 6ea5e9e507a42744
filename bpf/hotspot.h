/* What the agent tells the kernel about a HotSpot JVM, and the frames that come back. */
#pragma once

#include "bpf/records.h"

#define MAX_JVMS 1024
#define HOTSPOT_MAX_HEAPS 4
#define HOTSPOT_HEADER_BYTES 512 /* holds the header of a code blob, a ConstMethod or a pool */
#define HOTSPOT_TEXT_BYTES 1024  /* of a name or a line table, that count towards a tag */
#define HOTSPOT_TEXT_WORDS (HOTSPOT_TEXT_BYTES / 8)

/* Where a part of a code blob is: the offsets in its header of up to three fields, whose values add
 * up to the address. 0 leaves a field out, and with no pointer the sum starts from the blob. */
struct hotspot_part {
    __u16 pointer, offset, short_offset;
};

/* Offsets of fields and sizes of types, in bytes, as the JVM's own tables give them. */
struct hotspot_layout {
    __u32 heap_block_size;
    __u32 blob_name, blob_header_size, blob_frame_size, blob_oop_maps;
    __u32 nmethod_size, nmethod_id, nmethod_method, nmethod_original_pc;
    struct hotspot_part code, verified_entry, deopt_handler, deopt_mh_handler, scopes;
    __u32 method_const, const_size, const_pool, const_code_size, const_words, const_name;
    __u32 pool_size, pool_class, pool_length;
    __u32 pool_source_file, class_source_file; /* one of them is 0 */
    __u32 class_name, symbol_length, symbol_body;
    __u32 bytecode_slot;      /* how far below an interpreted frame's FP its position is saved */
    __u32 caller_sp_register; /* on entry to an interpreted method */
};

/* How to reach the frames that a virtual thread has left in the Java heap. */
struct hotspot_continuations {
    __u64 stubs_start, stubs_size; /* those that thaw frames; empty if all of this is unknown */
    __u64 enter_method;            /* Continuation.enterSpecial */
    __u64 reference_base;
    __u32 reference_size, reference_shift;
    __u32 tail; /* in a Continuation; the rest are in a StackChunk */
    __u32 owner, parent, size, sp, stack;
    __u32 bottom, argument_size; /* one of them is 0 */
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
    __u64 entries_start, entries_size; /* the interpreter's code that builds a frame */
    __u64 call_stub_return;            /* where Java returns to the C++ that called it */
    __u64 archive_start, archive_size; /* the classes of CDS, whose memory is never reused */
    struct hotspot_heap heaps[HOTSPOT_MAX_HEAPS];
    struct hotspot_layout layout;
    struct hotspot_continuations continuations;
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

/* The address of a part of the blob at `address`. */
static inline __u64 hotspot_part(const struct hotspot_header *blob, __u64 address,
                                 const struct hotspot_part *part)
{
    __u64 base = part->pointer ? hotspot_field(blob, part->pointer) : address;
    __s32 offset = part->offset ? hotspot_field(blob, part->offset) : 0;
    return base + offset +
           (part->short_offset ? (__u16)hotspot_field(blob, part->short_offset) : 0);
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
    WORD_HOTSPOT_STUB, /* the address of its name, or HOTSPOT_GAP */
};

#define HOTSPOT_GAP 1 /* stands for frames of a virtual thread that could not be read */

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
 * clears the oop maps, and a new nmethod has another vtable, deoptimisation handler or place for
 * its scopes from before it sets its own maps until it has set its id. */
static inline __u32 hotspot_code_tag(const struct hotspot_layout *layout,
                                     const struct hotspot_header *nmethod)
{
    __u64 hash = hotspot_mix(0, hotspot_field(nmethod, 0));
    hash = hotspot_mix(hash, hotspot_field(nmethod, layout->blob_oop_maps));
    hash = hotspot_mix(hash, hotspot_field(nmethod, layout->nmethod_method));
    hash = hotspot_mix(hash, hotspot_part(nmethod, 0, &layout->deopt_handler));
    hash = hotspot_mix(hash, hotspot_part(nmethod, 0, &layout->scopes));
    return hotspot_mix(hash, (__u32)hotspot_field(nmethod, layout->nmethod_id));
}
