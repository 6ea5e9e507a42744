#include "lib/gate/trial.h"

#include "lib/profile/units.h"

/* A smaller common divisor of the values is an accident, not the sampling period. */
#define MIN_PERIOD 10000

static int64_t common_divisor(int64_t a, int64_t b)
{
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* Not every format records its sampling period, but the values show it: they are its multiples or,
 * where samples are weighted, no smaller. A profile of few stacks suggests too much, so the usual
 * profilers' coarsest setting bounds it. */
static double quantum_of(const GPtrArray *runs)
{
    double period = G_MAXDOUBLE, smallest = G_MAXDOUBLE, factor = 1;
    const char *unit = "";
    for (unsigned i = 0; i < runs->len; i++) {
        const Profile *run = runs->pdata[i];
        unit = unit_base(run->type.unit, &factor);
        int64_t divisor = 0;
        for (unsigned j = 0; j < run->samples->len; j++) {
            int64_t value = profile_samples(run)[j].value;
            if (value <= 0)
                continue;
            divisor = common_divisor(value, divisor);
            smallest = MIN(smallest, (double)value * factor);
        }
        if (divisor)
            period = MIN(period, (double)divisor * factor);
    }
    double coarsest = g_str_equal(unit, "nanoseconds") ? 25 * NS_PER_MS
                      : g_str_equal(unit, "bytes")     ? 512 * 1024
                                                       : 1;
    return MIN(period >= MIN_PERIOD ? period : smallest, coarsest);
}

static void add_side(Trial *trial, SideIndex side, const GPtrArray *runs)
{
    trial->quantum[side] = quantum_of(runs);
    for (unsigned i = 0; i < runs->len; i++) {
        const Profile *profile = runs->pdata[i];
        g_autoptr(SiteMap) map = site_map_new(profile->table, trial->tree);
        GArray *samples = g_array_new(FALSE, FALSE, sizeof(TrialSample));
        double factor = 1;
        unit_base(profile->type.unit, &factor);
        for (unsigned j = 0; j < profile->samples->len; j++) {
            Sample sample = profile_samples(profile)[j];
            if (sample.value <= 0)
                continue;
            TrialSample counted = {site_map_stack(map, sample.stack),
                                   (double)sample.value * factor};
            g_array_append_val(samples, counted);
        }
        trial->runs[trial->run_count++] = (TrialRun){side, samples};
    }
}

Trial *trial_new(const GPtrArray *base, const GPtrArray *runs)
{
    Trial *trial = g_new0(Trial, 1);
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    g_ptr_array_extend(all, (GPtrArray *)base, NULL, NULL);
    g_ptr_array_extend(all, (GPtrArray *)runs, NULL, NULL);
    trial->tree = site_tree_new(
        BY_FUNCTION, namesakes_new((const Profile *const *)all->pdata, all->len, base->len));
    trial->runs = g_new(TrialRun, base->len + runs->len);
    add_side(trial, SIDE_BASE, base);
    add_side(trial, SIDE_NEW, runs);
    trial->sites = site_tree_sites(trial->tree, &trial->site_count);
    trial->nodes = site_tree_nodes(trial->tree, NULL);
    return trial;
}

void trial_free(Trial *trial)
{
    for (unsigned i = 0; i < trial->run_count; i++)
        g_array_unref(trial->runs[i].samples);
    g_free(trial->runs);
    site_tree_free(trial->tree);
    g_free(trial);
}

TrialValue *trial_measure(const Trial *trial, const TrialRun *run, const bool *leaves)
{
    TrialValue *values = g_new0(TrialValue, trial->site_count);
    g_autofree unsigned *last_counted = g_new0(unsigned, trial->site_count);
    for (unsigned i = 0; i < run->samples->len; i++) {
        TrialSample sample = g_array_index(run->samples, TrialSample, i);
        uint32_t leaf = trial->nodes[sample.node].site;
        if (leaves && !leaves[leaf])
            continue;
        values[leaf].self += sample.value;
        values[0].total += sample.value;
        for (uint32_t node = sample.node; node; node = trial->nodes[node].parent) {
            uint32_t site = trial->nodes[node].site;
            if (last_counted[site] != i + 1)
                values[site].total += sample.value;
            last_counted[site] = i + 1;
        }
    }
    return values;
}
