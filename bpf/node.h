/* What the agent tells BPF about a Node.js process, and the words that come back.
 *
 * V8 moves and frees its objects. So a word's address is followed by a WORD_DETAIL with a *tag*, a
 * hash of what the object stood for, and the agent takes names only from memory with that tag. */
#pragma once

#include "bpf/records.h"

#define MAX_NODE_PROCESSES 2048

enum node_word_kind {
    WORD_NODE_FUNCTION = FIRST_WORD_OF(RUNTIME_NODE), /* a SharedFunctionInfo, in its bytecode */
    WORD_NODE_BASELINE,                               /* the same, in its Sparkplug code */
    WORD_NODE_OPTIMIZED,                              /* a Code of Maglev or TurboFan */
    WORD_NODE_OTHER,                                  /* an enum node_other, with no detail */
};

enum node_other {
    NODE_REGEXP,
    NODE_WASM,
};

/* A position is an offset in the code plus one, since V8 has a function's entry at -1. */
#define NODE_NO_POSITION 0xffffffU
#define NODE_DETAIL(tag, position) FRAME_WORD(WORD_DETAIL, (__u64)(tag) << 24 | (position))
#define NODE_TAG(detail) ((__u32)((detail) >> 24))
#define NODE_POSITION(detail) ((__u32)((detail)&NODE_NO_POSITION))

/* What differs between versions of V8. Fields are byte offsets unless they say otherwise. */
struct node_layout {
    __u16 shared_type, scope_type, script_type, debug_info_type, bytecode_type; /* instance types */
    __u16 function_shared;
    __u16 shared_name, shared_script, shared_flags;
    __u16 scope_locals;   /* where a ScopeInfo's optional parts start */
    __u16 scope_range;    /* 0 if the range of source is one of those parts */
    __u16 scope_flags;    /* of their 32 bits */
    __u16 module_scope;   /* the type of scope that has one more part before its locals, or 0 */
    __u16 bytecode_start; /* in a BytecodeArray */
    __u16 stream_header;  /* the size of an InstructionStream's */
    __u16 code_data, code_table, code_start, code_flags, code_size;
    __u16 baseline_kind; /* Maglev's and TurboFan's are the next two */
    __u16 data_literals, data_id, data_shared, data_inlinings; /* indexes in DeoptimizationData */
    __u16 shared_is_wrapped;                                   /* there */
    __u16 regexp_frame, wasm_frame, to_wasm_frame;             /* frame types */
};

struct node_process {
    __u64 binary_start, binary_size; /* of V8's machine code, which has its builtins */
    struct node_layout layout;
    bool has_perf_map; /* so code that is not JavaScript is better left to that */
};
