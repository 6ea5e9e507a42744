/* What the CRuby unwinder and agent/runtimes/ruby/ tell each other. */
#pragma once

#include "bpf/records.h"

#define MAX_RUBY_PROCESSES 2048

/* A WORD_RUBY holds a function's id, above a line or 0. */
#define WORD_RUBY FIRST_WORD_OF(RUNTIME_RUBY)
#define RUBY_LINE_BITS 18
#define RUBY_LINE_MASK ((1 << RUBY_LINE_BITS) - 1)
#define RUBY_ID_BITS (WORD_KIND_SHIFT - RUBY_LINE_BITS)

/* In place of a function's id. */
#define RUBY_UNKNOWN 0
#define RUBY_COLLECTOR 1

/* Where a class keeps its name, and a singleton class its object. */
enum ruby_class_store {
    RUBY_CLASS_FIELDS, /* in itself */
    RUBY_CLASS_TABLE,  /* as instance variables, in a hash table */
    RUBY_CLASS_SHAPE,  /* as instance variables, in an array that its shape describes */
};

/* What differs between minor versions. Offsets are in bytes. */
struct ruby_layout {
    __u8 frame_bytes;        /* rb_control_frame_t */
    __u8 has_native_threads; /* rb_thread_t has `nt` before `ec` */
    __u8 code_lines;         /* rb_iseq_constant_body.insns_info */
    __u8 code_method;        /* rb_iseq_constant_body.local_iseq, which follows parent_iseq */
    __u8 first_line_shift;   /* 1 where it is a Fixnum */
    __u8 short_strings;      /* an embedded string has its length in its flags */
    __u8 class_store;
    __u8 singleton_bit;
    __u8 old_flags; /* which an object has once only a major collection can free it */
    __u8 class_name, class_object; /* for RUBY_CLASS_FIELDS */
};

/* The same in every version. */
enum {
    RUBY_TYPE_MASK = 0x1f,
    RUBY_CLASS = 0x02,
    RUBY_MODULE = 0x03,
    RUBY_STRING = 0x05,
    RUBY_ARRAY = 0x07,
    RUBY_MOVED = 0x1e,

    RUBY_STRING_IS_OUTSIDE = 1 << 13,
    RUBY_ARRAY_IS_INSIDE = 1 << 13,

    /* The table of symbols is an array of arrays, which have a string and a symbol for each. */
    RUBY_SYMBOLS_IN_A_ROW = 512,

    RUBY_SHAPE_BYTES = 32,
};

/* The first five words of a String or an Array. */
struct ruby_object {
    __u64 flags, klass, length;
    __u64 string_bytes, array_items;
};

#define RUBY_STRING_BYTES(object, address, short_strings)                                          \
    ((object)->flags & RUBY_STRING_IS_OUTSIDE ? (object)->string_bytes                             \
                                              : (address) + ((short_strings) ? 16 : 24))
#define RUBY_STRING_LENGTH(object, short_strings)                                                  \
    ((short_strings) && !((object)->flags & RUBY_STRING_IS_OUTSIDE) ? (object)->flags >> 14 & 31   \
                                                                    : (object)->length)
#define RUBY_ARRAY_ITEMS(object, address)                                                          \
    ((object)->flags & RUBY_ARRAY_IS_INSIDE ? (address) + 16 : (object)->array_items)

struct ruby_process {
    __u64 code_start, code_size;  /* the interpreter's machine code */
    __u64 run_start, run_size;    /* vm_exec, or zeros */
    __u64 zjit_switch;            /* a variable that is not 0 under ZJIT, or 0 */
    __u64 symbols;                /* the variable with the table; 0 while the interpreter starts */
    __u64 shapes;                 /* for RUBY_CLASS_SHAPE */
    __u64 name_id, object_id;     /* of a class's two instance variables */
    __u16 heap;                   /* an offset in the VM, or 0 */
    __u16 heap_flags, heap_count; /* offsets in the heap; the second may be 0 */
    struct ruby_layout layout;
    __u8 lacks_tables; /* the agent has looked for `symbols` for longer than a start takes */

    /* BPF's own. See ruby_context.bpf.h. */
    __u32 context_place, searches;
};

#define RUBY_NAME_BYTES 255
#define RUBY_FILE_BYTES 511
#define RUBY_TEXT_BYTES 1024

/* Sent before the first sample that has the function, and cut after `text_size` bytes of text.
 * That is three C strings: its class or none, its label, and its file or none. */
struct ruby_function_record {
    struct record_header header;
    __u64 id;
    __u32 first_line;
    __u16 text_size;
    __u8 is_singleton;
    __u8 constant_size; /* of a label that is a constant of the interpreter, and was not read */
    __u8 text[RUBY_TEXT_BYTES + RUBY_FILE_BYTES + 1 + sizeof(__u64)];
};
