/* The ways in which a binary can get less than full names and an unwind table. Each is counted. */
#pragma once

typedef enum {
    PROBLEM_NONE,
    PROBLEM_NOT_ELF,
    PROBLEM_DAMAGED,
    PROBLEM_CHANGED,
    PROBLEM_UNREADABLE,
    PROBLEM_MOUNT_HUNG,
    PROBLEM_PARSER_CRASHED,
    PROBLEM_PARSER_TIMED_OUT,
    PROBLEM_PARSER_UNAVAILABLE,
    PROBLEM_DEBUG_TOO_LARGE,
    PROBLEM_DEBUG_TOO_SLOW,
    PROBLEM_DEBUG_UNREADABLE,
    PROBLEM_DEBUG_FILE_MISMATCH,
    PROBLEM_DOWNLOAD_FAILED,
    PROBLEM_UNWIND_TOO_LARGE,
    PROBLEM_UNSUPPORTED_MACHINE,
    PROBLEM_KERNEL_HIDDEN,
    PROBLEM_COUNT,
} SymbolProblem;

/* The value of the metric's label. */
const char *symbol_problem_name(SymbolProblem problem);

/* What to log after the binary's path. */
const char *symbol_problem_text(SymbolProblem problem);
