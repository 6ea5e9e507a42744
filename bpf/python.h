/* What the CPython unwinder and agent/runtimes/python/python.c tell each other. */
#pragma once

#include "bpf/records.h"

#define MAX_PYTHON_PROCESSES 2048
#define PYTHON_NAME_BYTES 256
#define PYTHON_FILE_BYTES 512
#define PYTHON_LINE_TABLE_BYTES 16384

/* A WORD_PYTHON holds a code object's id, above the index of its current instruction. */
#define PYTHON_POSITION_BITS 18
#define PYTHON_NO_POSITION ((1 << PYTHON_POSITION_BITS) - 1)
#define PYTHON_ID_BITS (WORD_KIND_SHIFT - PYTHON_POSITION_BITS)

/* Byte offsets in one minor version's structures. Those that it lacks are 0. */
struct python_layout {
    /* From 3.13 on, these three say where in _PyRuntime the interpreter publishes the offset. */
    __u8 first_interpreter, next_interpreter, first_thread;
    __u8 next_thread, thread_id, thread_frame, thread_cframe;
    __u8 cframe_caller, cframe_frame;
    __u8 frame_caller, frame_code, frame_position, frame_entry;
    __u8 code_file, code_name, code_first_line, code_lines, code_instructions;
    __u8 ascii_data, unicode_data;
};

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
