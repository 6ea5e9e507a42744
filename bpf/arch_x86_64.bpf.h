/* Registers and signal frames on x86-64. */
#pragma once

#include "bpf/types.h"

/* Indexes into struct pt_regs, taken as words. */
enum {
    REGISTER_FP = 4,
    REGISTER_PC = 16,
    REGISTER_MODE = 17, /* CS */
    REGISTER_SP = 19,
    REGISTER_COUNT = 20,
    REGISTER_LR = REGISTER_PC, /* there is none */
};

#define HAS_LINK_REGISTER false

/* A frame record sits at the top of its frame, so following it also gives the caller's SP. */
#define FRAME_RECORD_GIVES_SP true

/* Byte offsets from SP when a handler has returned to its trampoline. The mark is the saved code
 * and stack segments. */
enum {
    SIGNAL_FRAME_FP = 120,
    SIGNAL_FRAME_SP = 160,
    SIGNAL_FRAME_PC = 168,
    SIGNAL_FRAME_LR = SIGNAL_FRAME_PC,
    SIGNAL_FRAME_MARK = 184,
};

#define SIGNAL_MARK 0x002b000000000033ULL

/* The index of a DWARF register: rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, then r8 to r15. */
static __always_inline __u32 register_index(__u32 dwarf)
{
    if (dwarf > 15)
        return REGISTER_COUNT;
    return dwarf == 7 ? REGISTER_SP : (0x0123678904ed5bcaULL >> (4 * dwarf)) & 15;
}

static __always_inline bool is_32_bit(const __u64 *registers)
{
    return (__u16)registers[REGISTER_MODE] == 0x23;
}

static __always_inline __u64 code_address(__u64 return_address)
{
    return return_address;
}
