/* How to get from a frame to its caller. agent/unwind derives rows and rules from a binary, the
 * sampler packs them for the kernel (native_table.h), and the native unwinder follows them.
 *
 * The CFA is the caller's stack pointer. FP is rbp on x86-64 and x29 on arm64. */
#pragma once

#include "bpf/types.h"

enum unwind_kind {
    UNWIND_NO_INFO,     /* follow the frame pointer */
    UNWIND_END,         /* the thread's entry point, which has no caller */
    UNWIND_SP,          /* CFA = SP + cfa_offset */
    UNWIND_FP,          /* CFA = FP + cfa_offset */
    UNWIND_REGISTER,    /* CFA = the DWARF register `reg` + cfa_offset */
    UNWIND_SP_INDIRECT, /* CFA = *(SP + cfa_offset) + addend */
    UNWIND_SP_INDEXED,  /* CFA = *(SP + cfa_offset + 8 * the register `reg`) + addend */
    UNWIND_FP_INDIRECT, /* CFA = *(FP + cfa_offset) + addend, and the caller's FP is *FP */
    UNWIND_GO_TO_C,     /* as UNWIND_FP, in Go's asmcgocall on arm64, which has replaced FP */
    UNWIND_PLT,         /* CFA = SP + cfa_offset, and 8 more where (PC & 15) >= addend */
    UNWIND_SIGNAL,      /* the kernel's signal frame is at SP, and holds the registers */
    UNWIND_GO_SWITCH,   /* CFA = FP + 8 if FP points at a return address; else as UNWIND_NO_INFO */
    UNWIND_SP_LINKED,   /* as UNWIND_SP, but the return address is in the register `reg` */
};

/* Fields that a kind does not use are 0, so that equal rules are equal bytes. */
struct unwind_rule {
    __s32 cfa_offset;
    __s32 fp_offset; /* the caller's FP is at CFA + this; 0 if FP still holds it */
    __s32 ra_offset; /* the return address is at CFA + this; 0 if LR still holds it (arm64) */
    __u8 kind;
    __u8 reg;
    __s16 addend;
};

#define UNWIND_MAX_RULES 65536

/* A row holds from its ELF address to the next row's. Rows are sorted by address, a gap in the
 * information starts with an UNWIND_NO_INFO row, and so does what follows the last function. */
struct unwind_row {
    __u32 address;
    __u32 rule; /* an index into the binary's distinct rules */
};
