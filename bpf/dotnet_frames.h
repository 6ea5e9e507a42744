/* Turns .NET's unwind information, which has Windows' format on every system, into rules. The
 * walker does that for code that the JIT has made, and agent/unwind for ReadyToRun code.
 *
 * The information lists what a prologue does, last thing first. The work goes in small steps on
 * one struct, since that is how BPF loops. */
#pragma once

#include "bpf/dotnet.h"
#include "bpf/unwind_rule.h"

#define DOTNET_INFO_BYTES 256
#define DOTNET_EPILOGUE_BYTES 24 /* on x86-64, from its first pop */
#define DOTNET_MAX_STEPS DOTNET_INFO_BYTES
#define NOT_SAVED 0x80000000U

enum dotnet_task {
    UNDO_X86_64,
    POP_X86_64,
    FIND_EPILOGUE_ARM64,
    UNDO_ARM64,
};

struct dotnet_frame {
    /* The information, or for POP_X86_64 the code. A step may look a word past the end. */
    __u8 bytes[DOTNET_INFO_BYTES + 8];
    __u32 task;
    __u32 at, end;
    __u32 offset;      /* of the instruction, in its function */
    __u32 skip, count; /* on arm64: codes whose instructions have not run, and all codes */
    __u32 epilogue;    /* on arm64: the scope of the last that starts by `offset`, or 0 */
    __u32 kind;        /* says which register the following are distances from */
    __u32 height, fp_at, ra_at;
};

/* Whoever includes this defines it, to call dotnet_step until that returns false. */
DOTNET_INLINE void dotnet_run(struct dotnet_frame *frame);

DOTNET_INLINE __u32 dotnet_bytes_at(const struct dotnet_frame *frame, __u32 at)
{
    const __u8 *bytes = &frame->bytes[at & (DOTNET_INFO_BYTES - 1)];
    return bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (__u32)bytes[3] << 24;
}

DOTNET_INLINE void dotnet_hang_from_fp(struct dotnet_frame *frame, __u32 distance)
{
    frame->kind = UNWIND_FP;
    frame->height = -distance;
}

DOTNET_INLINE bool dotnet_undo_x86_64(struct dotnet_frame *frame)
{
    enum {
        PUSH = 0,
        ALLOCATE_LARGE = 1,
        ALLOCATE_SMALL = 2,
        SET_FP = 3,
        SET_FP_LARGE = 11,
        RBP = 5
    };
    __u32 code = dotnet_bytes_at(frame, frame->at), operand = dotnet_bytes_at(frame, frame->at + 2);
    __u32 operation = code >> 8 & 15, detail = code >> 12 & 15;
    __u32 slots = 0x0000303200321121ULL >> 4 * operation & 15;
    if (!slots) {
        frame->kind = UNWIND_NO_INFO;
        return false;
    }
    frame->at += 2 * (slots + (operation == ALLOCATE_LARGE && detail));
    if ((code & 0xff) > frame->offset)
        return true;
    if (operation == PUSH && detail == RBP)
        frame->fp_at = frame->height;
    if (operation == PUSH)
        frame->height += 8;
    else if (operation == ALLOCATE_SMALL)
        frame->height += 8 * detail + 8;
    else if (operation == ALLOCATE_LARGE)
        frame->height += detail ? operand : 8 * (operand & 0xffff);
    else if (operation == SET_FP)
        dotnet_hang_from_fp(frame, frame->bytes[3] & 0xf0);
    else if (operation == SET_FP_LARGE)
        dotnet_hang_from_fp(frame, 16 * operand);
    return true;
}

DOTNET_INLINE bool dotnet_pop_x86_64(struct dotnet_frame *frame)
{
    __u32 code = dotnet_bytes_at(frame, frame->at);
    bool extended = (code & 0xf8ff) == 0x5841;
    if (!extended && (code & 0xf8) != 0x58)
        return false;
    if ((code & 0xff) == 0x5d)
        frame->fp_at = frame->height;
    frame->height += 8;
    frame->at += 1 + extended;
    return true;
}

#define ARM64_SCOPE_START(scope) (4 * ((scope)&0x3ffff))
#define ARM64_SCOPE_CODES(scope) ((scope) >> 22)

DOTNET_INLINE bool dotnet_find_epilogue_arm64(struct dotnet_frame *frame)
{
    __u32 scope = dotnet_bytes_at(frame, frame->at);
    if (ARM64_SCOPE_START(scope) > frame->offset)
        return false;
    frame->epilogue = scope;
    frame->at += 4;
    return true;
}

/* Each code stands for one instruction. */
DOTNET_INLINE bool dotnet_undo_arm64(struct dotnet_frame *frame)
{
    enum {
        ALLOCATE_LARGE = 0xe0,
        SET_FP = 0xe1,
        ADD_FP = 0xe2,
        END = 0xe4
    };
    __u32 all = __builtin_bswap32(dotnet_bytes_at(frame, frame->at));
    __u32 code = all >> 24, next = all >> 16 & 0xff;
    if (code == END)
        return false;
    frame->at += code == ALLOCATE_LARGE ? 4 : code >> 5 == 6 || code == ADD_FP ? 2 : 1;
    frame->count++;
    if (frame->skip) {
        frame->skip--;
        return true;
    }
    if (code >> 6 == 1 || code >> 6 == 2) { /* FP and LR, at an offset or pushed */
        frame->fp_at = frame->height + (code >> 6 == 1 ? 8 * (code & 63) : 0);
        frame->ra_at = frame->fp_at + 8;
    }
    if (code < 0x20)
        frame->height += 16 * code;
    else if (code < 0x40)
        frame->height += 8 * (code & 31);
    else if (code >> 6 == 2)
        frame->height += 8 * (code & 63) + 8;
    else if (code >> 3 == 0x18)
        frame->height += 16 * (all >> 16 & 0x7ff);
    else if (code >> 2 == 0x33 || code >> 1 == 0x6d) /* a pair is pushed */
        frame->height += 8 * (next & 63) + 8;
    else if (code >> 1 == 0x6a || code == 0xde) /* one register is */
        frame->height += 8 * (next & 31) + 8;
    else if (code == ALLOCATE_LARGE)
        frame->height += 16 * (all & 0xffffff);
    else if (code == SET_FP || code == ADD_FP)
        dotnet_hang_from_fp(frame, code == ADD_FP ? 8 * next : 0);
    return true;
}

DOTNET_INLINE bool dotnet_step(struct dotnet_frame *frame, bool is_arm64)
{
    if (frame->at >= frame->end)
        return false;
    if (is_arm64)
        return frame->task == UNDO_ARM64 ? dotnet_undo_arm64(frame)
                                         : dotnet_find_epilogue_arm64(frame);
    return frame->task == UNDO_X86_64 ? dotnet_undo_x86_64(frame) : dotnet_pop_x86_64(frame);
}

DOTNET_INLINE void dotnet_begin(struct dotnet_frame *frame, enum dotnet_task task, __u32 at,
                                __u32 end, __u32 skip)
{
    frame->task = task;
    frame->at = at;
    frame->end = end;
    frame->skip = skip;
    frame->count = frame->height = 0;
    frame->kind = UNWIND_SP;
    frame->fp_at = frame->ra_at = NOT_SAVED;
    dotnet_run(frame);
}

/* On arm64, from the information's first 8 bytes. */
struct dotnet_arm64_parts {
    __u32 length;             /* of the function */
    __u32 scopes, codes, end; /* where they are in the information */
    bool one_epilogue;        /* which ends the function, and has no scope */
    __u32 its_codes;
};

DOTNET_INLINE struct dotnet_arm64_parts dotnet_arm64_parts(__u64 header)
{
    bool extended = !((__u32)header >> 22), one_epilogue = header >> 21 & 1;
    __u32 epilogues = extended ? header >> 32 & 0xffff : header >> 22 & 31;
    __u32 words = extended ? header >> 48 & 0xff : header >> 27 & 31;
    __u32 scopes = extended ? 8 : 4, codes = scopes + (one_epilogue ? 0 : 4 * epilogues);
    return (struct dotnet_arm64_parts){ARM64_SCOPE_START(header), scopes,       codes,
                                       codes + 4 * words,         one_epilogue, epilogues};
}

/* The information's size, from its first 8 bytes. */
DOTNET_INLINE __u32 dotnet_info_size(__u64 header, bool is_arm64)
{
    return is_arm64 ? dotnet_arm64_parts(header).end : 4 + 2 * (header >> 16 & 0xff);
}

DOTNET_INLINE __u64 dotnet_info_header(const struct dotnet_frame *frame)
{
    return dotnet_bytes_at(frame, 0) | (__u64)dotnet_bytes_at(frame, 4) << 32;
}

DOTNET_INLINE bool dotnet_undo_epilogue_arm64(struct dotnet_frame *frame,
                                              const struct dotnet_arm64_parts *parts)
{
    __u32 start, codes;
    if (parts->one_epilogue) {
        codes = parts->codes + parts->its_codes;
        dotnet_begin(frame, UNDO_ARM64, codes, parts->end, ~0U);
        start = parts->length - 4 * frame->count - 4;
    } else {
        frame->epilogue = 0;
        dotnet_begin(frame, FIND_EPILOGUE_ARM64, parts->scopes, parts->codes, 0);
        start = ARM64_SCOPE_START(frame->epilogue);
        codes = parts->codes + ARM64_SCOPE_CODES(frame->epilogue);
    }
    if (!start || start > frame->offset)
        return false;
    dotnet_begin(frame, UNDO_ARM64, codes, parts->end, (frame->offset - start) / 4);
    return !frame->skip;
}

/* Works out the frame at `offset`, from the information in `bytes`. On x86-64 that says nothing of
 * epilogues. */
DOTNET_INLINE void dotnet_undo(struct dotnet_frame *frame, __u32 offset, bool is_arm64)
{
    __u64 header = dotnet_info_header(frame);
    frame->offset = offset;
    if (!is_arm64) {
        dotnet_begin(frame, UNDO_X86_64, 4, dotnet_info_size(header, false), 0);
        return;
    }
    struct dotnet_arm64_parts parts = dotnet_arm64_parts(header);
    if (dotnet_undo_epilogue_arm64(frame, &parts))
        return;
    dotnet_begin(frame, UNDO_ARM64, parts.codes, parts.end, 0);
    if (frame->count > offset / 4)
        dotnet_begin(frame, UNDO_ARM64, parts.codes, parts.end, frame->count - offset / 4);
}

/* Whether the x86-64 code in `bytes` only pops registers and leaves its function, which has
 * `length` bytes. If so, this has worked out the frame. A jump through a register or memory has
 * a prefix that it does not need, to say that it leaves. */
DOTNET_INLINE bool dotnet_undo_epilogue_x86_64(struct dotnet_frame *frame, __u32 offset,
                                               __u32 length)
{
    dotnet_begin(frame, POP_X86_64, 0, DOTNET_EPILOGUE_BYTES - 5, 0);
    __u32 code = dotnet_bytes_at(frame, frame->at);
    if ((code & 0xff) == 0xe9)
        return offset + frame->at + 5 + dotnet_bytes_at(frame, frame->at + 1) >= length;
    return (code & 0xff) == 0xc3 || (code & 0xffff) == 0x25ff || (code & 0x38fff8) == 0x20ff48;
}

/* For the frame that was last worked out. */
DOTNET_INLINE struct unwind_rule dotnet_rule(const struct dotnet_frame *frame, bool is_arm64)
{
    if (frame->kind == UNWIND_NO_INFO)
        return (struct unwind_rule){.kind = UNWIND_NO_INFO};
    __u32 cfa = frame->height + (is_arm64 ? 0 : 8), ra_at = is_arm64 ? frame->ra_at : frame->height;
    return (struct unwind_rule){
        .kind = frame->kind,
        .cfa_offset = (__s32)cfa,
        .fp_offset = frame->fp_at == NOT_SAVED ? 0 : (__s32)(frame->fp_at - cfa),
        .ra_offset = ra_at == NOT_SAVED ? 0 : (__s32)(ra_at - cfa),
    };
}
