/* What the CPython unwinder and agent/runtimes/python/python.c tell each other. */
#pragma once

#include "bpf/records.h"

#define MAX_PYTHON_PROCESSES 2048
#define PYTHON_NAME_BYTES 256
#define PYTHON_FILE_BYTES 512
#define PYTHON_LINE_TABLE_BYTES 16384

/* A WORD_PYTHON holds a code object's id, above the index of its current instruction. */
#define WORD_PYTHON FIRST_WORD_OF(RUNTIME_PYTHON)
#define PYTHON_POSITION_BITS 18
#define PYTHON_NO_POSITION ((1 << PYTHON_POSITION_BITS) - 1)
#define PYTHON_NOT_STARTED (PYTHON_NO_POSITION - 1)
#define PYTHON_ID_BITS (WORD_KIND_SHIFT - PYTHON_POSITION_BITS)

/* In place of a code object's id. */
#define PYTHON_UNKNOWN_CODE 0
#define PYTHON_COLLECTOR 1

/* From 3.13 on, the interpreter publishes most offsets in _PyRuntime. They differ between patch
 * releases and kinds of build, so for those a layout says only where to look. */
#define PYTHON_PUBLISHED 0x8000

/* Byte offsets in one minor version's structures. Those that it lacks are 0. */
struct python_layout {
    __u16 first_interpreter, running_thread; /* in _PyRuntime */
    __u16 next_interpreter, first_thread;
    __u16 collector; /* its state: in an interpreter, or for 3.8 in _PyRuntime */
    __u16 collecting, generations;
    __u16 thread_id, thread_frame, thread_cframe, thread_status, thread_base_frame;
    __u16 cframe_caller, cframe_frame;
    __u16 frame_caller, frame_code, frame_position, frame_entry, frame_copy;
    __u16 code_file, code_name, code_first_line, code_lines, code_instructions, code_copies;
    __u16 object_type;
    __u16 free_threaded; /* no offset, but 1 or 0 */
} __attribute__((aligned(8)));

/* The same in every version. tests/runtimes/python_layout.c checks them. */
enum {
    PYTHON_THREAD_PREVIOUS = 0,
    PYTHON_THREAD_NEXT = 8,
    PYTHON_THREAD_INTERPRETER = 16,
    PYTHON_GENERATION_COUNT = 20,
    PYTHON_GENERATION_BYTES = 24,
    PYTHON_GC_HEAD_BYTES = 16,
    PYTHON_GC_BITS = 11,

    /* From an object's `object_type`, whose head is longer in a free-threaded build. */
    PYTHON_OBJECT_LENGTH = 8,
    PYTHON_STR_HASH = 16,
    PYTHON_STR_STATE = 24,
    PYTHON_BYTES_DATA = 24,
    PYTHON_TYPE_FLAGS = 160,
};

/* Also from `object_type`. */
#define PYTHON_STR_DATA(minor, ascii) ((minor) >= 12 ? (ascii) ? 32 : 48 : (ascii) ? 40 : 64)

struct python_process {
    __u64 runtime, code_type;
    __u64 code_start, code_size; /* the interpreter's machine code */
    __u64 eval_start, eval_size; /* its main loop */
    __u32 minor;
    struct python_layout layout;
};

/* The start of a str object's characters. */
struct python_text {
    __u16 size;  /* in bytes */
    __u16 width; /* of a character: 1, 2 or 4 */
};

/* Sent before the first sample that has the code object, and cut after `line_table_size` bytes. */
struct python_code_record {
    struct record_header header;
    __u64 id;
    __u32 minor, first_line, line_table_size;
    struct python_text name, file;
    __u8 name_bytes[PYTHON_NAME_BYTES], file_bytes[PYTHON_FILE_BYTES];
    __u8 line_table[PYTHON_LINE_TABLE_BYTES];
};
