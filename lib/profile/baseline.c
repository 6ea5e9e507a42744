#include "lib/profile/baseline.h"

#include <xxhash.h>

typedef struct {
    uint64_t stack; /* a hash of its frames, the same in any table */
    int64_t value;
} Count;

struct Baseline {
    int64_t total;
    unsigned size;
    Count counts[]; /* sorted by stack */
};

void profile_drop_sample_labels(Profile *profile)
{
    for (unsigned i = 0; i < profile->samples->len; i++)
        profile_samples(profile)[i].labels = NO_LABELS;
    profile_compact(profile);
}

/* By stack id. */
static uint64_t *hash_stacks(const StackTable *table)
{
    TableSize size = stack_table_size(table);
    g_autofree uint64_t *texts = g_new(uint64_t, size.strings);
    for (StringId id = 0; id < size.strings; id++) {
        const char *text = stack_table_string(table, id);
        texts[id] = XXH3_64bits(text, strlen(text));
    }
    uint64_t *stacks = g_new0(uint64_t, size.stacks);
    for (StackId id = 1; id < size.stacks; id++) {
        StackNode node = stack_table_stacks(table)[id];
        const Frame *frame = &stack_table_frames(table)[node.frame];
        const Function *function = &stack_table_functions(table)[frame->function];
        const uint64_t parts[] = {
            stacks[node.caller],   texts[function->name], texts[function->system_name],
            texts[function->file], function->start_line,  frame->line,
            frame->kind,           texts[frame->binary],  texts[frame->build_id],
            frame->offset,
        };
        stacks[id] = XXH3_64bits(parts, sizeof parts);
    }
    return stacks;
}

static int compare_counts(const void *a, const void *b)
{
    uint64_t left = ((const Count *)a)->stack, right = ((const Count *)b)->stack;
    return (left > right) - (left < right);
}

Baseline *baseline_new(const Profile *profile)
{
    g_autofree uint64_t *stacks = hash_stacks(profile->table);
    const Sample *samples = profile_samples(profile);
    Baseline *baseline = g_malloc(sizeof(Baseline) + profile->samples->len * sizeof(Count));
    baseline->total = profile_total(profile);
    baseline->size = profile->samples->len;
    for (unsigned i = 0; i < baseline->size; i++)
        baseline->counts[i] = (Count){stacks[samples[i].stack], MAX(samples[i].value, 0)};
    qsort(baseline->counts, baseline->size, sizeof(Count), compare_counts);
    return baseline;
}

void baseline_free(Baseline *baseline)
{
    g_free(baseline);
}

static int64_t value_of(const Baseline *baseline, uint64_t stack)
{
    const Count *found =
        bsearch(&(Count){stack}, baseline->counts, baseline->size, sizeof(Count), compare_counts);
    return found ? found->value : 0;
}

bool baseline_was_reset(const Baseline *baseline, const Profile *profile)
{
    g_autoptr(Baseline) now = baseline_new(profile);
    unsigned fallen = 0;
    for (unsigned i = 0; i < baseline->size; i++)
        fallen += value_of(now, baseline->counts[i].stack) < baseline->counts[i].value;
    return fallen > baseline->size / 2 || now->total < baseline->total / 2;
}

void baseline_subtract(const Baseline *baseline, Profile *profile)
{
    g_autofree uint64_t *stacks = hash_stacks(profile->table);
    Sample *samples = profile_samples(profile);
    for (unsigned i = 0; i < profile->samples->len; i++) {
        int64_t before = value_of(baseline, stacks[samples[i].stack]);
        samples[i].value = samples[i].value > before ? samples[i].value - before : 0;
    }
    profile_compact(profile);
}
