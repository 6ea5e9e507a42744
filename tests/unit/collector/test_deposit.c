/* A push is made short of memory at each of its asks in turn. Work reserves here without taking, so
 * the limit can be far above what the process holds. */
#include "tests/unit/support/store_rig.h"

#include <stdatomic.h>

#include "collector/ingest/deposit.h"
#include "collector/memory/work.h"
#include "collector/store/embedded/state.h"
#include "collector/store/spans.h"

#define GIB ((size_t)1 << 30)
#define LIMIT (1000 * GIB)

/* Holds memory until it is told to end. */
typedef struct {
    Work work;
    size_t bytes;
    atomic_bool has_room, may_end;
    GThread *thread;
} Rival;

static bool hold_memory(void *data, GError **error)
{
    Rival *rival = data;
    rival->has_room = memory_reserve(rival->bytes, error);
    while (!rival->may_end)
        g_usleep(1000);
    return true;
}

static void *run_rival(void *rival)
{
    work_run(&((Rival *)rival)->work, hold_memory, rival, NULL);
    return NULL;
}

static void start_rival(Rival *rival)
{
    rival->thread = g_thread_new("rival", run_rival, rival);
    while (!rival->has_room)
        g_usleep(1000);
}

static void end_rival(Rival *rival)
{
    rival->may_end = true;
    g_thread_join(rival->thread);
}

typedef struct {
    Rig *rig;
    const Span *parts; /* two */
    size_t bytes;      /* what one ask is raised to */
    unsigned raised;   /* which one */
    unsigned asks, attempts;
    MemoryGate gate;
} Push;

static bool raise_ask(void *data, size_t more, GError **error)
{
    Push *push = data;
    return push->gate.reserve(push->gate.data, push->asks++ == push->raised ? push->bytes : more,
                              error);
}

/* As an undated push does, it has other times whenever it is read. */
static bool attempt_push(void *data, GError **error)
{
    Push *push = data;
    g_autofree char *labels = g_strdup_printf("namespace=a,service=s%u", push->raised);
    g_autoptr(GPtrArray) profiles = profile_array_new();
    for (unsigned i = 0; i < 2; i++) {
        Profile *profile = rig_profile(push->rig->type, labels, i ? "second 1" : "first 1");
        profile->from = push->parts[i].from + push->attempts * NS_PER_MS;
        profile->to = push->parts[i].to + push->attempts * NS_PER_MS;
        g_ptr_array_add(profiles, profile);
    }
    push->attempts++;
    push->gate = memory_swap_gate((MemoryGate){raise_ask, push});
    bool stored = deposit_profiles(push->rig->store, profiles, error);
    memory_swap_gate(push->gate);
    return stored && work_settle(error);
}

static const Span PARTS[][2] = {
    {{T0 - WINDOW_NS, T0 - NS_PER_SECOND}, {T0, T0 + NS_PER_SECOND}},
    {{T0, T0 + NS_PER_SECOND}, {T0 + NS_PER_MINUTE, T0 + 20 * NS_PER_MINUTE}},
    {{T0, T0 + 20 * NS_PER_MINUTE}, {T0 + 21 * NS_PER_MINUTE, T0 + 40 * NS_PER_MINUTE}},
};

typedef struct {
    unsigned repeated, refused;
} Outcomes;

/* Each push must be stored once and whole, or be refused and leave nothing. */
static Outcomes push_with_each_ask_raised(Rig *rig, size_t bytes)
{
    Outcomes outcomes = {0};
    for (unsigned kind = 0; kind < G_N_ELEMENTS(PARTS); kind++) {
        for (unsigned ask = 0, first = 100 * kind;; ask++) {
            Push push = {rig, PARTS[kind], bytes, first + ask, first};
            bool stored = work_run(&(Work){"a", true}, attempt_push, &push, NULL);
            g_autofree char *selector = g_strdup_printf("{service=\"s%u\"}", push.raised);
            Span all = {T0 - NS_PER_HOUR, T0 + NS_PER_HOUR};
            if (stored)
                assert_string_equal(rig_merged(rig, selector, all.from, all.to),
                                    "first 1, second 1");
            else
                assert_int_equal(rig_select(rig, selector, all.from, all.to)->series->len, 0);
            outcomes.repeated += push.attempts > 1;
            outcomes.refused += !stored;
            if (push.asks <= push.raised)
                break;
        }
    }
    return outcomes;
}

static void test_a_push_in_parts_that_steps_back_is_stored_once(void **state)
{
    Rival twin = {{"a", true}, 100 * GIB};
    start_rival(&twin);
    Outcomes outcomes = push_with_each_ask_raised(*state, 100 * GIB);
    end_rival(&twin);
    assert_true(outcomes.repeated);
    assert_int_equal(outcomes.refused, 0);
}

static void test_a_push_in_parts_that_is_too_large_is_whole_or_absent(void **state)
{
    assert_true(push_with_each_ask_raised(*state, 900 * GIB).refused);
}

typedef struct {
    Push push;
    Rival *query;
    unsigned waits_with_lock;
} Watched;

/* Asked while the push waits. The query ends only then. */
static bool note_wait(void *data)
{
    Watched *watched = data;
    GMutex *lock = writers_lock(((Embedded *)watched->push.rig->store)->writers);
    if (g_mutex_trylock(lock))
        g_mutex_unlock(lock);
    else
        watched->waits_with_lock++;
    watched->query->may_end = true;
    return false;
}

static void test_a_push_never_waits_for_memory_with_the_writers_lock(void **state)
{
    Rig *rig = *state;
    for (unsigned kind = 0; kind < G_N_ELEMENTS(PARTS); kind++) {
        for (unsigned ask = 0, first = 100 * kind;; ask++) {
            Rival query = {{"b"}, 600 * GIB};
            start_rival(&query);
            Watched watched = {{rig, PARTS[kind], 600 * GIB, first + ask, first}, &query};
            Work work = {"a", true, .abandoned = note_wait, .abandoned_data = &watched};
            bool stored = work_run(&work, attempt_push, &watched.push, NULL);
            bool waited = query.may_end;
            end_rival(&query);
            assert_true(stored);
            assert_true(waited || ask);
            assert_int_equal(watched.waits_with_lock, 0);
            if (watched.push.asks <= watched.push.raised)
                break;
        }
    }
}

int main(void)
{
    memory_set_limit(LIMIT);
    const struct CMUnitTest tests[] = {
        rig_test(test_a_push_in_parts_that_steps_back_is_stored_once),
        rig_test(test_a_push_in_parts_that_is_too_large_is_whole_or_absent),
        rig_test(test_a_push_never_waits_for_memory_with_the_writers_lock),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
