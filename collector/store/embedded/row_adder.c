/* A large service's sums, at 16 bytes each, do not fit in a core's cache, and waiting for them
 * takes far longer than decoding. Rows mostly share a scale, so their counts go to one byte for
 * each stack, and a sum is touched only when its byte overflows. */
#include "collector/store/embedded/row_adder.h"

#include "collector/store/embedded/row_input.h"

#define CARRY (UINT8_MAX + 1)

struct RowAdder {
    IdMap stacks;
    uint32_t label_sets;
    Sum *sums;

    /* NULL until two rows in turn have the same scale: one row alone gains nothing from them. */
    uint8_t *counts; /* by the partition's own id */
    uint64_t scale;  /* of the counts, or before that of the last row */
};

RowAdder *row_adder_new(const TailMap *map, Sum *sums)
{
    RowAdder *adder = g_new(RowAdder, 1);
    *adder = (RowAdder){tail_map_stacks(map), tail_map_label_sets(map).count, sums};
    return adder;
}

/* `counts` is NULL for a row of another scale. */
static inline __attribute__((always_inline)) bool add_samples(const RowAdder *adder, RowInput input,
                                                              uint8_t *counts, uint64_t *added)
{
    const IdMap stacks = adder->stacks;
    LabelSetId labels;
    for (uint64_t left; (left = row_group(&input, &labels));) {
        if (labels >= adder->label_sets)
            return false;
        *added += left;
        for (StackId stack = 0; left; left--) {
            uint64_t count = row_sample(&input, &stack);
            if (G_UNLIKELY(stack >= stacks.count))
                return false;
            if (!counts || G_UNLIKELY(count >= CARRY))
                adder->sums[stacks.ids[stack]] += (int64_t)(count * input.scale);
            else if (G_UNLIKELY(
                         __builtin_add_overflow(counts[stack], (uint8_t)count, &counts[stack])))
                adder->sums[stacks.ids[stack]] += (Sum)CARRY * input.scale;
        }
    }
    return !input.damaged;
}

bool row_adder_add(RowAdder *adder, const uint8_t *bytes, size_t length, uint64_t *added)
{
    RowInput input = row_open(bytes, length);
    if (!adder->counts && input.scale) {
        if (input.scale == adder->scale)
            adder->counts = g_malloc0(adder->stacks.count);
        adder->scale = input.scale;
    }
    if (adder->counts && input.scale == adder->scale)
        return add_samples(adder, input, adder->counts, added);
    return add_samples(adder, input, NULL, added);
}

void row_adder_finish(RowAdder *adder)
{
    for (StackId stack = 0; adder->counts && stack < adder->stacks.count; stack++)
        if (adder->counts[stack])
            adder->sums[adder->stacks.ids[stack]] += (Sum)adder->counts[stack] * adder->scale;
    g_free(adder->counts);
    g_free(adder);
}
