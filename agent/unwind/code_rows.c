/* Follows the flow of control from every place that is called, carrying the frame's shape along.
 * What that does not reach is a case of a switch, or a function that is only called from elsewhere.
 * There each likely shape is tried, and kept only if every return and every join agrees with it. */
#include "agent/unwind/code_rows.h"

/* Bounds the work that failed tries can waste. */
#define MAX_STEPS_PER_BYTE 8

#define STACK_ALIGNMENT 16

typedef struct {
    uint32_t offset;
    FrameShape shape;
} Visit;

typedef struct {
    const Architecture *architecture;
    ElfRange code;
    FrameShape entry_shape;
    bool *is_called;          /* for each byte */
    GHashTable *never_return; /* addresses of functions */
    uint16_t *shape_ids;      /* for each byte that starts an instruction, once reached: id + 1 */
    InternArray shapes;
    GArray *branches, *after_calls; /* of Visit, waiting */
    GArray *journal;                /* the offsets that the current try has reached */
    int64_t steps_left;
} Follower;

static Instruction step(const Follower *follower, uint64_t offset, FrameShape *shape)
{
    return follower->architecture->step(span_from(follower->code.bytes, offset),
                                        follower->code.address + offset, shape);
}

static Instruction decode(const Follower *follower, uint64_t offset)
{
    FrameShape ignored = follower->entry_shape;
    return step(follower, offset, &ignored);
}

static bool is_inside(const Follower *follower, uint64_t address)
{
    return address - follower->code.address < follower->code.bytes.size;
}

/* A call that is the last thing before another function cannot be one that returns. */
static void find_functions(Follower *follower)
{
    for (int pass = 0; pass < 2; pass++) {
        uint64_t callee = 0;
        for (size_t offset = 0; offset < follower->code.bytes.size;) {
            Instruction instruction = decode(follower, offset);
            if (callee && follower->is_called[offset])
                g_hash_table_add(follower->never_return, GSIZE_TO_POINTER(callee));
            if (instruction.flow != FLOW_PADDING)
                callee = instruction.flow == FLOW_CALL ? instruction.target : 0;
            if (is_inside(follower, callee))
                follower->is_called[callee - follower->code.address] = true;
            offset += instruction.size;
        }
    }
}

static const FrameShape *shape_at(const Follower *follower, uint64_t offset)
{
    unsigned id = follower->shape_ids[offset];
    return id ? (const FrameShape *)follower->shapes.entries + id - 1 : NULL;
}

static bool same_depth(const FrameShape *a, const FrameShape *b)
{
    return a->is_root || b->is_root || a->sp == DEPTH_UNKNOWN || b->sp == DEPTH_UNKNOWN ||
           a->sp == b->sp;
}

static void add_visit(const Follower *follower, GArray *visits, uint64_t offset, FrameShape shape)
{
    if (offset < follower->code.bytes.size)
        g_array_append_val(visits, ((Visit){offset, shape}));
}

static bool record(Follower *follower, const Visit *visit)
{
    if (follower->steps_left-- <= 0 || follower->shapes.count == UINT16_MAX)
        return false;
    follower->shape_ids[visit->offset] = intern_add(&follower->shapes, &visit->shape) + 1;
    g_array_append_val(follower->journal, visit->offset);
    return true;
}

/* Whether the calling convention allows the instruction in a frame of this shape. */
static bool is_plausible(const Follower *follower, Instruction instruction, const FrameShape *shape)
{
    if (shape->is_root || shape->sp == DEPTH_UNKNOWN)
        return true;
    /* Compilers skip alignment only for callees that they can see. */
    if (instruction.flow == FLOW_CALL)
        return shape->saved_ra &&
               (shape->sp % STACK_ALIGNMENT == 0 || is_inside(follower, instruction.target));
    bool is_tail_call = instruction.flow == FLOW_JUMP &&
                        (!is_inside(follower, instruction.target) ||
                         follower->is_called[instruction.target - follower->code.address]);
    if (instruction.flow == FLOW_RETURN || is_tail_call)
        return shape->sp == follower->entry_shape.sp;
    return shape->sp >= follower->entry_shape.sp || (shape->ra_popped && shape->sp == 0);
}

/* Follows one straight run of instructions. False if it contradicts the shape. */
static bool follow_run(Follower *follower, Visit visit, bool is_first)
{
    for (; visit.offset < follower->code.bytes.size; is_first = false) {
        if (follower->is_called[visit.offset] && !is_first)
            return true;
        if (shape_at(follower, visit.offset))
            return same_depth(shape_at(follower, visit.offset), &visit.shape);
        if (!record(follower, &visit))
            return false;

        Instruction instruction = step(follower, visit.offset, &visit.shape);
        if (!is_plausible(follower, instruction, &visit.shape))
            return false;
        visit.offset += instruction.size;
        if (instruction.flow == FLOW_BRANCH || instruction.flow == FLOW_JUMP)
            add_visit(follower, follower->branches, instruction.target - follower->code.address,
                      visit.shape);
        if (instruction.flow == FLOW_CALL && !visit.shape.is_root &&
            !g_hash_table_contains(follower->never_return, GSIZE_TO_POINTER(instruction.target)))
            add_visit(follower, follower->after_calls, visit.offset, visit.shape);
        if (!flow_continues(instruction.flow))
            break;
    }
    return true;
}

static bool take_visit(GArray *visits, Visit *visit)
{
    if (!visits->len)
        return false;
    *visit = g_array_index(visits, Visit, visits->len - 1);
    g_array_set_size(visits, visits->len - 1);
    return true;
}

static bool follow_branches(Follower *follower, Visit visit, bool is_first)
{
    guint kept = follower->journal->len, waiting = follower->after_calls->len;
    bool consistent = follow_run(follower, visit, is_first);
    while (consistent && take_visit(follower->branches, &visit))
        consistent = follow_run(follower, visit, false);
    if (consistent)
        return true;

    for (guint i = kept; i < follower->journal->len; i++)
        follower->shape_ids[g_array_index(follower->journal, uint32_t, i)] = 0;
    g_array_set_size(follower->journal, kept);
    g_array_set_size(follower->after_calls, waiting);
    g_array_set_size(follower->branches, 0);
    return false;
}

/* A call may not return, so what follows one is believed only after the branches, and is left out
 * if it disagrees with them. */
static bool try_shape(Follower *follower, uint64_t offset, FrameShape shape)
{
    g_array_set_size(follower->journal, 0);
    if (!follow_branches(follower, (Visit){offset, shape}, true))
        return false;
    for (Visit visit; take_visit(follower->after_calls, &visit);)
        follow_branches(follower, visit, false);
    return true;
}

static struct unwind_rule rule_of(const FrameShape *shape)
{
    if (shape && shape->is_root)
        return (struct unwind_rule){.kind = UNWIND_END};
    if (!shape || (shape->sp < 0 && shape->fp < 0))
        return (struct unwind_rule){.kind = UNWIND_NO_INFO};
    if (shape->ra_popped && shape->sp == 0)
        return (struct unwind_rule){.kind = UNWIND_SP_LINKED, .reg = shape->ra_popped - 1};
    return (struct unwind_rule){
        .kind = shape->sp >= 0 ? UNWIND_SP : UNWIND_FP,
        .cfa_offset = shape->sp >= 0 ? shape->sp : shape->fp,
        .fp_offset = -shape->saved_fp,
        .ra_offset = -shape->saved_ra,
    };
}

static void fill_and_write(Follower *follower, RowWriter *writer)
{
    FrameShape at_switch = follower->entry_shape, at_call = follower->entry_shape;
    for (size_t offset = 0; offset < follower->code.bytes.size;) {
        Instruction instruction = decode(follower, offset);
        if (follower->is_called[offset])
            at_switch = at_call = follower->entry_shape;
        if (!shape_at(follower, offset) && instruction.flow != FLOW_PADDING &&
            !try_shape(follower, offset, at_switch)) {
            if (try_shape(follower, offset, follower->entry_shape))
                at_switch = follower->entry_shape;
            else
                try_shape(follower, offset, at_call);
        }

        const FrameShape *shape = shape_at(follower, offset);
        if (shape && instruction.flow == FLOW_INDIRECT_JUMP &&
            shape->sp != follower->entry_shape.sp)
            at_switch = *shape;
        if (shape && instruction.flow == FLOW_CALL && !shape->is_root)
            at_call = *shape;

        /* A return address is looked up less one. */
        uint64_t address = follower->code.address + offset;
        if (instruction.flow == FLOW_SIGNAL_RETURN)
            row_writer_add(writer, address - 1, (struct unwind_rule){.kind = UNWIND_SIGNAL});
        else if (shape || instruction.flow != FLOW_PADDING)
            row_writer_add(writer, address, rule_of(shape));
        offset += instruction.size;
    }
}

void code_rows_write(RowWriter *writer, const Architecture *architecture, ElfRange code,
                     uint64_t entry_point)
{
    g_autofree bool *is_called = g_new0(bool, code.bytes.size);
    g_autoptr(GHashTable) never_return = g_hash_table_new(NULL, NULL);
    g_autofree uint16_t *shape_ids = g_new0(uint16_t, code.bytes.size);
    g_autoptr(GArray) branches = g_array_new(false, false, sizeof(Visit));
    g_autoptr(GArray) after_calls = g_array_new(false, false, sizeof(Visit));
    g_autoptr(GArray) journal = g_array_new(false, false, sizeof(uint32_t));
    Follower follower = {
        .architecture = architecture,
        .code = code,
        .entry_shape = {.sp = architecture->entry_rule.cfa_offset,
                        .fp = DEPTH_UNKNOWN,
                        .saved_ra = -architecture->entry_rule.ra_offset},
        .is_called = is_called,
        .never_return = never_return,
        .shape_ids = shape_ids,
        .shapes = INTERN_ARRAY_OF(FrameShape),
        .branches = branches,
        .after_calls = after_calls,
        .journal = journal,
        .steps_left = (int64_t)code.bytes.size * MAX_STEPS_PER_BYTE,
    };

    find_functions(&follower);
    if (is_inside(&follower, entry_point))
        try_shape(&follower, entry_point - code.address, (FrameShape){.is_root = true});
    for (size_t offset = 0; offset < code.bytes.size; offset++)
        if (is_called[offset])
            try_shape(&follower, offset, follower.entry_shape);
    fill_and_write(&follower, writer);
    intern_clear(&follower.shapes);
}
