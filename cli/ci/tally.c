#include "cli/ci/tally.h"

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

static void add_side(Tally *tally, SideIndex side, const GPtrArray *runs)
{
    tally->quantum[side] = quantum_of(runs);
    for (unsigned i = 0; i < runs->len; i++) {
        const Profile *profile = runs->pdata[i];
        g_autoptr(SiteMap) map = site_map_new(profile->table, tally->tree);
        GArray *samples = g_array_new(FALSE, FALSE, sizeof(TallySample));
        double factor = 1;
        unit_base(profile->type.unit, &factor);
        for (unsigned j = 0; j < profile->samples->len; j++) {
            Sample sample = profile_samples(profile)[j];
            if (sample.value <= 0)
                continue;
            TallySample counted = {site_map_stack(map, sample.stack),
                                   (double)sample.value * factor};
            g_array_append_val(samples, counted);
        }
        tally->runs[tally->run_count++] = (TallyRun){side, samples};
    }
}

Tally *tally_new(const GPtrArray *base, const GPtrArray *runs)
{
    Tally *tally = g_new0(Tally, 1);
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    g_ptr_array_extend(all, (GPtrArray *)base, NULL, NULL);
    g_ptr_array_extend(all, (GPtrArray *)runs, NULL, NULL);
    tally->tree = site_tree_new(
        BY_FUNCTION, namesakes_new((const Profile *const *)all->pdata, all->len, base->len));
    tally->runs = g_new(TallyRun, base->len + runs->len);
    add_side(tally, SIDE_BASE, base);
    add_side(tally, SIDE_NEW, runs);
    tally->sites = site_tree_sites(tally->tree, &tally->site_count);
    tally->nodes = site_tree_nodes(tally->tree, NULL);
    return tally;
}

void tally_free(Tally *tally)
{
    for (unsigned i = 0; i < tally->run_count; i++)
        g_array_unref(tally->runs[i].samples);
    g_free(tally->runs);
    site_tree_free(tally->tree);
    g_free(tally);
}

TallyValue *tally_measure(const Tally *tally, const TallyRun *run, const bool *leaves)
{
    TallyValue *values = g_new0(TallyValue, tally->site_count);
    g_autofree unsigned *last_counted = g_new0(unsigned, tally->site_count);
    for (unsigned i = 0; i < run->samples->len; i++) {
        TallySample sample = g_array_index(run->samples, TallySample, i);
        uint32_t leaf = tally->nodes[sample.node].site;
        if (leaves && !leaves[leaf])
            continue;
        values[leaf].self += sample.value;
        values[0].total += sample.value;
        for (uint32_t node = sample.node; node; node = tally->nodes[node].parent) {
            uint32_t site = tally->nodes[node].site;
            if (last_counted[site] != i + 1)
                values[site].total += sample.value;
            last_counted[site] = i + 1;
        }
    }
    return values;
}
