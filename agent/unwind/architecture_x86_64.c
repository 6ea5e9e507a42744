#include "agent/unwind/architecture.h"

#define RBP 6
#define RSP 7
#define PLT_ENTRY_SIZE 16
#define ENDBR64 0xfa1e0ff3

static struct unwind_rule above_sp(int32_t offset)
{
    return (struct unwind_rule){.kind = UNWIND_SP, .cfa_offset = offset, .ra_offset = -8};
}

/* Go's frame size leaves out the return address. A frame starts with the caller's rbp. */
static struct unwind_rule go_rule(int32_t frame_size, bool switches_stack)
{
    struct unwind_rule rule = above_sp(frame_size + 8);
    if (frame_size)
        rule.fp_offset = -16;
    if (frame_size && switches_stack) {
        rule.kind = UNWIND_FP;
        rule.cfa_offset = 16;
    }
    return rule;
}

/* Each stub pushes its number and jumps to the header, which pushes one more word. A static
 * binary's stubs only jump, and have no header. */
static void write_plt(RowWriter *writer, ElfRange plt)
{
    const uint64_t push_from_got = 0x35ff, push_size = 6;
    if (span_uint(plt.bytes, 0, 2) != push_from_got) {
        row_writer_add(writer, plt.address, above_sp(8));
        return;
    }
    struct unwind_rule stub = above_sp(8);
    stub.kind = UNWIND_PLT;
    stub.addend = span_uint(plt.bytes, PLT_ENTRY_SIZE, 4) == ENDBR64 ? 9 : 11;
    row_writer_add(writer, plt.address, above_sp(16));
    row_writer_add(writer, plt.address + push_size, above_sp(24));
    row_writer_add(writer, plt.address + PLT_ENTRY_SIZE, stub);
}

const Architecture ARCHITECTURE_X86_64 = {
    .sp = RSP,
    .fp = RBP,
    .register_count = 16,
    .entry_rule = {.kind = UNWIND_SP, .cfa_offset = 8, .ra_offset = -8},
    .go_rule = go_rule,
    .go_link_bytes = 3,
    .write_plt = write_plt,
    .step = instruction_step_x86_64,
};
