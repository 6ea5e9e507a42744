#include "agent/runtimes/runtimes.h"

#include "agent/process/quota.h"
#include "agent/runtimes/hotspot/hotspot.h"
#include "agent/runtimes/jit/jit.h"
#include "agent/runtimes/python/python.h"

#define MAX_PROBLEMS 8

static const Runtime *const RUNTIMES[] = {
    &HOTSPOT_RUNTIME,
    &PYTHON_RUNTIME,
    &JIT_RUNTIME,
    NULL,
};

typedef struct {
    uint32_t target;
    AddressSpace *space;
    RuntimeProcess *process; /* or NULL */
    bool settled;
    Quota *seat; /* that `seat_payer` has taken one of for `process`, or NULL */
    uint32_t seat_payer;
    size_t index; /* in RUNTIMES */
} Followed;

struct Runtimes {
    Programs *programs;
    LinkChanged changed;
    void *data;
    void *shared[G_N_ELEMENTS(RUNTIMES)];
    Quota seats[G_N_ELEMENTS(RUNTIMES)];
    GHashTable *followed; /* by PID */
};

static void detach(Followed *followed)
{
    RuntimeProcess *process = g_steal_pointer(&followed->process);
    if (process && process->runtime->detach)
        process->runtime->detach(process);
    runtime_process_unref(process);
    if (followed->seat)
        quota_give_back(g_steal_pointer(&followed->seat), followed->seat_payer, 1);
}

static void followed_free(void *data)
{
    Followed *followed = data;
    detach(followed);
    address_space_unref(followed->space);
    g_free(followed);
}

Runtimes *runtimes_new(Programs *programs, LinkChanged changed, void *data)
{
    Runtimes *runtimes = g_new(Runtimes, 1);
    *runtimes = (Runtimes){programs, changed, data};
    runtimes->followed = g_hash_table_new_full(NULL, NULL, NULL, followed_free);
    for (size_t i = 0; RUNTIMES[i]; i++)
        runtimes->seats[i] = quota_of(RUNTIMES[i]->max_processes);
    return runtimes;
}

void runtimes_free(Runtimes *runtimes)
{
    g_hash_table_unref(runtimes->followed);
    for (size_t i = 0; RUNTIMES[i]; i++) {
        if (runtimes->shared[i])
            RUNTIMES[i]->stop(runtimes->shared[i]);
        quota_clear(&runtimes->seats[i]);
    }
    g_free(runtimes);
}

/* False if the runtime has one, and must do without. */
static bool load_walker(Runtimes *runtimes, const Runtime *runtime)
{
    return !runtime->walker || runtime->why_not_here ||
           (programs_use_tables(runtimes->programs) &&
            programs_add_walker(runtimes->programs, runtime->walker));
}

json_t *runtimes_load_walkers(Runtimes *runtimes)
{
    const json_t *losses = programs_losses(runtimes->programs);
    json_t *features = json_array();
    for (size_t i = 0; RUNTIMES[i]; i++) {
        const Walker *walker = RUNTIMES[i]->walker;
        if (!walker)
            continue;
        const char *problem = RUNTIMES[i]->why_not_here;
        if (!load_walker(runtimes, RUNTIMES[i]))
            problem = json_string_at(losses, programs_use_tables(runtimes->programs)
                                                 ? walker->feature
                                                 : NATIVE_WALKER.feature);
        json_array_append_new(features, json_pack("{ss ss ss?}", "name", walker->feature, "about",
                                                  walker->frames, "problem", problem));
    }
    return features;
}

static Binary *binary_of(const Mapping *mapping)
{
    return mapping->file ? mapping->file->binary : NULL;
}

static uint64_t load_bias(const Mapping *mapping)
{
    size_t count = 0;
    const LoadSegment *segments =
        binary_of(mapping) ? binary_segments(binary_of(mapping), &count) : NULL;
    for (size_t i = 0; i < count; i++)
        if (mapping->offset < segments[i].offset + segments[i].size &&
            segments[i].offset < mapping->offset + (mapping->end - mapping->start))
            return mapping->start - mapping->offset + segments[i].offset - segments[i].address;
    return 0;
}

static RuntimeProcess *process_new(Runtimes *runtimes, size_t index, pid_t pid,
                                   const Followed *followed, const Mapping *mapping)
{
    const Runtime *runtime = RUNTIMES[index];
    if (!runtimes->shared[index] && runtime->start && load_walker(runtimes, runtime))
        runtimes->shared[index] = runtime->start(runtimes->programs);
    RuntimeProcess *process = g_rc_box_new(RuntimeProcess);
    *process = (RuntimeProcess){
        .runtime = runtime,
        .shared = runtimes->shared[index],
        .pid = pid,
        .space = address_space_ref(followed->space),
        .binary = binary_of(mapping) ? binary_ref(binary_of(mapping)) : NULL,
        .bias = load_bias(mapping),
        .code_start = mapping->start,
        .code_end = mapping->end,
    };
    return process;
}

static bool take_seat(Runtimes *runtimes, Followed *followed)
{
    Quota *seats = &runtimes->seats[followed->index];
    if (followed->seat || !seats->limit)
        return true;
    if (!quota_take(seats, followed->target, 1))
        return false;
    followed->seat = seats;
    followed->seat_payer = followed->target;
    g_clear_pointer(&followed->process->problem, g_free);
    return true;
}

static void attach(Runtimes *runtimes, Followed *followed)
{
    RuntimeProcess *process = followed->process;
    if (!load_walker(runtimes, process->runtime)) {
        runtime_process_set_problem(
            process, "%s shows only native frames%s", process->runtime->name,
            programs_use_tables(runtimes->programs) ? ", since the kernel refused its BPF program"
                                                    : " in frame-pointer mode");
        followed->settled = true;
    } else if (!take_seat(runtimes, followed)) {
        runtime_process_set_problem(process,
                                    "some %s processes show only native frames: a node has room "
                                    "for %u, and one pod for three quarters of what others leave",
                                    process->runtime->name, process->runtime->max_processes);
    } else {
        followed->settled = process->runtime->attach(process);
    }
}

static void detect(Runtimes *runtimes, pid_t pid, Followed *followed)
{
    const Mapping *mapping = NULL;
    size_t index = 0;
    while (RUNTIMES[index] && !(mapping = RUNTIMES[index]->detect(followed->space)))
        index++;

    RuntimeProcess *process = followed->process;
    bool had_runtime = process;
    if (!mapping || !process || process->runtime != RUNTIMES[index] ||
        process->binary != binary_of(mapping) || process->bias != load_bias(mapping)) {
        detach(followed);
        process = mapping ? process_new(runtimes, index, pid, followed, mapping) : NULL;
        followed->process = process;
        followed->index = index;
        followed->settled = false;
    }
    if (process) {
        process->target = followed->target;
        address_space_unref(process->space);
        process->space = address_space_ref(followed->space);
        if (!followed->settled)
            attach(runtimes, followed);
    }
    if (process || had_runtime)
        runtimes->changed(pid, process ? process->link : (struct runtime_link){0}, runtimes->data);
}

void runtimes_update(Runtimes *runtimes, pid_t pid, uint32_t target, AddressSpace *space)
{
    if (!space) {
        g_hash_table_remove(runtimes->followed, GINT_TO_POINTER(pid));
        return;
    }
    Followed *followed = g_hash_table_lookup(runtimes->followed, GINT_TO_POINTER(pid));
    if (!followed) {
        followed = g_new0(Followed, 1);
        g_hash_table_insert(runtimes->followed, GINT_TO_POINTER(pid), followed);
    }
    g_clear_pointer(&followed->space, address_space_unref);
    followed->space = address_space_ref(space);
    followed->target = target;
    detect(runtimes, pid, followed);
}

static bool maps_binary(const AddressSpace *space, const Binary *binary)
{
    for (unsigned i = 0; i < space->count; i++)
        if (binary_of(&space->mappings[i]) == binary)
            return true;
    return false;
}

void runtimes_binary_inspected(Runtimes *runtimes, const Binary *binary)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, runtimes->followed);
    for (void *pid, *followed; g_hash_table_iter_next(&iterator, &pid, &followed);)
        if (maps_binary(((Followed *)followed)->space, binary))
            detect(runtimes, GPOINTER_TO_INT(pid), followed);
}

void runtimes_retry(Runtimes *runtimes)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, runtimes->followed);
    for (void *pid, *value; g_hash_table_iter_next(&iterator, &pid, &value);) {
        Followed *followed = value;
        if (followed->process && !followed->settled)
            detect(runtimes, GPOINTER_TO_INT(pid), followed);
    }
}

void runtimes_take_record(Runtimes *runtimes, const struct record_header *record, size_t size)
{
    for (size_t i = 0; RUNTIMES[i]; i++)
        if (RUNTIMES[i]->on_record && runtimes->shared[i] &&
            RUNTIMES[i]->walker->kind == record->subject)
            RUNTIMES[i]->on_record(runtimes->shared[i], record, size);
}

RuntimeProcess *runtimes_take_sample(Runtimes *runtimes, const struct sample_record *sample,
                                     AddressSpace *space)
{
    Followed *followed =
        g_hash_table_lookup(runtimes->followed, GUINT_TO_POINTER(sample->header.pid));
    /* Nothing else reports that a process has begun to generate code. */
    if (followed && !followed->process && space != followed->space &&
        space->files_serial == followed->space->files_serial)
        runtimes_update(runtimes, (pid_t)sample->header.pid, followed->target, space);
    RuntimeProcess *process = followed ? followed->process : NULL;
    if (process && process->runtime->on_sample)
        process->runtime->on_sample(process, (const __u64 *)(sample + 1), sample->word_count);
    return process;
}

bool runtimes_push_frames(Runtimes *runtimes, RuntimeProcess *process, uint64_t word,
                          uint64_t detail, StackTable *table, StackId *stack)
{
    if (process && detail)
        return process->runtime->push_detailed_frames &&
               process->runtime->push_detailed_frames(process, word, detail, table, stack);
    if (process)
        return process->runtime->push_frames &&
               process->runtime->push_frames(process, word, table, stack);

    /* A forked child is sampled with its parent's link before the agent has met it. */
    for (size_t i = 0; RUNTIMES[i]; i++)
        if (runtimes->shared[i] && RUNTIMES[i]->push_shared_frames &&
            RUNTIMES[i]->push_shared_frames(runtimes->shared[i], word, table, stack))
            return true;
    return false;
}

json_t *runtimes_problems(const Runtimes *runtimes, uint32_t target)
{
    json_t *lines = json_array();
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, runtimes->followed);
    for (void *value; json_array_size(lines) < MAX_PROBLEMS &&
                      g_hash_table_iter_next(&iterator, NULL, &value);) {
        const RuntimeProcess *process = ((const Followed *)value)->process;
        if (process && process->problem && (!target || process->target == target) &&
            g_hash_table_add(seen, process->problem))
            json_array_append_new(lines, json_text(process->problem));
    }
    return lines;
}

json_t *runtimes_census(const Runtimes *runtimes)
{
    json_t *counts = json_object();
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, runtimes->followed);
    for (void *value; g_hash_table_iter_next(&iterator, NULL, &value);) {
        const RuntimeProcess *process = ((const Followed *)value)->process;
        if (!process)
            continue;
        json_int_t count = json_integer_value(json_object_get(counts, process->runtime->name));
        json_object_set_new(counts, process->runtime->name, json_integer(count + 1));
    }
    return counts;
}
