/* How each version of V8 lays out what Kiln reads. */
#pragma once

#include <stdint.h>

#include "agent/symbols/binary.h"
#include "bpf/node.h"

#define SUPPORTED_NODES "20, 22, 24, 25 or 26"

typedef struct {
    uint32_t major, minor;
    struct node_layout kernel;
    uint16_t code_type, interpreter_data_type;
    uint16_t bytecode_table; /* where a BytecodeArray has its source positions */
    bool flags_in_offsets;   /* a source position's offset has two flags below it, and no sign */
    /* A digit for each bytecode: its size, and how many of its operands a prefix widens. */
    const char *bytecode_sizes, *bytecode_widened;
    uint16_t safepoint_count; /* where a safepoint table has it */
    /* Where Maglev records no source positions: a digit for each opcode of a frame translation. */
    const char *operand_counts;
} V8Layout;

/* False if the binary's V8 is unsupported. The version is then set all the same, or is 0. */
bool v8_layout_of(const Binary *binary, V8Layout *layout);
