#include "agent/unwind/cfi_rule.h"

#include <dwarf.h>

#define MAX_REGISTER 31

static const struct unwind_rule NO_INFO = {.kind = UNWIND_NO_INFO};

static bool fits(int64_t offset)
{
    return offset == (int32_t)offset;
}

static struct unwind_rule from_register(uint64_t reg, int64_t offset,
                                        const Architecture *architecture)
{
    if (reg > MAX_REGISTER || !fits(offset))
        return NO_INFO;
    if (reg == architecture->sp)
        return (struct unwind_rule){.kind = UNWIND_SP, .cfa_offset = offset};
    if (reg == architecture->fp)
        return (struct unwind_rule){.kind = UNWIND_FP, .cfa_offset = offset};
    return (struct unwind_rule){.kind = UNWIND_REGISTER, .reg = reg, .cfa_offset = offset};
}

/* What linkers write after "SP + n" for a PLT: + (((PC & 15) >= threshold) << 3). */
static struct unwind_rule from_plt_expression(struct unwind_rule base, Span rest)
{
    enum {
        THRESHOLD_AT = 4
    };
    uint8_t threshold = span_uint(rest, THRESHOLD_AT, 1);
    const uint8_t pattern[] = {DW_OP_breg16, 0,          DW_OP_lit15, DW_OP_and, threshold,
                               DW_OP_ge,     DW_OP_lit3, DW_OP_shl,   DW_OP_plus};
    if (base.kind != UNWIND_SP || rest.size != sizeof pattern ||
        memcmp(rest.data, pattern, sizeof pattern) != 0 || threshold < DW_OP_lit0 ||
        threshold > DW_OP_lit15)
        return NO_INFO;
    base.kind = UNWIND_PLT;
    base.addend = threshold - DW_OP_lit0;
    return base;
}

/* Code that aligns its stack keeps the old stack pointer in its frame: gcc's below the frame
 * pointer, and OpenSSL's assembly above the stack pointer. */
static struct unwind_rule from_indirect_expression(struct unwind_rule base, Cursor cursor)
{
    uint64_t addend = 0;
    if (cursor.rest.size)
        addend = cursor_uint(&cursor, 1) == DW_OP_plus_uconst ? cursor_uleb(&cursor) : UINT64_MAX;
    if (cursor.failed || cursor.rest.size || addend > INT16_MAX ||
        (base.kind != UNWIND_SP && base.kind != UNWIND_FP))
        return NO_INFO;
    base.kind = base.kind == UNWIND_SP ? UNWIND_SP_INDIRECT : UNWIND_FP_INDIRECT;
    base.addend = (int16_t)addend;
    return base;
}

/* OpenSSL's big-number code keeps it past an array: *(SP + n + 8 * register) + m. */
static struct unwind_rule from_indexed_expression(struct unwind_rule base, Span rest)
{
    uint8_t index = span_uint(rest, 0, 1);
    const uint8_t pattern[] = {index, 0, DW_OP_lit8, DW_OP_mul, DW_OP_plus, DW_OP_deref};
    if (base.kind != UNWIND_SP || rest.size < sizeof pattern ||
        memcmp(rest.data, pattern, sizeof pattern) != 0 || index < DW_OP_breg0 ||
        index > DW_OP_breg31)
        return NO_INFO;
    Cursor cursor = {.rest = {rest.data + sizeof pattern, rest.size - sizeof pattern}};
    struct unwind_rule rule = from_indirect_expression(base, cursor);
    if (rule.kind == UNWIND_SP_INDIRECT) {
        rule.kind = UNWIND_SP_INDEXED;
        rule.reg = index - DW_OP_breg0;
    }
    return rule;
}

static struct unwind_rule from_expression(Span expression, const Architecture *architecture)
{
    Cursor cursor = {.rest = expression};
    uint64_t reg = cursor_uint(&cursor, 1) - DW_OP_breg0;
    struct unwind_rule base = from_register(reg, cursor_sleb(&cursor), architecture);
    if (cursor.failed)
        return NO_INFO;
    if (!cursor.rest.size)
        return base;
    Span rest = cursor.rest;
    uint8_t operation = cursor_uint(&cursor, 1);
    if (operation == DW_OP_deref)
        return from_indirect_expression(base, cursor);
    return operation == DW_OP_breg16 ? from_plt_expression(base, rest)
                                     : from_indexed_expression(base, rest);
}

struct unwind_rule cfi_rule(const CfiState *state, const Architecture *architecture)
{
    if (state->ra.place == SAVED_UNDEFINED)
        return (struct unwind_rule){.kind = UNWIND_END};

    struct unwind_rule rule =
        state->cfa_expression.size
            ? from_expression(state->cfa_expression, architecture)
            : from_register(state->cfa_register, state->cfa_offset, architecture);
    if (rule.kind == UNWIND_NO_INFO)
        return rule;

    const SavedRegister *ra = &state->ra;
    if (ra->place == SAVED_AT_OFFSET && ra->offset && fits(ra->offset)) {
        rule.ra_offset = ra->offset;
    } else if (ra->place != SAVED_IN_REGISTER || ra->reg >= architecture->register_count) {
        return NO_INFO;
    } else if (!architecture->has_link_register || ra->reg != architecture->lr) {
        if (rule.kind != UNWIND_SP)
            return NO_INFO;
        rule.kind = UNWIND_SP_LINKED;
        rule.reg = ra->reg;
    }

    /* A frame pointer that cannot be recovered is left alone: most callers do not need it. */
    if (state->fp.place == SAVED_AT_OFFSET && fits(state->fp.offset))
        rule.fp_offset = state->fp.offset;
    return rule;
}
