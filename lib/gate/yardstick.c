#include "lib/gate/yardstick.h"

#include <math.h>

/* In the vote on the common change, no function weighs more than this share, so that the largest
 * cannot decide alone. "No change" has a vote of the same weight, which settles ties. */
#define MAX_VOTE 0.2

/* Functions with fewer samples in all runs together vote as one. */
#define MIN_VOTING_SAMPLES 50

/* A function is steady within this many standard errors of the common change, or this distance. */
#define STEADY_ERRORS 3
#define STEADY_DISTANCE 0.05

typedef struct {
    double change, weight;
} Vote;

/* `steady` is by site, or NULL for all. */
static Measures measure_against(const Trial *trial, const bool *steady)
{
    Measures measures = {g_new0(FunctionEvidence, trial->site_count)};
    for (const TrialRun *run = trial->runs; run < trial->runs + trial->run_count; run++) {
        g_autofree TrialValue *all = trial_measure(trial, run, NULL);
        g_autofree TrialValue *common = trial_measure(trial, run, steady);
        double quantum = trial->quantum[run->side], yardstick = common[0].total;
        evidence_add_value(&measures.whole, run->side, all[0].total, quantum);
        evidence_add_value(&measures.steady, run->side, yardstick, quantum);
        for (uint32_t site = 0; site < trial->site_count; site++) {
            FunctionEvidence *function = &measures.functions[site];
            evidence_add_ratio(&function->self, run->side, all[site].self,
                               yardstick - common[site].self, quantum);
            evidence_add_ratio(&function->total, run->side, all[site].total,
                               yardstick - common[site].total, quantum);
        }
    }
    return measures;
}

/* The logarithm of new over base, kept finite by a fraction of a sample. */
static double change_of(const Trial *trial, double base, double value)
{
    double little = MIN(trial->quantum[SIDE_BASE], trial->quantum[SIDE_NEW]) / 10;
    return log((value + little) / (base + little));
}

static int by_change(const void *a, const void *b)
{
    const Vote *left = a, *right = b;
    return (left->change > right->change) - (left->change < right->change);
}

static void add_vote(GArray *votes, const Trial *trial, const Measures *measures, double base,
                     double value)
{
    double whole =
        evidence_mean(&measures->whole, SIDE_BASE) + evidence_mean(&measures->whole, SIDE_NEW);
    Vote vote = {change_of(trial, base, value), MIN((base + value) / whole, MAX_VOTE)};
    g_array_append_val(votes, vote);
}

/* The weighted median of the functions' changes. */
static double common_change(const Trial *trial, const Measures *measures)
{
    g_autoptr(GArray) votes = g_array_new(FALSE, FALSE, sizeof(Vote));
    g_array_append_vals(votes, &(Vote){0, MAX_VOTE}, 1);
    double small_base = 0, small_new = 0, weight = 0;
    for (uint32_t site = 0; site < trial->site_count; site++) {
        const Evidence *self = &measures->functions[site].self;
        double base = evidence_mean(self, SIDE_BASE), value = evidence_mean(self, SIDE_NEW);
        double samples = self->sides[SIDE_BASE].values / trial->quantum[SIDE_BASE] +
                         self->sides[SIDE_NEW].values / trial->quantum[SIDE_NEW];
        if (samples < MIN_VOTING_SAMPLES) {
            small_base += base;
            small_new += value;
        } else if (base > 0 && value > 0) {
            add_vote(votes, trial, measures, base, value);
        }
    }
    add_vote(votes, trial, measures, small_base, small_new);

    g_array_sort(votes, by_change);
    for (unsigned i = 0; i < votes->len; i++)
        weight += g_array_index(votes, Vote, i).weight;
    unsigned middle = 0;
    for (double left = weight / 2; (left -= g_array_index(votes, Vote, middle).weight) > 0;)
        middle++;
    return g_array_index(votes, Vote, middle).change;
}

Measures measures_take(const Trial *trial)
{
    g_auto(Measures) first = measure_against(trial, NULL);
    double common = common_change(trial, &first);
    g_autofree bool *steady = g_new(bool, trial->site_count);
    for (uint32_t site = 0; site < trial->site_count; site++) {
        const Evidence *self = &first.functions[site].self;
        double change =
            change_of(trial, evidence_mean(self, SIDE_BASE), evidence_mean(self, SIDE_NEW));
        steady[site] =
            fabs(change - common) <= MAX(STEADY_ERRORS * evidence_error(self), STEADY_DISTANCE);
    }
    return measure_against(trial, steady);
}

void measures_clear(Measures *measures)
{
    g_free(measures->functions);
}
