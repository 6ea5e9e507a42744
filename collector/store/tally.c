#include "collector/store/tally.h"

#include "lib/base/reserve.h"
#include "lib/profile/intern.h"

typedef struct {
    StackId stack;
    LabelSetId labels;
} Key;

struct Tally {
    TallyKind kind;
    InternArray keys; /* unless dense */
    GArray *sums;     /* of Sum, by stack or by key */
};

Tally *tally_new(TallyKind kind)
{
    Tally *tally = g_new(Tally, 1);
    *tally = (Tally){kind, INTERN_ARRAY_OF(Key), g_array_new(FALSE, TRUE, sizeof(Sum))};
    return tally;
}

void tally_free(Tally *tally)
{
    intern_clear(&tally->keys);
    g_array_unref(tally->sums);
    g_free(tally);
}

static Sum *sum_for(Tally *tally, const Sample *sample)
{
    Key key = {sample->stack, tally->kind == TALLY_LABELS ? sample->labels : NO_LABELS};
    uint32_t id = intern_add(&tally->keys, &key);
    if (id == tally->sums->len)
        g_array_set_size(tally->sums, id + 1);
    return &g_array_index(tally->sums, Sum, id);
}

Sum *tally_dense_sums(Tally *tally, const StackTable *table)
{
    return (Sum *)g_array_set_size(tally->sums, stack_table_size(table).stacks)->data;
}

bool tally_reserve(const Tally *tally, const StackTable *table, GError **error)
{
    size_t more =
        tally->kind == TALLY_DENSE ? stack_table_size(table).stacks - tally->sums->len : 0;
    return !more || memory_reserve(more * sizeof(Sum), error);
}

void tally_add(Tally *tally, const GArray *array, const StackTable *table)
{
    const Sample *samples = (const Sample *)array->data;
    const unsigned count = array->len;
    if (tally->kind != TALLY_DENSE) {
        for (unsigned i = 0; i < count; i++)
            *sum_for(tally, &samples[i]) += samples[i].value;
        return;
    }

    Sum *sums = tally_dense_sums(tally, table);
    for (unsigned i = 0; i < count; i++)
        sums[samples[i].stack] += samples[i].value;
}

void samples_append_sum(GArray *samples, StackId stack, LabelSetId labels, Sum sum)
{
    for (Sample sample = {stack, labels}; sum; sum -= sample.value) {
        sample.value = CLAMP(sum, -INT64_MAX, INT64_MAX);
        g_array_append_val(samples, sample);
    }
}

void tally_append_to(const Tally *tally, StackMap *map, GArray *samples)
{
    for (uint32_t i = 0; i < tally->sums->len; i++) {
        Sum sum = g_array_index(tally->sums, Sum, i);
        if (!sum)
            continue;
        if (!memory_check(samples->len, NULL))
            return;

        Key key = tally->kind == TALLY_DENSE ? (Key){i} : ((const Key *)tally->keys.entries)[i];
        if (map)
            key = (Key){stack_map_stack(map, key.stack), stack_map_labels(map, key.labels)};
        samples_append_sum(samples, key.stack, key.labels, sum);
    }
}
