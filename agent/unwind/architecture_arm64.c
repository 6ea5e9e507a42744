#include "agent/unwind/architecture.h"

#define X29 29
#define X30 30
#define SP 31

/* Go saves the link register at the bottom of a frame, and the caller's x29 just below that, which
 * is where x29 then points. */
static struct unwind_rule go_rule(int32_t frame_size, bool switches_stack)
{
    if (!frame_size)
        return ARCHITECTURE_ARM64.entry_rule;
    return (struct unwind_rule){
        .kind = switches_stack ? UNWIND_FP : UNWIND_SP,
        .cfa_offset = switches_stack ? frame_size + 8 : frame_size,
        .ra_offset = -frame_size,
        .fp_offset = -frame_size - 8,
    };
}

/* The stubs leave the stack alone. Their 32-byte header first saves x16 and the link register. */
static void write_plt(RowWriter *writer, ElfRange plt)
{
    const uint64_t save_pair = 0xa9bf7bf0, header_size = 32;
    const struct unwind_rule saved = {.kind = UNWIND_SP, .cfa_offset = 16, .ra_offset = -8};
    row_writer_add(writer, plt.address, ARCHITECTURE_ARM64.entry_rule);
    for (uint64_t offset = 0; offset <= 4; offset += 4) { /* it may follow a landing pad */
        if (span_uint(plt.bytes, offset, 4) == save_pair) {
            row_writer_add(writer, plt.address + offset + 4, saved);
            row_writer_add(writer, plt.address + header_size, ARCHITECTURE_ARM64.entry_rule);
        }
    }
}

const Architecture ARCHITECTURE_ARM64 = {
    .sp = SP,
    .fp = X29,
    .lr = X30,
    .register_count = 31,
    .has_link_register = true,
    .cgo_replaces_fp = true,
    .entry_rule = {.kind = UNWIND_SP},
    .go_rule = go_rule,
    .go_link_bytes = 8,
    .go_unlink_bytes = 4,
    .write_plt = write_plt,
    .step = instruction_step_arm64,
};
