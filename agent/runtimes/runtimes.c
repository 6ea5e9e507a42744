#include "agent/runtimes/runtimes.h"

#include "agent/process/quota.h"
#include "lib/base/time.h"

#define MAX_PROBLEMS 8

#define DECLARE(name) extern const Runtime name##_RUNTIME;
#define ENTRY(name) [RUNTIME_##name] = &name##_RUNTIME,
RUNTIME_LIST(DECLARE)
static const Runtime *const RUNTIMES[RUNTIME_KIND_COUNT] = {RUNTIME_LIST(ENTRY)};

BPF_IMAGE_BYTES(MIXED_BYTES) =
#include "bpf/mixed.inc"
    ;
const Walker MIXED_WALKER = {RUNTIME_MIXED, "mixed", "frames of a process's second runtime",
                             BPF_IMAGE(MIXED_BYTES)};

typedef struct {
    RuntimeProcess *process; /* or NULL */
    bool settled;
    Quota *seat; /* that `seat_payer` has taken one of for `process`, or NULL */
    uint32_t seat_payer;
} Slot;

typedef struct {
    pid_t pid;
    uint32_t target;
    AddressSpace *space;
    Slot slots[RUNTIME_KIND_COUNT];
    RuntimeSet *set; /* of the slots' processes */
    struct runtime_link link;
    int64_t linked_at;
    bool needs_fallback; /* since then, a sample has had generated code that no runtime took */
} Followed;

struct Runtimes {
    Programs *programs;
    LinkChanged changed;
    void *data;
    void *shared[RUNTIME_KIND_COUNT];
    Quota seats[RUNTIME_KIND_COUNT];
    GHashTable *followed; /* by PID */
    uint32_t keys;
    uint64_t serials;
};

static void detach(Slot *slot)
{
    RuntimeProcess *process = slot->process;
    if (process && process->runtime->detach)
        process->runtime->detach(process);
    runtime_process_unref(process);
    if (slot->seat)
        quota_give_back(slot->seat, slot->seat_payer, 1);
    *slot = (Slot){0};
}

static void followed_free(void *data)
{
    Followed *followed = data;
    FOR_EACH_RUNTIME (kind)
        detach(&followed->slots[kind]);
    runtime_set_unref(followed->set);
    address_space_unref(followed->space);
    g_free(followed);
}

Runtimes *runtimes_new(Programs *programs, LinkChanged changed, void *data)
{
    Runtimes *runtimes = g_new(Runtimes, 1);
    *runtimes = (Runtimes){programs, changed, data};
    runtimes->followed = g_hash_table_new_full(NULL, NULL, NULL, followed_free);
    FOR_EACH_RUNTIME (kind)
        runtimes->seats[kind] = quota_of(RUNTIMES[kind]->max_processes);
    return runtimes;
}

void runtimes_free(Runtimes *runtimes)
{
    g_hash_table_unref(runtimes->followed);
    FOR_EACH_RUNTIME (kind) {
        if (runtimes->shared[kind])
            RUNTIMES[kind]->stop(runtimes->shared[kind]);
        quota_clear(&runtimes->seats[kind]);
    }
    g_free(runtimes);
}

/* False if the runtime has one, and must do without. */
static bool load_walker(Runtimes *runtimes, const Runtime *runtime)
{
    return !runtime->walker || (programs_use_tables(runtimes->programs) &&
                                programs_add_walker(runtimes->programs, runtime->walker));
}

json_t *runtimes_load_walkers(Runtimes *runtimes)
{
    const json_t *losses = programs_losses(runtimes->programs);
    json_t *features = json_array();
    FOR_EACH_RUNTIME (kind) {
        const Walker *walker = RUNTIMES[kind]->walker;
        if (!walker)
            continue;
        const char *problem = NULL;
        if (!load_walker(runtimes, RUNTIMES[kind]))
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

/* A process's runtimes share a key, so that one walker finds them all. */
static uint32_t key_for(Runtimes *runtimes, const Followed *followed)
{
    FOR_EACH_RUNTIME (kind)
        if (followed->slots[kind].process && RUNTIMES[kind]->walker)
            return followed->slots[kind].process->link.key;
    return ++runtimes->keys;
}

static RuntimeProcess *process_new(Runtimes *runtimes, enum runtime_kind kind,
                                   const Followed *followed, const Mapping *mapping)
{
    const Runtime *runtime = RUNTIMES[kind];
    if (!runtimes->shared[kind] && runtime->start && load_walker(runtimes, runtime))
        runtimes->shared[kind] = runtime->start(runtimes->programs);
    RuntimeProcess *process = g_rc_box_new(RuntimeProcess);
    *process = (RuntimeProcess){
        .runtime = runtime,
        .shared = runtimes->shared[kind],
        .pid = followed->pid,
        .space = address_space_ref(followed->space),
        .binary = binary_of(mapping) ? binary_ref(binary_of(mapping)) : NULL,
        .bias = runtime_load_bias(mapping),
        .code_start = mapping->start,
        .code_end = mapping->end,
        .language = runtime->language ? runtime->language : runtime->name,
        .link.key = key_for(runtimes, followed),
    };
    return process;
}

static bool take_seat(Quota *seats, Slot *slot)
{
    if (slot->seat || !seats->limit)
        return true;
    if (!quota_take(seats, slot->process->target, 1))
        return false;
    slot->seat = seats;
    slot->seat_payer = slot->process->target;
    g_clear_pointer(&slot->process->problem, g_free);
    return true;
}

static void attach(Runtimes *runtimes, enum runtime_kind kind, Slot *slot)
{
    RuntimeProcess *process = slot->process;
    if (!load_walker(runtimes, process->runtime)) {
        runtime_process_set_problem(
            process, "%s shows only native frames%s", process->runtime->name,
            programs_use_tables(runtimes->programs) ? ", since the kernel refused its BPF program"
                                                    : " in frame-pointer mode");
        slot->settled = true;
    } else if (!take_seat(&runtimes->seats[kind], slot)) {
        runtime_process_set_problem(process,
                                    "some %s processes show only native frames: a node has room "
                                    "for %u, and one pod for three quarters of what others leave",
                                    process->runtime->name, process->runtime->max_processes);
    } else {
        slot->settled = process->runtime->attach(process);
    }
}

static bool is_at(const RuntimeProcess *process, const Mapping *mapping)
{
    /* Generated code comes and goes, and a binary's bias is unknown until it is inspected. */
    return mapping && process->binary == binary_of(mapping) &&
           (!mapping->file ||
            (process->code_start == mapping->start && process->bias == runtime_load_bias(mapping)));
}

/* Looks for the fallbacks, or for the other runtimes. Unless `wanted`, it finds none. */
static void find(Runtimes *runtimes, Followed *followed, bool fallbacks, bool wanted)
{
    const Mapping *found[RUNTIME_KIND_COUNT] = {0};
    FOR_EACH_RUNTIME (kind) {
        Slot *slot = &followed->slots[kind];
        if (RUNTIMES[kind]->is_fallback != fallbacks)
            continue;
        found[kind] = wanted ? RUNTIMES[kind]->detect(followed->space) : NULL;
        if (slot->process && !is_at(slot->process, found[kind]))
            detach(slot);
    }
    FOR_EACH_RUNTIME (kind) {
        Slot *slot = &followed->slots[kind];
        if (!found[kind])
            continue;
        if (!slot->process)
            slot->process = process_new(runtimes, kind, followed, found[kind]);
        slot->process->target = followed->target;
        address_space_unref(slot->process->space);
        slot->process->space = address_space_ref(followed->space);
        if (!slot->settled)
            attach(runtimes, kind, slot);
    }
}

/* If the kernel refuses the walker for several runtimes, the last in the list has the process. */
static struct runtime_link choose_link(Runtimes *runtimes, const Followed *followed)
{
    struct runtime_link link = {0};
    FOR_EACH_RUNTIME (kind) {
        const RuntimeProcess *process = followed->slots[kind].process;
        if (!process || !process->link.kind)
            continue;
        bool mixed = link.kind && programs_add_walker(runtimes->programs, &MIXED_WALKER);
        link = (struct runtime_link){mixed ? RUNTIME_MIXED : kind, process->link.key};
    }
    return link;
}

static bool wants_fallback(const Followed *followed)
{
    FOR_EACH_RUNTIME (kind) {
        const Slot *slot = &followed->slots[kind];
        if (slot->process && RUNTIMES[kind]->walker && !slot->process->problem)
            return followed->needs_fallback;
    }
    return true;
}

static void renew_set(Runtimes *runtimes, Followed *followed)
{
    RuntimeSet draft = {++runtimes->serials};
    bool changed = false;
    FOR_EACH_RUNTIME (kind) {
        draft.by_kind[kind] = followed->slots[kind].process;
        changed |= draft.by_kind[kind] != (followed->set ? followed->set->by_kind[kind] : NULL);
    }
    if (changed) {
        runtime_set_unref(followed->set);
        followed->set = runtime_set_new(&draft);
    }
}

static void detect(Runtimes *runtimes, Followed *followed)
{
    find(runtimes, followed, false, true);
    struct runtime_link link = choose_link(runtimes, followed);
    if (link.kind || followed->link.kind)
        runtimes->changed(followed->pid, link, runtimes->data);
    if (link.kind != followed->link.kind || link.key != followed->link.key) {
        followed->link = link;
        followed->linked_at = time_monotonic();
        followed->needs_fallback = false;
    }
    find(runtimes, followed, true, wants_fallback(followed));
    renew_set(runtimes, followed);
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
        followed->pid = pid;
        g_hash_table_insert(runtimes->followed, GINT_TO_POINTER(pid), followed);
    }
    g_clear_pointer(&followed->space, address_space_unref);
    followed->space = address_space_ref(space);
    followed->target = target;
    detect(runtimes, followed);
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
    for (void *followed; g_hash_table_iter_next(&iterator, NULL, &followed);)
        if (maps_binary(((Followed *)followed)->space, binary))
            detect(runtimes, followed);
}

void runtimes_retry(Runtimes *runtimes)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, runtimes->followed);
    for (void *value; g_hash_table_iter_next(&iterator, NULL, &value);) {
        Followed *followed = value;
        bool settled = true;
        FOR_EACH_RUNTIME (kind)
            settled &= !followed->slots[kind].process || followed->slots[kind].settled;
        if (!settled)
            detect(runtimes, followed);
    }
}

void runtimes_take_record(Runtimes *runtimes, const struct record_header *record, size_t size)
{
    uint32_t kind = record->subject;
    if (kind < RUNTIME_KIND_COUNT && runtimes->shared[kind] && RUNTIMES[kind]->on_record)
        RUNTIMES[kind]->on_record(runtimes->shared[kind], record, size);
}

static bool has_generated_code(const struct sample_record *sample, const AddressSpace *space)
{
    const __u64 *words = (const __u64 *)(sample + 1);
    for (uint32_t i = 0; i < sample->word_count; i++) {
        const Mapping *mapping = WORD_KIND(words[i]) <= WORD_INSTRUCTION
                                     ? address_space_find(space, WORD_VALUE(words[i]))
                                     : NULL;
        if (mapping && !mapping->file)
            return true;
    }
    return false;
}

/* Nothing but a sample reports that a process has begun to generate code. */
static bool calls_for_fallback(Followed *followed, const struct sample_record *sample,
                               const AddressSpace *space)
{
    FOR_EACH_RUNTIME (kind)
        if (followed->slots[kind].process && RUNTIMES[kind]->is_fallback)
            return false;
    if (space->files_serial != followed->space->files_serial)
        return false;
    if (wants_fallback(followed))
        return space != followed->space;
    followed->needs_fallback = followed->link.kind &&
                               (int64_t)sample->header.time > followed->linked_at &&
                               has_generated_code(sample, space);
    return followed->needs_fallback;
}

RuntimeSet *runtimes_take_sample(Runtimes *runtimes, const struct sample_record *sample,
                                 AddressSpace *space)
{
    Followed *followed =
        g_hash_table_lookup(runtimes->followed, GUINT_TO_POINTER(sample->header.pid));
    if (!followed)
        return NULL;
    if (calls_for_fallback(followed, sample, space))
        runtimes_update(runtimes, followed->pid, followed->target, space);
    FOR_EACH_RUNTIME (kind)
        if (followed->slots[kind].process && RUNTIMES[kind]->on_sample)
            RUNTIMES[kind]->on_sample(followed->slots[kind].process, (const __u64 *)(sample + 1),
                                      sample->word_count);
    return followed->set;
}

static bool push_as(Runtimes *runtimes, enum runtime_kind kind, RuntimeProcess *process,
                    uint64_t word, uint64_t detail, StackTable *table, StackId *stack)
{
    const Runtime *runtime = RUNTIMES[kind];
    if (!process) /* a forked child is sampled with its parent's link before the agent has met it */
        return runtimes->shared[kind] && runtime->push_shared_frames &&
               runtime->push_shared_frames(runtimes->shared[kind], word, table, stack);
    if (detail)
        return runtime->push_detailed_frames &&
               runtime->push_detailed_frames(process, word, detail, table, stack);
    return runtime->push_frames && runtime->push_frames(process, word, table, stack);
}

bool runtimes_push_frames(Runtimes *runtimes, const RuntimeSet *set, uint64_t word, uint64_t detail,
                          StackTable *table, StackId *stack)
{
    FOR_EACH_RUNTIME (kind)
        if (WORD_OWNER(word) == (RUNTIMES[kind]->is_fallback ? RUNTIME_NONE : kind) &&
            push_as(runtimes, kind, set ? set->by_kind[kind] : NULL, word, detail, table, stack))
            return true;
    return false;
}

bool runtimes_is_resolved(const RuntimeSet *set, uint64_t word, uint64_t detail)
{
    RuntimeProcess *process =
        set && WORD_OWNER(word) < RUNTIME_MIXED ? set->by_kind[WORD_OWNER(word)] : NULL;
    return !process || !process->runtime->is_resolved ||
           process->runtime->is_resolved(process, word, detail);
}

/* A new array of every process's runtimes. */
static GPtrArray *all_processes(const Runtimes *runtimes)
{
    GPtrArray *processes = g_ptr_array_new();
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, runtimes->followed);
    for (Followed *followed; g_hash_table_iter_next(&iterator, NULL, (void **)&followed);)
        FOR_EACH_RUNTIME (kind)
            if (followed->slots[kind].process)
                g_ptr_array_add(processes, followed->slots[kind].process);
    return processes;
}

json_t *runtimes_problems(const Runtimes *runtimes, uint32_t target)
{
    json_t *lines = json_array();
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) processes = all_processes(runtimes);
    for (unsigned i = 0; i < processes->len && json_array_size(lines) < MAX_PROBLEMS; i++) {
        const RuntimeProcess *process = processes->pdata[i];
        if (process->problem && !process->fallback_serves &&
            (!target || process->target == target) && g_hash_table_add(seen, process->problem))
            json_array_append_new(lines, json_text(process->problem));
    }
    return lines;
}

json_t *runtimes_census(const Runtimes *runtimes)
{
    json_t *counts = json_object();
    g_autoptr(GPtrArray) processes = all_processes(runtimes);
    for (unsigned i = 0; i < processes->len; i++) {
        const char *name = ((const RuntimeProcess *)processes->pdata[i])->runtime->name;
        json_int_t count = json_integer_value(json_object_get(counts, name));
        json_object_set_new(counts, name, json_integer(count + 1));
    }
    return counts;
}
