#include <glib.h>

#include "agent/elf/instruction.h"

#define RDX 2
#define RSP 4
#define RBP 5
#define RSI 6
#define RDI 7
#define REX_W 8
#define REX_R 4
#define REX_B 1
#define MAX_INSTRUCTION_SIZE 15

/* What follows each opcode, a line for every sixteen:
 *   . nothing    m a ModRM operand    b, w, z, o an immediate of 1, 2, 4 (or 2) and 8 bytes
 *   B, Z both    v like z, but 8 with REX.W    g like B or Z for `test`, else like m
 *   e three bytes    p this is a prefix    x invalid, or an escape that is handled apart */
/* clang-format off */
static const char ONE_BYTE_FORMS[] =
    "mmmmbzxxmmmmbzxx" "mmmmbzxxmmmmbzxx" "mmmmbzpxmmmmbzpx" "mmmmbzpxmmmmbzpx"
    "pppppppppppppppp" "................" "xxxmppppzZbB...." "bbbbbbbbbbbbbbbb"
    "BZxBmmmmmmmmmmmm" "..........x....." "oooo....bz......" "bbbbbbbbvvvvvvvv"
    "BBw.xxBZe.w..bx." "mmmmxxx.mmmmmmmm" "bbbbbbbbzzxb...." "p.pp..gg......mm";
static const char TWO_BYTE_FORMS[] =
    "mmmmx.....x.xm.B" "mmmmmmmmmmmmmmmm" "mmmmxxxxmmmmmmmm" "......x.xxxxxxxx"
    "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "BBBBmmm.mmmmmmmm"
    "zzzzzzzzzzzzzzzz" "mmmmmmmmmmmmmmmm" "...mBmxx...mBmmm" "mmmmmmmmmmBmmmmm"
    "mmBmBBBm........" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm";
/* clang-format on */

typedef struct {
    unsigned map; /* 0 for one-byte opcodes, 1 after 0f, 2 after 0f 38, 3 after 0f 3a */
    unsigned opcode, rex;
    bool narrow; /* has the operand-size prefix */
    unsigned extension;
    int reg, direct, base; /* registers; `direct` or `base` is the other operand, or -1 */
    int64_t displacement, immediate;
} Decoded;

static int64_t read_signed(Cursor *cursor, size_t size)
{
    unsigned unused_bits = 64 - 8 * size;
    return size ? (int64_t)(cursor_uint(cursor, size) << unused_bits) >> unused_bits : 0;
}

static char read_opcode(Cursor *cursor, Decoded *decoded)
{
    unsigned byte;
    while (ONE_BYTE_FORMS[byte = cursor_uint(cursor, 1)] == 'p') {
        decoded->narrow |= byte == 0x66;
        decoded->rex = byte >> 4 == 4 ? byte : 0;
    }
    if (byte == 0x0f) {
        byte = cursor_uint(cursor, 1);
        decoded->map = byte == 0x38 ? 2 : byte == 0x3a ? 3 : 1;
        byte = decoded->map > 1 ? cursor_uint(cursor, 1) : byte;
    } else if (byte == 0xc5 || byte == 0xc4 || byte == 0x62) { /* VEX and EVEX */
        unsigned prefix = cursor_uint(cursor, byte == 0xc5 ? 1 : byte == 0xc4 ? 2 : 3);
        decoded->map = byte == 0xc5 ? 1 : MAX(prefix & 7, 1);
        byte = cursor_uint(cursor, 1);
    }
    decoded->opcode = byte;
    if (decoded->map > 1)
        return decoded->map == 3 ? 'B' : 'm';
    return (decoded->map ? TWO_BYTE_FORMS : ONE_BYTE_FORMS)[byte];
}

static void read_operands(Cursor *cursor, Decoded *decoded)
{
    unsigned modrm = cursor_uint(cursor, 1), mode = modrm >> 6, low = modrm & 7;
    decoded->extension = modrm >> 3 & 7;
    decoded->reg = (int)decoded->extension + (decoded->rex & REX_R ? 8 : 0);
    int high = decoded->rex & REX_B ? 8 : 0;
    if (mode == 3) {
        decoded->direct = (int)low + high;
        return;
    }
    bool indexed = false;
    if (low == RSP) {
        unsigned sib = cursor_uint(cursor, 1);
        low = sib & 7;
        indexed = (sib >> 3 & 7) != RSP;
    }
    bool has_base = mode || low != RBP;
    decoded->base = has_base && !indexed ? (int)low + high : -1;
    decoded->displacement = read_signed(cursor, mode == 1 ? 1 : mode == 2 || !has_base ? 4 : 0);
}

static size_t immediate_size(char form, const Decoded *decoded)
{
    size_t full = decoded->narrow && !(decoded->rex & REX_W) ? 2 : 4;
    switch (g_ascii_tolower(form)) {
    case 'b':
        return 1;
    case 'w':
        return 2;
    case 'e':
        return 3;
    case 'z':
        return full;
    case 'v':
        return decoded->rex & REX_W ? 8 : full;
    case 'o':
        return 8;
    case 'g':
        return decoded->extension > 1 ? 0 : decoded->opcode & 1 ? full : 1;
    default:
        return 0;
    }
}

static Flow flow_of(const Decoded *decoded)
{
    unsigned opcode = decoded->map << 8 | decoded->opcode;
    if (opcode >> 4 == 0x07 || opcode >> 4 == 0x18 || (opcode >= 0xe0 && opcode <= 0xe3))
        return FLOW_BRANCH;
    if (opcode == 0xe8 || (opcode == 0xff && decoded->extension == 2))
        return FLOW_CALL;
    if (opcode == 0xe9 || opcode == 0xeb)
        return FLOW_JUMP;
    if (opcode == 0xff && decoded->extension == 4)
        return FLOW_INDIRECT_JUMP;
    if (opcode == 0xc3 || opcode == 0xc2)
        return FLOW_RETURN;
    if (opcode == 0xf4 || opcode == 0x10b) /* hlt, ud2 */
        return FLOW_STOP;
    bool is_nop = (opcode == 0x90 && !decoded->rex) || opcode == 0x11f;
    return is_nop || opcode == 0xcc ? FLOW_PADDING : FLOW_NEXT;
}

/* The value of `ra_popped` for a register that a system call keeps but a caller does not need. */
static int32_t scratch_register(int reg)
{
    return reg == RDX ? 1 + 1 : reg == RSI ? 1 + 4 : reg == RDI ? 1 + 5 : 0;
}

static void push(FrameShape *shape, int reg)
{
    shape->sp = depth_after_adding(shape->sp, -8);
    if (shape->ra_popped && shape->ra_popped == scratch_register(reg)) {
        shape->saved_ra = shape->sp;
        shape->ra_popped = 0;
    }
    if (reg == RBP && !shape->saved_fp && shape->sp != DEPTH_UNKNOWN)
        shape->saved_fp = shape->sp;
}

static void pop(FrameShape *shape, int reg)
{
    if (shape->saved_ra && shape->saved_ra == shape->sp && scratch_register(reg)) {
        shape->saved_ra = 0;
        shape->ra_popped = scratch_register(reg);
    }
    if (reg == RBP && shape->saved_fp == shape->sp) {
        shape->saved_fp = 0;
        shape->fp = DEPTH_UNKNOWN;
    }
    shape->sp = depth_after_adding(shape->sp, 8);
}

/* `target` = `source` + `offset`, of which only the stack and frame pointers matter. */
static void assign(FrameShape *shape, int target, int source, int64_t offset)
{
    int32_t depth = source == RSP ? shape->sp : source == RBP ? shape->fp : DEPTH_UNKNOWN;
    if (target == RSP)
        shape->sp = depth_after_adding(depth, offset);
    else if (target == RBP)
        shape->fp = depth_after_adding(depth, offset);
}

static void apply(const Decoded *decoded, FrameShape *shape)
{
    enum {
        ADD = 0,
        SUB = 5,
        PUSH = 6,
        CMP = 7
    };
    unsigned opcode = decoded->opcode, extension = decoded->extension;
    int in_opcode = (int)(opcode & 7) + (decoded->rex & REX_B ? 8 : 0);
    if (opcode >> 3 == 0x50 >> 3) {
        push(shape, in_opcode);
    } else if (opcode >> 3 == 0x58 >> 3) {
        pop(shape, in_opcode);
    } else if (opcode == 0x68 || opcode == 0x6a || opcode == 0x9c ||
               (opcode == 0xff && extension == PUSH)) {
        push(shape, -1);
    } else if (opcode == 0x8f || opcode == 0x9d) {
        pop(shape, -1);
    } else if (opcode == 0xc9) { /* leave */
        assign(shape, RSP, RBP, 0);
        pop(shape, RBP);
    } else if (!(decoded->rex & REX_W)) {
        return;
    } else if ((opcode == 0x81 || opcode == 0x83) && extension != CMP) {
        assign(shape, decoded->direct, extension == ADD || extension == SUB ? decoded->direct : -1,
               extension == SUB ? -decoded->immediate : decoded->immediate);
    } else if (opcode == 0x89) { /* mov */
        assign(shape, decoded->direct, decoded->reg, 0);
    } else if (opcode == 0x8b) {
        assign(shape, decoded->reg, decoded->direct, 0);
    } else if (opcode == 0x8d) { /* lea */
        assign(shape, decoded->reg, decoded->base, decoded->displacement);
    } else if (opcode < 0x38 && (opcode & 5) == 1) { /* arithmetic on two operands */
        assign(shape, opcode & 2 ? decoded->reg : decoded->direct, -1, 0);
    }
}

static bool starts_with(Span code, const uint8_t *bytes, size_t size)
{
    return code.size >= size && memcmp(code.data, bytes, size) == 0;
}

Instruction instruction_step_x86_64(Span code, uint64_t address, FrameShape *shape)
{
    /* mov $15, %rax; syscall */
    static const uint8_t signal_return[] = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};
    /* musl's new thread: xor %ebp, %ebp; pop %rdi; call *%r9 */
    static const uint8_t thread_start[] = {0x31, 0xed, 0x5f, 0x41, 0xff, 0xd1};
    if (starts_with(code, signal_return, sizeof signal_return))
        return (Instruction){sizeof signal_return, FLOW_SIGNAL_RETURN};
    shape->is_root |= starts_with(code, thread_start, sizeof thread_start);

    code = span_slice(code, 0, MAX_INSTRUCTION_SIZE);
    Cursor cursor = {.rest = code};
    Decoded decoded = {.reg = -1, .direct = -1, .base = -1};
    char form = read_opcode(&cursor, &decoded);
    if (form == 'm' || form == 'B' || form == 'Z' || form == 'g')
        read_operands(&cursor, &decoded);
    decoded.immediate = read_signed(&cursor, immediate_size(form, &decoded));
    if (cursor.failed || form == 'x')
        return (Instruction){1, FLOW_STOP};

    if (!decoded.map)
        apply(&decoded, shape);
    Instruction instruction = {code.size - cursor.rest.size, flow_of(&decoded)};
    if (form == 'b' || form == 'z')
        instruction.target = address + instruction.size + decoded.immediate;
    return instruction;
}
