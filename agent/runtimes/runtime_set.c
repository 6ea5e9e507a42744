#include "agent/runtimes/runtime_set.h"

RuntimeSet *runtime_set_new(const RuntimeSet *draft)
{
    bool any = false;
    FOR_EACH_RUNTIME (kind)
        any |= runtime_process_ref(draft->by_kind[kind]) != NULL;
    return any ? g_rc_box_dup(sizeof *draft, (void *)draft) : NULL;
}

RuntimeSet *runtime_set_ref(RuntimeSet *set)
{
    return set ? g_rc_box_acquire(set) : NULL;
}

static void set_clear(void *data)
{
    RuntimeSet *set = data;
    FOR_EACH_RUNTIME (kind)
        runtime_process_unref(set->by_kind[kind]);
}

void runtime_set_unref(RuntimeSet *set)
{
    if (set)
        g_rc_box_release_full(set, set_clear);
}

uint64_t runtime_set_epoch(const RuntimeSet *set)
{
    if (!set)
        return 0;
    uint64_t epoch = set->serial << 32;
    FOR_EACH_RUNTIME (kind)
        epoch += set->by_kind[kind] ? set->by_kind[kind]->epoch : 0;
    return epoch;
}

enum runtime_kind runtime_set_find_code(const RuntimeSet *set, uint64_t word)
{
    FOR_EACH_RUNTIME (kind)
        if (set && set->by_kind[kind] && runtime_process_has_code(set->by_kind[kind], word))
            return kind;
    return RUNTIME_NONE;
}
