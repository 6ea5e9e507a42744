#include "collector/live/sliding.h"

#include <math.h>

#include "collector/query/context.h"

/* Leaves room for a change, which is the difference of two sums. */
#define MAX_MAGNITUDE 0x1p61

/* The samples of one second, or of a whole window. */
typedef struct {
    GArray *samples;  /* NULL for none */
    unsigned counted; /* how many of them, from the first, are in the sums */
    double total, magnitude;
} Part;

#define WHOLE WINDOW_SECONDS

typedef struct {
    int64_t start;
    Part parts[WINDOW_SECONDS + 1]; /* each second, then WHOLE */
} Slot;

struct Sliding {
    GArray *slots;   /* oldest first */
    GArray *retired; /* of Part: replaced since the last move, and still in the sums */
    GArray *sums;    /* of int64_t, by node */
    int64_t total;
};

static void part_clear(void *part)
{
    g_clear_pointer(&((Part *)part)->samples, g_array_unref);
}

static void slot_clear(void *data)
{
    Slot *slot = data;
    for (int i = 0; i <= WHOLE; i++)
        part_clear(&slot->parts[i]);
}

Sliding *sliding_new(void)
{
    Sliding *sliding = g_new(Sliding, 1);
    *sliding =
        (Sliding){g_array_new(FALSE, FALSE, sizeof(Slot)), g_array_new(FALSE, FALSE, sizeof(Part)),
                  g_array_new(FALSE, TRUE, sizeof(int64_t))};
    g_array_set_clear_func(sliding->slots, slot_clear);
    g_array_set_clear_func(sliding->retired, part_clear);
    return sliding;
}

void sliding_free(Sliding *sliding)
{
    g_array_unref(sliding->slots);
    g_array_unref(sliding->retired);
    g_array_unref(sliding->sums);
    g_free(sliding);
}

/* Sets `place` to where the window's slot is, or would be. */
static Slot *find_slot(const Sliding *sliding, int64_t window, unsigned *place)
{
    Slot *slots = (Slot *)sliding->slots->data;
    for (*place = sliding->slots->len; *place && slots[*place - 1].start >= window;)
        --*place;
    return *place < sliding->slots->len && slots[*place].start == window ? &slots[*place] : NULL;
}

static Slot *slot_for(Sliding *sliding, int64_t window)
{
    unsigned place;
    if (!find_slot(sliding, window, &place))
        g_array_insert_vals(sliding->slots, place, &(Slot){window}, 1);
    return &g_array_index(sliding->slots, Slot, place);
}

static void part_add(Part *part, const GArray *samples)
{
    if (!samples->len)
        return;
    if (!part->samples)
        part->samples = g_array_sized_new(FALSE, FALSE, sizeof(Sample), samples->len);
    g_array_append_vals(part->samples, samples->data, samples->len);
    for (unsigned i = 0; i < samples->len; i++) {
        double value = (double)g_array_index(samples, Sample, i).value;
        part->total += value;
        part->magnitude += fabs(value);
    }
}

void sliding_add_second(Sliding *sliding, int64_t second, const GArray *samples)
{
    part_add(&slot_for(sliding, window_floor(second))->parts[second % WINDOW_NS / NS_PER_SECOND],
             samples);
}

void sliding_set_window(Sliding *sliding, int64_t window, const GArray *samples)
{
    Slot *slot = slot_for(sliding, window);
    g_array_append_vals(sliding->retired, slot->parts, G_N_ELEMENTS(slot->parts));
    *slot = (Slot){window};
    part_add(&slot->parts[WHOLE], samples);
}

double sliding_window_total(const Sliding *sliding, int64_t window)
{
    unsigned place;
    const Slot *slot = find_slot(sliding, window, &place);
    double total = 0;
    for (int i = 0; slot && i <= WHOLE; i++)
        total += slot->parts[i].total;
    return total;
}

static bool could_overflow(const Sliding *sliding)
{
    double magnitude = 0;
    for (unsigned s = 0; s < sliding->slots->len; s++)
        for (int i = 0; i <= WHOLE; i++)
            magnitude += g_array_index(sliding->slots, Slot, s).parts[i].magnitude;
    return magnitude > MAX_MAGNITUDE;
}

static void add_up_equal_nodes(GArray *samples)
{
    profile_compact(&(Profile){.samples = samples});
}

/* Counts all of the part or none of it, and appends what that takes to `changes`. */
static void count_part(Part *part, bool wanted, GArray *changes)
{
    unsigned length = part->samples ? part->samples->len : 0;
    if (wanted && part->counted < length) {
        g_array_append_vals(changes, &g_array_index(part->samples, Sample, part->counted),
                            length - part->counted);
        /* Replicas send the same stacks. A copy has no spare room. */
        g_autoptr(GArray) spread = part->samples;
        add_up_equal_nodes(spread);
        part->samples = g_array_copy(spread);
        part->counted = part->samples->len;
    }
    for (; !wanted && part->counted; part->counted--) {
        Sample sample = g_array_index(part->samples, Sample, part->counted - 1);
        sample.value = -sample.value;
        g_array_append_val(changes, sample);
    }
}

static void add_to_sums(Sliding *sliding, const GArray *changes)
{
    for (unsigned i = 0; i < changes->len; i++) {
        Sample change = g_array_index(changes, Sample, i);
        if (change.stack >= sliding->sums->len)
            g_array_set_size(sliding->sums, change.stack + 1);
        g_array_index(sliding->sums, int64_t, change.stack) += change.value;
        sliding->total += change.value;
    }
}

GArray *sliding_move(Sliding *sliding, int64_t *from, int64_t to)
{
    if (could_overflow(sliding))
        return NULL;
    unsigned first;
    const Slot *edge = find_slot(sliding, window_floor(*from), &first);
    if (edge && edge->parts[WHOLE].samples)
        *from = edge->start;

    GArray *changes = g_array_new(FALSE, FALSE, sizeof(Sample));
    for (unsigned i = 0; i < sliding->retired->len; i++)
        count_part(&g_array_index(sliding->retired, Part, i), false, changes);
    for (unsigned s = 0; s < sliding->slots->len; s++) {
        Slot *slot = &g_array_index(sliding->slots, Slot, s);
        for (int i = 0; i <= WHOLE; i++) {
            int64_t start = slot->start + (i == WHOLE ? 0 : i * NS_PER_SECOND);
            count_part(&slot->parts[i], start >= *from && start < to, changes);
        }
    }
    g_array_set_size(sliding->retired, 0);
    if (first)
        g_array_remove_range(sliding->slots, 0, first);

    add_up_equal_nodes(changes);
    add_to_sums(sliding, changes);
    return changes;
}

int64_t sliding_total(const Sliding *sliding)
{
    return sliding->total;
}

int64_t sliding_sum(const Sliding *sliding, StackId node)
{
    return node < sliding->sums->len ? g_array_index(sliding->sums, int64_t, node) : 0;
}

/* Of GArray, borrowed. */
static GPtrArray *held_samples(const Sliding *sliding)
{
    GPtrArray *held = g_ptr_array_new();
    for (unsigned s = 0; s < sliding->slots->len; s++)
        for (int i = 0; i <= WHOLE; i++)
            if (g_array_index(sliding->slots, Slot, s).parts[i].samples)
                g_ptr_array_add(held, g_array_index(sliding->slots, Slot, s).parts[i].samples);
    return held;
}

void sliding_mark_used(const Sliding *sliding, bool *used)
{
    g_autoptr(GPtrArray) held = held_samples(sliding);
    for (unsigned h = 0; h < held->len; h++) {
        const GArray *samples = held->pdata[h];
        for (unsigned i = 0; i < samples->len; i++)
            used[g_array_index(samples, Sample, i).stack] = true;
    }
}

void sliding_renumber(Sliding *sliding, const StackId *new_ids)
{
    g_autoptr(GPtrArray) held = held_samples(sliding);
    for (unsigned h = 0; h < held->len; h++) {
        GArray *samples = held->pdata[h];
        for (Sample *sample = (Sample *)samples->data, *end = sample + samples->len; sample < end;
             sample++)
            sample->stack = new_ids[sample->stack];
    }

    g_autoptr(GArray) moved = g_array_new(FALSE, FALSE, sizeof(Sample));
    for (StackId node = 0; node < sliding->sums->len; node++)
        if (sliding_sum(sliding, node))
            g_array_append_vals(moved, &(Sample){new_ids[node], 0, sliding_sum(sliding, node)}, 1);
    g_array_unref(sliding->sums);
    sliding->sums = g_array_new(FALSE, TRUE, sizeof(int64_t));
    sliding->total = 0;
    add_to_sums(sliding, moved);
}

size_t sliding_bytes(const Sliding *sliding)
{
    g_autoptr(GPtrArray) held = held_samples(sliding);
    size_t bytes = sliding->slots->len * sizeof(Slot) + sliding->sums->len * sizeof(int64_t);
    for (unsigned h = 0; h < held->len; h++)
        bytes += ((GArray *)held->pdata[h])->len * sizeof(Sample);
    return bytes;
}
