/* What differs between machines. Each is in its own file and both are always built, so a table for
 * either can be built and checked on either. */
#pragma once

#include "agent/elf/elf_file.h"
#include "agent/elf/instruction.h"
#include "agent/unwind/row_writer.h"

typedef struct {
    unsigned sp, fp, lr;     /* DWARF register numbers */
    unsigned register_count; /* of those for general use */
    bool has_link_register;
    bool cgo_replaces_fp; /* Go's call into C breaks the chain of frame pointers */

    /* At a function's first instruction. */
    struct unwind_rule entry_rule;

    /* In a Go function that has taken `frame_size` bytes of stack. If it `switches_stack`, the
     * stack pointer says nothing about its frame. */
    struct unwind_rule (*go_rule)(int32_t frame_size, bool switches_stack);
    /* How much code, at the start and the end of such a frame, has the caller's FP. */
    unsigned go_link_bytes, go_unlink_bytes;

    /* Rows for the section .plt, which not every linker describes. */
    void (*write_plt)(RowWriter *writer, ElfRange plt);

    Instruction (*step)(Span code, uint64_t address, FrameShape *shape);
} Architecture;

extern const Architecture ARCHITECTURE_X86_64;
extern const Architecture ARCHITECTURE_ARM64;
