#include "collector/scrape/counters.h"

#include "lib/formats/runtime_types.h"
#include "lib/profile/baseline.h"

/* How long a new container may take to listen, and still count from its start. */
#define START_ALLOWANCE (2 * NS_PER_MINUTE)

/* How late a CPU scrape may be, and still stand for the time since the last. */
#define CPU_LATENESS (2 * NS_PER_SECOND)

typedef struct {
    Baseline *baseline; /* NULL unless the type is cumulative */
    int64_t time;       /* where the profile ended */
} Reading;

struct Counters {
    int64_t since;
    GHashTable *stored, *pending; /* a type's name to its Reading */
};

static void reading_free(void *reading)
{
    g_clear_pointer(&((Reading *)reading)->baseline, baseline_free);
    g_free(reading);
}

Counters *counters_new(int64_t since)
{
    Counters *counters = g_new(Counters, 1);
    *counters =
        (Counters){since, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, reading_free),
                   g_hash_table_new_full(g_str_hash, g_str_equal, g_free, reading_free)};
    return counters;
}

void counters_free(Counters *counters)
{
    g_hash_table_unref(counters->stored);
    g_hash_table_unref(counters->pending);
    g_free(counters);
}

static void cover(Profile *profile, int64_t from)
{
    profile->from = MIN(from, profile->to);
    profile->pod_time = profile->to - profile->from;
}

/* A CPU profile is shorter than a long interval, and some time passes between any two. It stands
 * for that time too, as a sample does for its period. */
static void stretch(Profile *profile, int64_t from)
{
    double sampled = (double)(profile->to - profile->from);
    cover(profile, from);
    runtime_type_convert(profile, PROFILE_TYPE_CPU, (double)profile->pod_time / sampled);
}

bool counters_take(Counters *counters, const Endpoint *endpoint, Profile *profile)
{
    int64_t now = profile->from, started = endpoint->started;
    const Reading *last = g_hash_table_lookup(counters->stored, profile->type.name);
    Reading *reading = g_new(Reading, 1);
    *reading = (Reading){.time = profile->to};
    g_hash_table_insert(counters->pending, g_strdup(profile->type.name), reading);

    /* The Pod may tell of a restart only after the counts have, so its start is compared with the
     * last reading's time: a restart is then never counted twice. A start in the future comes from
     * a node whose clock is wrong. */
    bool goes_on = last && (started <= last->time || started > now);
    if (profile->type.kind == TYPE_SNAPSHOT) {
        cover(profile, goes_on ? last->time : MAX(started, last ? 0 : now - endpoint->interval));
        return true;
    }
    if (type_is_sampled(profile->type.name)) {
        bool follows = goes_on && last->time < profile->to &&
                       profile->to - last->time < endpoint->interval + CPU_LATENESS;
        stretch(profile, follows ? last->time : now);
        return true;
    }

    profile_drop_sample_labels(profile);
    reading->baseline = baseline_new(profile);
    cover(profile, goes_on ? last->time : started);
    if (goes_on && !baseline_was_reset(last->baseline, profile))
        baseline_subtract(last->baseline, profile);
    return last ||
           (started > counters->since && now - started < endpoint->interval + START_ALLOWANCE);
}

void counters_settle(Counters *counters, bool stored)
{
    GHashTableIter pending;
    void *name, *reading;
    g_hash_table_iter_init(&pending, counters->pending);
    while (stored && g_hash_table_iter_next(&pending, &name, &reading)) {
        g_hash_table_iter_steal(&pending);
        g_hash_table_replace(counters->stored, name, reading);
    }
    g_hash_table_remove_all(counters->pending);
}
