#include "agent/elf/instruction.h"

#define X29 29
#define LINK_REGISTER 30
#define SP 31
#define SIZE 4

/* Pairs of instructions. */
#define SIGNAL_RETURN 0xd4000001d2801168 /* mov x8, #139; svc #0 */
#define THREAD_START 0xd63f0020a8c103e1  /* musl's: ldp x1, x0, [sp], #16; blr x1 */

static unsigned field(uint32_t word, unsigned lowest, unsigned width)
{
    return word >> lowest & ((1u << width) - 1);
}

static int64_t signed_field(uint32_t word, unsigned lowest, unsigned width)
{
    return (int64_t)((uint64_t)(word >> lowest) << (64 - width)) >> (64 - width);
}

/* A load or store of one or two registers, relative to SP. */
typedef struct {
    bool loads;
    int registers[2]; /* -1 for anything but a 64-bit general register */
    int64_t offset;
    enum {
        IN_PLACE,
        MOVE_SP_AFTER,
        MOVE_SP_BEFORE = 3
    } mode;
} Transfer;

static bool decode_transfer(uint32_t word, Transfer *transfer)
{
    bool is_vector = field(word, 26, 1);
    unsigned width = field(word, 30, 2);
    *transfer = (Transfer){.loads = field(word, 22, 1), .registers = {-1, -1}};
    if ((word & 0x3a000000) == 0x28000000) { /* stp, ldp */
        unsigned mode = field(word, 23, 2);
        transfer->mode = mode & 1 ? mode : IN_PLACE;
        transfer->offset = signed_field(word, 15, 7) * (4 << (is_vector ? width : width / 2));
        if (!is_vector && width == 2) {
            transfer->registers[0] = (int)field(word, 0, 5);
            transfer->registers[1] = (int)field(word, 10, 5);
        }
        return true;
    }
    if ((word & 0x3b200400) == 0x38000400) { /* str, ldr, moving the base */
        transfer->mode = field(word, 10, 2);
        transfer->offset = signed_field(word, 12, 9);
    } else if ((word & 0x3b000000) == 0x39000000) {
        transfer->offset = (int64_t)field(word, 10, 12) << width;
    } else {
        return false;
    }
    if (!is_vector && width == 3)
        transfer->registers[0] = (int)field(word, 0, 5);
    return true;
}

static void apply_transfer(const Transfer *transfer, FrameShape *shape)
{
    int64_t offset = transfer->mode == MOVE_SP_AFTER ? 0 : transfer->offset;
    for (int i = 0; i < 2; i++) {
        int reg = transfer->registers[i];
        int32_t depth = depth_after_adding(shape->sp, offset + 8 * i);
        if ((reg != X29 && reg != LINK_REGISTER) || depth == DEPTH_UNKNOWN)
            continue;
        int32_t *saved = reg == X29 ? &shape->saved_fp : &shape->saved_ra;
        if (!transfer->loads && !*saved) {
            *saved = depth;
        } else if (transfer->loads && *saved == depth) {
            *saved = 0;
            shape->fp = reg == X29 ? DEPTH_UNKNOWN : shape->fp;
        }
    }
    if (transfer->mode != IN_PLACE)
        shape->sp = depth_after_adding(shape->sp, transfer->offset);
}

static void apply(uint32_t word, FrameShape *shape)
{
    unsigned target = field(word, 0, 5), source = field(word, 5, 5);
    Transfer transfer;
    if ((word & 0xbf800000) == 0x91000000) { /* add or sub of a constant, and mov to or from SP */
        int64_t amount = (int64_t)field(word, 10, 12) << (field(word, 22, 1) ? 12 : 0);
        int32_t depth = source == SP ? shape->sp : source == X29 ? shape->fp : DEPTH_UNKNOWN;
        depth = depth_after_adding(depth, field(word, 30, 1) ? -amount : amount);
        if (target == SP)
            shape->sp = depth;
        else if (target == X29)
            shape->fp = depth;
    } else if ((word & 0xbfe00000) == 0x8b200000 || (word & 0xff800000) == 0x92000000) {
        if (target == SP) /* add or sub of a register, or alignment */
            shape->sp = DEPTH_UNKNOWN;
    } else if (source == SP && decode_transfer(word, &transfer)) {
        apply_transfer(&transfer, shape);
    }
}

Instruction instruction_step_arm64(Span code, uint64_t address, FrameShape *shape)
{
    uint64_t pair = span_uint(code, 0, 8);
    if (pair == SIGNAL_RETURN)
        return (Instruction){2 * SIZE, FLOW_SIGNAL_RETURN};
    shape->is_root |= pair == THREAD_START;

    uint32_t word = span_uint(code, 0, SIZE);
    if ((word & 0x7c000000) == 0x14000000) /* b, bl */
        return (Instruction){SIZE, word >> 31 ? FLOW_CALL : FLOW_JUMP,
                             address + signed_field(word, 0, 26) * SIZE};
    if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) /* b.cond, cbz */
        return (Instruction){SIZE, FLOW_BRANCH, address + signed_field(word, 5, 19) * SIZE};
    if ((word & 0x7e000000) == 0x36000000) /* tbz */
        return (Instruction){SIZE, FLOW_BRANCH, address + signed_field(word, 5, 14) * SIZE};
    if ((word & 0xff9f0000) == 0xd61f0000) { /* br, blr, ret */
        static const Flow flows[] = {FLOW_INDIRECT_JUMP, FLOW_CALL, FLOW_RETURN, FLOW_STOP};
        return (Instruction){SIZE, flows[field(word, 21, 2)]};
    }
    if ((word & 0xffe00000) == 0xd4200000) /* brk */
        return (Instruction){SIZE, FLOW_STOP};
    if (word == 0xd503201f || !word)
        return (Instruction){SIZE, FLOW_PADDING};
    apply(word, shape);
    return (Instruction){SIZE, FLOW_NEXT};
}
