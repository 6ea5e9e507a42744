/* Registers and signal frames on arm64. */
#pragma once

#include "bpf/types.h"

/* Indexes into struct pt_regs, taken as words. */
enum {
    REGISTER_FP = 29,
    REGISTER_LR = 30,
    REGISTER_SP = 31,
    REGISTER_PC = 32,
    REGISTER_MODE = 33, /* PSTATE */
    REGISTER_COUNT = 34,
};

#define HAS_LINK_REGISTER true

/* A frame record may sit anywhere in its frame. */
#define FRAME_RECORD_GIVES_SP false

/* Byte offsets from SP when a handler has returned to its trampoline. The mark is the magic number
 * and size of the saved floating-point state. */
enum {
    SIGNAL_FRAME_FP = 544,
    SIGNAL_FRAME_LR = 552,
    SIGNAL_FRAME_SP = 560,
    SIGNAL_FRAME_PC = 568,
    SIGNAL_FRAME_MARK = 592,
};

#define SIGNAL_MARK 0x0000021046508001ULL

static __always_inline __u32 register_index(__u32 dwarf)
{
    return dwarf <= REGISTER_SP ? dwarf : REGISTER_COUNT;
}

static __always_inline bool is_32_bit(const __u64 *registers)
{
    return registers[REGISTER_MODE] & 0x10;
}

/* Pointer authentication signs a return address in its top bits. */
static __always_inline __u64 code_address(__u64 return_address)
{
    return return_address & ((1ULL << 48) - 1);
}
