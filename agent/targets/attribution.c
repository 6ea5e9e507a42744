#include "agent/targets/attribution.h"

#include "agent/sampler/gap_tally.h"
#include "agent/sampler/sample_types.h"
#include "lib/profile/stack_map.h"

typedef struct {
    TargetSample sample; /* its `container` is in `group_names` */
    int64_t waited;
} HeldSample;

typedef struct {
    const Labels *labels;
    SampleType type;
    Profile *profile;
} Slot;

struct Attribution {
    Pod *pod;
    GArray *slots; /* the profiles of the present tick */
    uint64_t sample_count;
    GapTally gaps;
    int64_t unwanted_cpu;

    GArray *held;
    StackTable *held_table;
    GStringChunk *group_names;
};

Attribution *attribution_new(Pod *pod)
{
    Attribution *attribution = g_new0(Attribution, 1);
    attribution->pod = pod;
    attribution->slots = g_array_new(false, false, sizeof(Slot));
    attribution->held = g_array_new(false, false, sizeof(HeldSample));
    attribution->group_names = g_string_chunk_new(256);
    return attribution;
}

void attribution_free(Attribution *attribution)
{
    if (!attribution)
        return;
    g_array_unref(attribution->slots);
    g_array_unref(attribution->held);
    g_clear_pointer(&attribution->held_table, stack_table_unref);
    g_string_chunk_free(attribution->group_names);
    g_free(attribution);
}

/* NULL if such samples are not wanted. */
static Profile *profile_for(Attribution *attribution, const Tick *tick, const char *container,
                            SampleType type, int64_t second)
{
    ProfileType profile_type = sample_type_profile(type);
    const Labels *labels =
        pod_sample_labels(attribution->pod, container, profile_type.name, second);
    if (!labels)
        return NULL;
    for (guint i = 0; i < attribution->slots->len; i++) {
        const Slot *slot = &g_array_index(attribution->slots, Slot, i);
        if (slot->labels == labels && slot->type == type)
            return slot->profile;
    }

    Slot slot = {labels, type, profile_new(profile_type, tick->table)};
    labels_merge(slot.profile->labels, labels);
    /* Late samples from before a capture's start or end do not make that series run again. */
    if (labels == pod_sample_labels(attribution->pod, container, profile_type.name, tick->second))
        slot.profile->pod_time = tick->elapsed;
    g_array_append_val(attribution->slots, slot);
    return slot.profile;
}

static void file_sample(Attribution *attribution, const Tick *tick, const TargetSample *sample,
                        const char *container)
{
    bool filed = false;
    for (SampleType type = 0; type < sample_type_count(); type++) {
        Profile *profile = sample_type_includes(type, sample->type)
                               ? profile_for(attribution, tick, container, type, sample->second)
                               : NULL;
        if (profile)
            profile_add(profile, sample->stack, sample->labels, sample->weight);
        else if (type == SAMPLE_CPU && sample->type == SAMPLE_CPU)
            attribution->unwanted_cpu += sample->weight;
        filed |= profile != NULL;
    }
    attribution->sample_count += filed;
    if (filed)
        gap_tally_add(&attribution->gaps, tick->table, sample);
}

static void move_held_to(Attribution *attribution, StackTable *table)
{
    if (attribution->held_table == table)
        return;
    if (attribution->held_table) {
        g_autoptr(StackMap) map = stack_map_new(attribution->held_table, table);
        for (guint i = 0; i < attribution->held->len; i++) {
            TargetSample *sample = &g_array_index(attribution->held, HeldSample, i).sample;
            sample->stack = stack_map_stack(map, sample->stack);
            sample->labels = stack_map_labels(map, sample->labels);
            sample->gap.subject = stack_map_string(map, sample->gap.subject);
        }
        stack_table_unref(attribution->held_table);
    }
    attribution->held_table = stack_table_ref(table);
}

void attribution_add(Attribution *attribution, const Tick *tick, const TargetSample *sample)
{
    const char *container = pod_container_in(attribution->pod, sample->container);
    if (container || attribution->held->len >= MAX_HELD_SAMPLES) {
        file_sample(attribution, tick, sample, container ? container : "");
        return;
    }
    move_held_to(attribution, tick->table);
    HeldSample held = {*sample};
    held.sample.container =
        g_string_chunk_insert_const(attribution->group_names, sample->container);
    g_array_append_val(attribution->held, held);
}

static void release_held(Attribution *attribution, const Tick *tick)
{
    move_held_to(attribution, tick->table);
    guint kept = 0;
    for (guint i = 0; i < attribution->held->len; i++) {
        HeldSample held = g_array_index(attribution->held, HeldSample, i);
        const char *container = pod_container_in(attribution->pod, held.sample.container);
        if (container || tick->last || held.waited >= HOLD_SECONDS * NS_PER_SECOND) {
            file_sample(attribution, tick, &held.sample, container ? container : "");
        } else {
            held.waited += tick->elapsed;
            g_array_index(attribution->held, HeldSample, kept++) = held;
        }
    }
    g_array_set_size(attribution->held, kept);
    if (kept == 0) {
        g_free(g_array_steal(attribution->held, NULL));
        g_clear_pointer(&attribution->held_table, stack_table_unref);
        g_string_chunk_clear(attribution->group_names);
    }
}

void attribution_end_tick(Attribution *attribution, const Tick *tick, bool sampling,
                          GPtrArray *profiles)
{
    if (attribution->held->len > 0)
        release_held(attribution, tick);
    for (const char *const *name = pod_running_containers(attribution->pod); sampling && *name;
         name++)
        for (SampleType type = 0; type < sample_type_count(); type++)
            profile_for(attribution, tick, *name, type, tick->second);

    for (guint i = 0; i < attribution->slots->len; i++)
        g_ptr_array_add(profiles, g_array_index(attribution->slots, Slot, i).profile);
    g_array_set_size(attribution->slots, 0);
}

uint64_t attribution_sample_count(const Attribution *attribution)
{
    return attribution->sample_count;
}

json_t *attribution_frames(const Attribution *attribution)
{
    return gap_tally_to_json(&attribution->gaps);
}

int64_t attribution_take_unwanted_cpu(Attribution *attribution)
{
    int64_t time = attribution->unwanted_cpu;
    attribution->unwanted_cpu = 0;
    return time;
}
