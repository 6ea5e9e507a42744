#include "tests/bench/load/recording.h"

#include "lib/profile/stack_map.h"

static FrameId renamed_frame(StackMap *map, const StackTable *from, StackTable *to, FrameId id,
                             const char *suffix)
{
    Frame frame = stack_table_frames(from)[id];
    Function function = stack_table_functions(from)[frame.function];
    if (frame.function && frame.kind != FRAME_KERNEL) {
        g_autofree char *name = g_strconcat(stack_table_string(from, function.name), suffix, NULL);
        id = stack_map_frame(map, id);
        frame = stack_table_frames(to)[id];
        function = stack_table_functions(to)[frame.function];
        function.name = stack_table_add_string(to, name);
        frame.function = stack_table_add_function(to, function);
        return stack_table_add_frame(to, frame);
    }
    return stack_map_frame(map, id);
}

static GArray *copy_samples(const Profile *profile, StackTable *table, const char *suffix)
{
    g_autoptr(StackMap) map = stack_map_new(profile->table, table);
    TableSize size = stack_table_size(profile->table);
    g_autofree FrameId *frames = g_new0(FrameId, size.frames);
    for (FrameId id = 1; id < size.frames; id++)
        frames[id] = renamed_frame(map, profile->table, table, id, suffix);
    g_autofree StackId *stacks = g_new0(StackId, size.stacks);
    for (StackId id = 1; id < size.stacks; id++) {
        StackNode node = stack_table_stacks(profile->table)[id];
        stacks[id] = stack_table_push(table, stacks[node.caller], frames[node.frame]);
    }

    const Sample *samples = profile_samples(profile);
    int64_t period = INT64_MAX;
    for (unsigned i = 0; i < profile->samples->len; i++)
        period = samples[i].value > 0 ? MIN(period, samples[i].value) : period;
    GArray *copies = g_array_new(FALSE, FALSE, sizeof(Sample));
    for (unsigned i = 0; i < profile->samples->len; i++) {
        Sample copy = {stacks[samples[i].stack], stack_map_labels(map, samples[i].labels)};
        for (int64_t times = samples[i].value / period; copy.stack != STACK_ROOT && times > 0;
             times--)
            g_array_append_val(copies, copy);
    }
    return copies;
}

Recording recording_make(const Profile *profile, StackTable *table, const char *suffix,
                         unsigned novel, unsigned novel_before)
{
    Recording recording = {copy_samples(profile, table, suffix),
                           g_array_new(FALSE, FALSE, sizeof(Sample))};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (unsigned i = 0; i < novel; i++) {
        Sample sample =
            g_array_index(recording.recorded, Sample, g_rand_int(random) % recording.recorded->len);
        StackNode leaf = stack_table_stacks(table)[sample.stack];
        Frame frame = stack_table_frames(table)[leaf.frame];
        frame.line += novel_before + i + 1;
        sample.stack = stack_table_push(table, leaf.caller, stack_table_add_frame(table, frame));
        g_array_append_val(recording.novel, sample);
    }
    return recording;
}

void recording_draw(Recording *recording, GRand *random, unsigned count, double novel_share,
                    int64_t value, Profile *profile)
{
    for (unsigned i = 0; i < count; i++) {
        Sample sample = g_array_index(recording->recorded, Sample,
                                      g_rand_int(random) % recording->recorded->len);
        if (novel_share > 0 && g_rand_double(random) < novel_share) {
            unsigned next = g_atomic_int_add(&recording->novel_used, 1);
            if (next < recording->novel->len)
                sample = g_array_index(recording->novel, Sample, next);
        }
        profile_add(profile, sample.stack, sample.labels, value);
    }
}
