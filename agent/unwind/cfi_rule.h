/* The part of DWARF's call-frame state that unwinding needs, and the rule that it comes to. */
#pragma once

#include "agent/unwind/architecture.h"

/* Where the caller's value of a register is. */
typedef struct {
    enum {
        SAVED_IN_REGISTER, /* its own, or another */
        SAVED_AT_OFFSET,
        SAVED_UNDEFINED,
        SAVED_ELSEWHERE, /* where an expression says */
    } place;
    int64_t offset; /* from the CFA */
    uint64_t reg;
} SavedRegister;

typedef struct {
    uint64_t cfa_register;
    int64_t cfa_offset;
    Span cfa_expression; /* used instead of those two, unless empty */
    SavedRegister fp, ra;
} CfiState;

/* UNWIND_NO_INFO if no rule can express the state. */
struct unwind_rule cfi_rule(const CfiState *state, const Architecture *architecture);
