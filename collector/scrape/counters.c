#include "collector/scrape/counters.h"

#include "lib/profile/baseline.h"

/* How long a new container may take to listen, and still count from its start. */
#define START_ALLOWANCE (2 * NS_PER_MINUTE)

typedef struct {
    Baseline *baseline;
    int64_t time;
} Reading;

struct Counters {
    int64_t since;
    GHashTable *stored, *pending; /* a type's name to its Reading */
};

static void reading_free(void *reading)
{
    baseline_free(((Reading *)reading)->baseline);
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

bool counters_take(Counters *counters, const Endpoint *endpoint, Profile *profile)
{
    int64_t now = profile->from, started = endpoint->started;
    profile_drop_sample_labels(profile);
    Reading *reading = g_new(Reading, 1);
    *reading = (Reading){baseline_new(profile), now};
    g_hash_table_insert(counters->pending, g_strdup(profile->type.name), reading);

    const Reading *last = g_hash_table_lookup(counters->stored, profile->type.name);
    if (!last) {
        profile->pod_time = MAX(now - started, 0);
        return started > counters->since && now - started < endpoint->interval + START_ALLOWANCE;
    }
    /* The Pod may tell of a restart only after the counts have, so its start is compared with the
     * last reading's time: a restart is then never counted twice. A start in the future comes from
     * a node whose clock is wrong. */
    bool restarted = started > last->time && started <= now;
    profile->pod_time = MAX(now - (restarted ? started : last->time), 0);
    if (!restarted && !baseline_was_reset(last->baseline, profile))
        baseline_subtract(last->baseline, profile);
    return true;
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
