/* What the PHP unwinder and agent/runtimes/php/php.c tell each other. */
#pragma once

#include "bpf/records.h"

#define MAX_PHP_PROCESSES 4096
#define PHP_TEXT_BYTES 512

enum php_word_kind {
    WORD_PHP = FIRST_WORD_OF(RUNTIME_PHP), /* the id of a php_place_record */
    WORD_PHP_UNREAD,                       /* the address of a page that was not resident, or 0 */
    WORD_PHP_COLLECTOR,
    WORD_PHP_COMPILER,
    WORD_PHP_REGEX,
};

/* Byte offsets in one minor version's structures. Those that it lacks are 0. */
struct php_layout {
    __u16 current_frame, fiber_context;    /* in executor_globals */
    __u16 op_count, ops, file, first_line; /* in a function */
    __u16 generator_frame, generator_delegate, generator_placeholder;
    __u16 context_stack, context_caller; /* from a fiber's context */
};

/* The same in every version. tests/runtimes/php_layout.c checks them. */
enum {
    PHP_GLOBALS_BAILOUT = 416,
    PHP_FUNCTION_NAME = 8,
    PHP_FUNCTION_CLASS = 16,
    PHP_CLASS_NAME = 8,
    PHP_OP_LINE = 24,
    PHP_OP_BYTES = 32,
    PHP_STRING_TYPE = 6,
    PHP_CALL_TOP = 1 << 17, /* the frame is the first of a run of the main loop */
};

enum php_function_type {
    PHP_BUILT_IN = 1,
    PHP_COMPILED = 2,
    PHP_EVALUATED = 4,
};

/* The start of a zend_execute_data. */
struct php_frame {
    __u64 op, call, result, function, object;
    __u32 flags, argument_count;
    __u64 caller;
};

/* A zend_string, up to its characters. */
struct php_string {
    __u32 references, type;
    __u64 hash, length;
};

struct php_range {
    __u64 start, size;
};

struct php_process {
    __u64 globals;
    struct php_range code, opcache; /* the engine's machine code */
    struct php_range main_loop, collector, compiler, fiber_switch;
    struct php_range matcher; /* the function that calls a compiled regular expression */
    struct php_layout layout;
};

enum php_text {
    PHP_NAME,
    PHP_CLASS,
    PHP_FILE,
    PHP_TEXT_COUNT,
};

/* A line of a function. Sent before the first sample that has it, and cut after its file's name. */
struct php_place_record {
    struct record_header header;
    __u64 id;
    __u32 first_line, line;
    __u8 type;     /* a php_function_type */
    __u8 is_entry; /* a script that nothing has included */
    __u16 sizes[PHP_TEXT_COUNT];
    __u64 texts[PHP_TEXT_COUNT][PHP_TEXT_BYTES / sizeof(__u64)];
};
