#include "collector/store/blend.h"

#include <math.h>

#include "collector/store/tally.h"
#include "lib/profile/intern.h"

/* Fractions that are closer than this are taken as equal, whatever order they were added in. */
#define FRACTION_GRAIN 0x1p-16L

typedef struct {
    StackId stack;
    LabelSetId labels;
} Key;

struct Blend {
    bool dense;
    InternArray keys; /* unless dense */
    GArray *sums;     /* of long double, by stack or by key */
};

Blend *blend_new(bool dense)
{
    Blend *blend = g_new(Blend, 1);
    *blend = (Blend){dense, INTERN_ARRAY_OF(Key), g_array_new(FALSE, TRUE, sizeof(long double))};
    return blend;
}

void blend_free(Blend *blend)
{
    intern_clear(&blend->keys);
    g_array_unref(blend->sums);
    g_free(blend);
}

bool blend_add(Blend *blend, StackId stack, LabelSetId labels, long double value)
{
    uint32_t id = blend->dense ? stack : intern_add(&blend->keys, &(Key){stack, labels});
    if (id >= blend->sums->len)
        g_array_set_size(blend->sums, id + 1);
    long double *sum = &g_array_index(blend->sums, long double, id);
    bool is_new = *sum == 0 && value != 0;
    *sum += value;
    return is_new;
}

typedef struct {
    Sum whole;
    Key key;
    uint32_t fraction; /* in grains */
    uint64_t hash;
} Rounded;

static int largest_fraction_first(const void *a, const void *b)
{
    const Rounded *left = a, *right = b;
    if (left->fraction != right->fraction)
        return left->fraction > right->fraction ? -1 : 1;
    return (left->hash > right->hash) - (left->hash < right->hash);
}

void blend_append_to(const Blend *blend, Hasher *hasher, GArray *samples)
{
    g_autoptr(GArray) broken = g_array_new(FALSE, FALSE, sizeof(Rounded));
    long double fractions = 0;
    for (uint32_t i = 0; i < blend->sums->len; i++) {
        long double sum = g_array_index(blend->sums, long double, i), whole = floorl(sum);
        Rounded own = {(Sum)whole, blend->dense ? (Key){i} : ((const Key *)blend->keys.entries)[i],
                       (uint32_t)lroundl((sum - whole) / FRACTION_GRAIN)};
        fractions += sum - whole;
        if (!own.fraction) {
            samples_append_sum(samples, own.key.stack, own.key.labels, own.whole);
            continue;
        }
        own.hash =
            hasher_stack(hasher, own.key.stack) + 3 * hasher_label_set(hasher, own.key.labels);
        g_array_append_val(broken, own);
    }

    g_array_sort(broken, largest_fraction_first);
    long raised = lroundl(fractions + FRACTION_GRAIN);
    for (unsigned i = 0; i < broken->len; i++) {
        const Rounded *own = &g_array_index(broken, Rounded, i);
        samples_append_sum(samples, own->key.stack, own->key.labels, own->whole + (i < raised));
    }
}
