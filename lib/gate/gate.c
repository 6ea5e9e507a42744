#include "lib/gate/gate.h"

#include <math.h>

#include "lib/gate/moves.h"

/* The error rate is divided among the three kinds of test, and within a kind by size. */
#define SELF_RATE (0.7 * GATE_ERROR_RATE)
#define TOTAL_RATE (0.15 * GATE_ERROR_RATE)
#define WHOLE_RATE (0.15 * GATE_ERROR_RATE)

/* A function and its yardstick each need this many samples a run. */
#define MIN_SAMPLES 3

/* A total is tested only if this share of the steady time lies outside it. */
#define MIN_OUTSIDE_SHARE 0.2

/* Growth past the threshold that misses its level leaves the comparison undecided, if it comes
 * within this factor of the level, or is this share of a run. */
#define NEAR_MISS 10
#define LARGE_EXCESS 0.03

/* A pass means little if no test could see this much growth, nor twice the threshold. */
#define BLIND_NOISE 0.5

typedef struct {
    const Trial *trial;
    const GateOptions *options;
    Measures measures;
    GArray *findings;
    double least_noise; /* over the tests of functions */
} Judge;

const char *verdict_name(Verdict verdict)
{
    static const char *const NAMES[] = {"regression", "undecided", "moved", "improved", "pass"};
    return NAMES[verdict];
}

static double both_means(const Evidence *evidence)
{
    return evidence_mean(evidence, SIDE_BASE) + evidence_mean(evidence, SIDE_NEW);
}

static Finding test(const Judge *judge, const Evidence *evidence, double level)
{
    Finding finding = {
        .base = evidence_mean(evidence, SIDE_BASE),
        .value = evidence_mean(evidence, SIDE_NEW),
        .growth = evidence_growth(evidence),
        .excess = evidence_excess(evidence),
        .noise = evidence_noise(evidence, level),
        .chance = evidence_chance(evidence),
        .verdict = VERDICT_PASS,
    };
    double threshold = judge->options->threshold;
    bool is_large =
        finding.excess >= LARGE_EXCESS * evidence_mean(&judge->measures.whole, SIDE_NEW);
    if (finding.growth > threshold && finding.chance <= level)
        finding.verdict = VERDICT_REGRESSION;
    else if (finding.growth > threshold && (finding.chance <= NEAR_MISS * level || is_large))
        finding.verdict = VERDICT_UNDECIDED;
    else if (finding.growth < -threshold / (1 + threshold) && 1 - finding.chance <= level)
        finding.verdict = VERDICT_IMPROVED;
    return finding;
}

/* The evidence for a function's self or total, or NULL if that is not to be tested. */
static const Evidence *testable(const Judge *judge, uint32_t site, bool with_callees)
{
    const FunctionEvidence *function = &judge->measures.functions[site];
    const Evidence *evidence = with_callees ? &function->total : &function->self;
    const EvidenceSide *base = &evidence->sides[SIDE_BASE], *other = &evidence->sides[SIDE_NEW];
    double size = both_means(evidence);
    double yardstick = base->yardsticks / base->runs + other->yardsticks / other->runs;
    double least =
        MIN_SAMPLES * (judge->trial->quantum[SIDE_BASE] + judge->trial->quantum[SIDE_NEW]);
    if (MIN(size, yardstick) < least ||
        size < judge->options->min_share * both_means(&judge->measures.whole))
        return NULL;
    if (!with_callees)
        return evidence;

    /* A new wrapper has a total and costs nothing. Which stacks end early is not the program's
     * doing. */
    bool says_more = size > both_means(&function->self) && base->values > 0 &&
                     !g_str_equal(judge->trial->sites[site].name, TRUNCATED_FRAME_NAME);
    return says_more && yardstick >= MIN_OUTSIDE_SHARE * both_means(&judge->measures.steady)
               ? evidence
               : NULL;
}

static void test_functions(Judge *judge, bool with_callees, double rate)
{
    double tested = 0;
    for (uint32_t site = 1; site < judge->trial->site_count; site++) {
        const Evidence *evidence = testable(judge, site, with_callees);
        tested += evidence ? both_means(evidence) : 0;
    }
    for (uint32_t site = 1; site < judge->trial->site_count; site++) {
        const Evidence *evidence = testable(judge, site, with_callees);
        if (!evidence)
            continue;
        Finding finding = test(judge, evidence, rate * both_means(evidence) / tested);
        finding.site = &judge->trial->sites[site];
        finding.with_callees = with_callees;
        judge->least_noise = MIN(judge->least_noise, finding.noise);
        if (!with_callees || finding.verdict == VERDICT_REGRESSION)
            g_array_append_val(judge->findings, finding);
    }
}

static void excuse_moves(const Judge *judge, double common_factor)
{
    g_autofree bool *moved =
        moves_find(judge->trial, &judge->measures, common_factor, judge->options->threshold);
    for (unsigned i = 0; i < judge->findings->len; i++) {
        Finding *finding = &g_array_index(judge->findings, Finding, i);
        if (moved[finding->site - judge->trial->sites] &&
            finding->growth > judge->options->threshold)
            finding->verdict = VERDICT_MOVED;
    }
}

/* Whether `callee` is the better place to look, where both regressed. */
static bool is_closer(const Finding *callee, const Finding *caller)
{
    return !callee->with_callees || callee->value < caller->value ||
           (callee->value == caller->value && callee->site > caller->site);
}

static void mark_explained(const Trial *trial, uint32_t node, const Finding *const *regressed,
                           bool *explained)
{
    const Finding *closest = NULL;
    for (; node; node = trial->nodes[node].parent) {
        uint32_t site = trial->nodes[node].site;
        if (!regressed[site])
            continue;
        if (!closest || is_closer(regressed[site], closest))
            closest = regressed[site];
        explained[site] |= closest != regressed[site] || !closest->with_callees;
    }
}

/* A slower function raises the totals of all its callers; only the innermost is news. */
static void drop_explained_totals(const Judge *judge)
{
    const Trial *trial = judge->trial;
    const Finding *findings = (Finding *)judge->findings->data;
    g_autofree const Finding **regressed = g_new0(const Finding *, trial->site_count);
    for (unsigned i = judge->findings->len; i-- > 0;)
        if (findings[i].verdict == VERDICT_REGRESSION)
            regressed[findings[i].site - trial->sites] = &findings[i];

    g_autofree bool *explained = g_new0(bool, trial->site_count);
    for (const TrialRun *run = trial->runs; run < trial->runs + trial->run_count; run++)
        for (unsigned i = 0; i < run->samples->len; i++)
            mark_explained(trial, g_array_index(run->samples, TrialSample, i).node, regressed,
                           explained);
    for (unsigned i = judge->findings->len; i-- > 0;)
        if (findings[i].with_callees && explained[findings[i].site - trial->sites])
            g_array_remove_index_fast(judge->findings, i);
}

static int worst_first(const void *a, const void *b)
{
    const Finding *left = a, *right = b;
    if (left->verdict != right->verdict)
        return left->verdict < right->verdict ? -1 : 1;
    if (left->with_callees != right->with_callees)
        return left->with_callees ? 1 : -1;
    double order = fabs(right->excess) - fabs(left->excess);
    return order == 0 ? site_compare(left->site, right->site) : order < 0 ? -1 : 1;
}

static void conclude(Gate *gate, const Judge *judge)
{
    Verdict worst = judge->options->ignore_whole ? VERDICT_PASS : gate->whole.verdict;
    if (gate->findings->len)
        worst = MIN(worst, g_array_index(gate->findings, Finding, 0).verdict);
    double noise = isfinite(judge->least_noise) ? judge->least_noise : gate->whole.noise;

    if (worst == VERDICT_REGRESSION)
        gate->doubt = NULL;
    else if (judge->trial->run_count < MIN_RUNS_FOR_NOISE)
        gate->doubt = g_strdup_printf("%u runs cannot show how much runs vary; take 5 a side",
                                      judge->trial->run_count);
    else if (noise > MAX(BLIND_NOISE, 2 * judge->options->threshold))
        gate->doubt = g_strdup_printf("growth under %.0f%% would be lost in the noise; take more "
                                      "runs, or longer ones",
                                      100 * noise);
    else if (worst == VERDICT_UNDECIDED)
        gate->doubt = g_strdup("some growth is past the threshold but within the noise; take more "
                               "runs, or longer ones");
    else if (judge->options->ignore_whole && !isfinite(judge->least_noise))
        gate->doubt = g_strdup("no function has others to be measured against");
    gate->verdict = worst == VERDICT_REGRESSION ? worst
                    : gate->doubt               ? VERDICT_UNDECIDED
                                                : VERDICT_PASS;
}

Gate *gate_new(const GPtrArray *base, const GPtrArray *runs, const GateOptions *options)
{
    Gate *gate = g_new0(Gate, 1);
    gate->owner = trial_new(base, runs);
    gate->findings = g_array_new(FALSE, FALSE, sizeof(Finding));
    Judge judge = {gate->owner, options, measures_take(gate->owner), gate->findings, INFINITY};
    double common = 1 + evidence_growth(&judge.measures.steady);
    gate->common_factor = isfinite(common) && common > 0 ? common : 1;
    gate->whole = test(&judge, &judge.measures.whole, WHOLE_RATE);

    test_functions(&judge, false, SELF_RATE);
    excuse_moves(&judge, gate->common_factor);
    test_functions(&judge, true, TOTAL_RATE);
    drop_explained_totals(&judge);
    g_array_sort(gate->findings, worst_first);
    conclude(gate, &judge);
    measures_clear(&judge.measures);
    return gate;
}

void gate_free(Gate *gate)
{
    g_array_unref(gate->findings);
    trial_free(gate->owner);
    g_free(gate->doubt);
    g_free(gate);
}
