/* The trees wait until a flush, as their frames can be joined only once all are known.
 *
 * Trees of one program have most calls in common, and the rest are leaves that are seen once. So
 * the calls that are looked up stay few enough for the processor's cache, if such leaves are not
 * remembered. */
#include "collector/store/outline.h"

#include "collector/store/outline_frames.h"
#include "collector/store/tally.h"
#include "lib/base/reserve.h"
#include "lib/profile/intern.h"
#include "lib/profile/table_tail.h"

#define MOST_WAITING_STACKS (12 << 20)
#define MOST_CALLS_FOR_LEAVES (256 << 10)

#define BYTES_PER_FRAME 32
/* If it is new: as a call with its index, and as a stack with its sample. */
#define BYTES_PER_JOINED_STACK 72

/* A stack's samples go to its place, which is a call, or with this bit a stack of their own. */
#define NOT_A_CALL (1U << 31)

enum {
    UNUSED,
    LEAF,
    CALLER
};

typedef struct {
    StackTable *table;
    GArray *samples;
    uint8_t *uses;     /* by stack */
    uint32_t *numbers; /* by frame, among the OutlineFrames */
    uint32_t used;
} Tree;

typedef struct __attribute__((packed, aligned(4))) {
    Sum sum;
    StackId stack;
} Total;

struct Outline {
    StackTable *table;
    GArray *samples;
    bool joins_builds;

    OutlineFrames *frames;
    GArray *waiting; /* of Tree */
    size_t waiting_stacks;

    InternArray calls; /* of StackNode, whose callers are calls */
    GArray *totals;    /* by call */
};

static void tree_clear(void *data)
{
    Tree *tree = data;
    g_clear_pointer(&tree->table, stack_table_unref);
    g_clear_pointer(&tree->samples, g_array_unref);
    g_clear_pointer(&tree->uses, g_free);
    g_clear_pointer(&tree->numbers, g_free);
}

Outline *outline_new(StackTable *table, GArray *samples, bool joins_builds)
{
    Outline *outline = g_new(Outline, 1);
    *outline = (Outline){
        table,
        samples,
        joins_builds,
        outline_frames_new(table, joins_builds),
        g_array_new(FALSE, FALSE, sizeof(Tree)),
        .calls = INTERN_TREE_OF(StackNode),
        .totals = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(Total)), 1),
    };
    g_array_set_clear_func(outline->waiting, tree_clear);
    intern_append(&outline->calls, &stack_table_stacks(table)[STACK_ROOT]);
    return outline;
}

void outline_free(Outline *outline)
{
    outline_frames_free(outline->frames);
    g_array_unref(outline->waiting);
    intern_clear(&outline->calls);
    g_array_unref(outline->totals);
    g_free(outline);
}

/* Also sets to 1 the numbers of the frames that are used. */
static void find_uses(Tree *tree)
{
    const StackNode *stacks = stack_table_stacks(tree->table);
    for (unsigned i = 0; i < tree->samples->len; i++)
        tree->uses[g_array_index(tree->samples, Sample, i).stack] = LEAF;
    for (StackId id = stack_table_size(tree->table).stacks - 1; id > STACK_ROOT; id--) {
        if (!tree->uses[id])
            continue;
        tree->uses[stacks[id].caller] = CALLER;
        tree->numbers[stacks[id].frame] = 1;
        tree->used++;
    }
}

bool outline_add(Outline *outline, StackTable *table, GArray *samples, GError **error)
{
    TableSize size = stack_table_size(table);
    if (!memory_reserve(size.stacks + (size_t)size.frames * BYTES_PER_FRAME, error))
        return false;
    Tree tree = {stack_table_ref(table), g_array_ref(samples), g_new0(uint8_t, size.stacks),
                 g_new0(uint32_t, size.frames)};
    find_uses(&tree);
    outline_frames_add(outline->frames, table, tree.numbers);
    g_array_append_val(outline->waiting, tree);
    outline->waiting_stacks += size.stacks;
    return outline->waiting_stacks < MOST_WAITING_STACKS || outline_flush(outline, error);
}

static Total *total_of(const Outline *outline, uint32_t call)
{
    return &g_array_index(outline->totals, Total, call);
}

static uint32_t place_of(Outline *outline, StackNode call, bool is_leaf)
{
    bool remembers =
        !is_leaf || !outline->joins_builds || outline->calls.count < MOST_CALLS_FOR_LEAVES;
    uint32_t place = (remembers ? intern_add : intern_find)(&outline->calls, &call);
    if (place < outline->totals->len)
        return place;
    StackId stack =
        table_tail_append_stack(outline->table, total_of(outline, call.caller)->stack, call.frame);
    if (!remembers)
        return NOT_A_CALL | stack;
    g_array_append_vals(outline->totals, &(Total){.stack = stack}, 1);
    return place;
}

static bool join(Outline *outline, Tree *tree, const FrameId *frames, GError **error)
{
    TableSize size = stack_table_size(tree->table);
    if (!memory_reserve(
            size.stacks * sizeof(uint32_t) + (size_t)tree->used * BYTES_PER_JOINED_STACK, error))
        return false;
    for (FrameId id = 0; id < size.frames; id++)
        tree->numbers[id] = frames[tree->numbers[id]];
    g_autofree uint32_t *places = g_new0(uint32_t, size.stacks);
    const StackNode *stacks = stack_table_stacks(tree->table);
    for (StackId id = 1; id < size.stacks; id++)
        if (tree->uses[id])
            places[id] = place_of(
                outline, (StackNode){places[stacks[id].caller], tree->numbers[stacks[id].frame]},
                tree->uses[id] == LEAF);

    unsigned first = outline->samples->len, count = first;
    Sample *kept = (Sample *)g_array_set_size(outline->samples, first + tree->samples->len)->data;
    for (unsigned i = 0; i < tree->samples->len; i++) {
        Sample sample = g_array_index(tree->samples, Sample, i);
        uint32_t place = places[sample.stack];
        if (place & NOT_A_CALL)
            kept[count++] = (Sample){place & ~NOT_A_CALL, NO_LABELS, sample.value};
        else
            total_of(outline, place)->sum += sample.value;
    }
    g_array_set_size(outline->samples, count);
    tree_clear(tree);
    return true;
}

bool outline_flush(Outline *outline, GError **error)
{
    g_autofree FrameId *frames = outline_frames_take(outline->frames);
    bool has_room = true;
    for (unsigned i = 0; has_room && i < outline->waiting->len; i++)
        has_room = join(outline, &g_array_index(outline->waiting, Tree, i), frames, error);
    g_array_set_size(outline->waiting, 0);
    outline->waiting_stacks = 0;
    for (uint32_t call = 0; has_room && call < outline->totals->len; call++) {
        Total *total = total_of(outline, call);
        samples_append_sum(outline->samples, total->stack, NO_LABELS, total->sum);
        total->sum = 0;
    }
    return has_room;
}
