#include "agent/unwind/cfi_rows.h"

#include <dwarf.h>

#include "agent/unwind/cfi_rule.h"

#define MAX_REMEMBERED 16
#define OPERAND_MASK 0x3f /* three opcodes keep an operand in their low bits */

typedef struct {
    RowWriter *writer;
    const Architecture *architecture;
    const CfiCommon *common;
    Cursor cursor;
    uint64_t address;
    CfiState state, initial;
    CfiState *remembered;
    unsigned remembered_count;
} Machine;

static void advance(Machine *machine, uint64_t instructions)
{
    row_writer_add(machine->writer, machine->address,
                   cfi_rule(&machine->state, machine->architecture));
    machine->address += instructions * machine->common->code_alignment;
}

static int64_t scaled(const Machine *machine, uint64_t factored)
{
    return (int64_t)(factored * (uint64_t)machine->common->data_alignment);
}

static void save(Machine *machine, uint64_t reg, SavedRegister saved)
{
    if (reg == machine->architecture->fp)
        machine->state.fp = saved;
    else if (reg == machine->common->return_register)
        machine->state.ra = saved;
}

static SavedRegister in_register(uint64_t reg)
{
    return (SavedRegister){SAVED_IN_REGISTER, .reg = reg};
}

static void save_at(Machine *machine, uint64_t reg, uint64_t factored)
{
    save(machine, reg, (SavedRegister){SAVED_AT_OFFSET, scaled(machine, factored)});
}

static void restore(Machine *machine, uint64_t reg)
{
    save(machine, reg,
         reg == machine->architecture->fp ? machine->initial.fp : machine->initial.ra);
}

static void define_cfa(Machine *machine, uint64_t reg, int64_t offset)
{
    machine->state.cfa_register = reg;
    machine->state.cfa_offset = offset;
    machine->state.cfa_expression = (Span){0};
}

/* The instructions whose first operand is a register. False for any other. */
static bool run_on_register(Machine *machine, uint8_t opcode)
{
    Cursor *cursor = &machine->cursor;
    uint64_t reg = cursor_uleb(cursor);
    switch (opcode) {
    case DW_CFA_def_cfa:
        define_cfa(machine, reg, (int64_t)cursor_uleb(cursor));
        return true;
    case DW_CFA_def_cfa_sf:
        define_cfa(machine, reg, scaled(machine, cursor_sleb(cursor)));
        return true;
    case DW_CFA_def_cfa_register:
        define_cfa(machine, reg, machine->state.cfa_offset);
        return true;
    case DW_CFA_offset_extended:
        save_at(machine, reg, cursor_uleb(cursor));
        return true;
    case DW_CFA_offset_extended_sf:
        save_at(machine, reg, cursor_sleb(cursor));
        return true;
    case DW_CFA_GNU_negative_offset_extended:
        save_at(machine, reg, -cursor_uleb(cursor));
        return true;
    case DW_CFA_restore_extended:
        restore(machine, reg);
        return true;
    case DW_CFA_undefined:
        save(machine, reg, (SavedRegister){SAVED_UNDEFINED});
        return true;
    case DW_CFA_same_value:
        save(machine, reg, in_register(reg));
        return true;
    case DW_CFA_register:
        save(machine, reg, in_register(cursor_uleb(cursor)));
        return true;
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        cursor_uleb(cursor);
        save(machine, reg, (SavedRegister){SAVED_ELSEWHERE});
        return true;
    case DW_CFA_expression:
    case DW_CFA_val_expression:
        cursor_take(cursor, cursor_uleb(cursor));
        save(machine, reg, (SavedRegister){SAVED_ELSEWHERE});
        return true;
    default:
        return false;
    }
}

static bool run_extended(Machine *machine, uint8_t opcode)
{
    Cursor *cursor = &machine->cursor;
    switch (opcode) {
    case DW_CFA_nop:
    case DW_CFA_AARCH64_negate_ra_state: /* the unwinder always removes a pointer's signature */
        return true;
    case DW_CFA_GNU_args_size:
        cursor_uleb(cursor);
        return true;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        advance(machine, cursor_uint(cursor, (size_t)1 << (opcode - DW_CFA_advance_loc1)));
        return true;
    case DW_CFA_def_cfa_offset:
        machine->state.cfa_offset = (int64_t)cursor_uleb(cursor);
        return true;
    case DW_CFA_def_cfa_offset_sf:
        machine->state.cfa_offset = scaled(machine, cursor_sleb(cursor));
        return true;
    case DW_CFA_def_cfa_expression:
        machine->state.cfa_expression = cursor_take(cursor, cursor_uleb(cursor));
        return true;
    case DW_CFA_remember_state:
        if (machine->remembered_count == MAX_REMEMBERED)
            return false;
        machine->remembered[machine->remembered_count++] = machine->state;
        return true;
    case DW_CFA_restore_state:
        if (!machine->remembered_count)
            return false;
        machine->state = machine->remembered[--machine->remembered_count];
        return true;
    default:
        return run_on_register(machine, opcode);
    }
}

static bool run(Machine *machine, Span instructions)
{
    machine->cursor = (Cursor){.rest = instructions};
    while (machine->cursor.rest.size) {
        uint8_t opcode = cursor_uint(&machine->cursor, 1), operand = opcode & OPERAND_MASK;
        if (opcode - operand == DW_CFA_advance_loc)
            advance(machine, operand);
        else if (opcode - operand == DW_CFA_offset)
            save_at(machine, operand, cursor_uleb(&machine->cursor));
        else if (opcode - operand == DW_CFA_restore)
            restore(machine, operand);
        else if (!run_extended(machine, opcode))
            return false;
    }
    return !machine->cursor.failed;
}

void cfi_rows_write(RowWriter *writer, const Architecture *architecture, const CfiEntry *entry)
{
    if (entry->common->signal_frame) {
        row_writer_add(writer, entry->start, (struct unwind_rule){.kind = UNWIND_SIGNAL});
        return;
    }

    CfiState remembered[MAX_REMEMBERED];
    Machine machine = {
        .writer = writer,
        .architecture = architecture,
        .common = entry->common,
        .address = entry->start,
        .state = {.cfa_register = UINT64_MAX, .ra = in_register(entry->common->return_register)},
        .remembered = remembered,
    };
    bool understood = run(&machine, entry->common->instructions);
    machine.initial = machine.state;
    if (understood && run(&machine, entry->instructions))
        advance(&machine, 0);
    else
        row_writer_add(writer, machine.address, (struct unwind_rule){.kind = UNWIND_NO_INFO});
}
