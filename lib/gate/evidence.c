#include "lib/gate/evidence.h"

#include <glib.h>
#include <math.h>

/* An assumed noise counts as much as five runs a side would. */
#define ASSUMED_FREEDOM 8

static void add(EvidenceSide *side, double value, double yardstick, double quantum, double variance)
{
    /* The quarter of a sample removes the bias of a small count's root. */
    double root = sqrt((value + quantum / 4) / yardstick), step = root - side->mean;
    side->runs++;
    side->values += value;
    side->yardsticks += yardstick;
    side->mean += step / side->runs;
    side->squares += step * (root - side->mean);
    side->sampling += variance;
}

void evidence_add_ratio(Evidence *evidence, SideIndex side, double value, double yardstick,
                        double quantum)
{
    yardstick = MAX(yardstick, quantum);
    add(&evidence->sides[side], value, yardstick, quantum,
        quantum / (4 * yardstick) * (1 + value / yardstick));
}

void evidence_add_value(Evidence *evidence, SideIndex side, double value, double quantum)
{
    add(&evidence->sides[side], value, 1, quantum, quantum / 4);
}

double evidence_mean(const Evidence *evidence, SideIndex side)
{
    return evidence->sides[side].values / evidence->sides[side].runs;
}

static double expected_without_growth(const Evidence *evidence)
{
    const EvidenceSide *base = &evidence->sides[SIDE_BASE], *other = &evidence->sides[SIDE_NEW];
    return base->values * (other->yardsticks / base->yardsticks) / other->runs;
}

double evidence_growth(const Evidence *evidence)
{
    double expected = expected_without_growth(evidence);
    return expected > 0 ? evidence_mean(evidence, SIDE_NEW) / expected - 1 : INFINITY;
}

double evidence_excess(const Evidence *evidence)
{
    return evidence_mean(evidence, SIDE_NEW) - expected_without_growth(evidence);
}

static unsigned run_count(const Evidence *evidence)
{
    return evidence->sides[SIDE_BASE].runs + evidence->sides[SIDE_NEW].runs;
}

static unsigned freedom_of(const Evidence *evidence)
{
    return run_count(evidence) < MIN_RUNS_FOR_NOISE ? ASSUMED_FREEDOM : run_count(evidence) - 2;
}

static double middle_root(const Evidence *evidence)
{
    return (evidence->sides[SIDE_BASE].mean + evidence->sides[SIDE_NEW].mean) / 2;
}

/* Of the difference of the means. The scatter between runs includes what sampling adds, but a few
 * runs can agree by luck, so it is never taken to be less than that. */
static double standard_error(const Evidence *evidence)
{
    double weight = 0, least = 0, squares = 0;
    for (const EvidenceSide *side = evidence->sides; side < evidence->sides + 2; side++) {
        weight += 1.0 / side->runs;
        least += side->sampling / side->runs / side->runs;
        squares += side->squares;
    }
    unsigned runs = run_count(evidence);
    if (runs < MIN_RUNS_FOR_NOISE)
        least += weight * pow(middle_root(evidence) * ASSUMED_NOISE / 2, 2);
    double measured = runs > 2 ? weight * squares / (runs - 2) : 0;
    return sqrt(MAX(measured, least));
}

double evidence_error(const Evidence *evidence)
{
    return 2 * standard_error(evidence) / middle_root(evidence);
}

double evidence_chance(const Evidence *evidence)
{
    double difference = evidence->sides[SIDE_NEW].mean - evidence->sides[SIDE_BASE].mean;
    return student_tail(difference / standard_error(evidence), freedom_of(evidence));
}

double evidence_noise(const Evidence *evidence, double level)
{
    double low = 0, high = 1e4;
    while (high - low > 1e-6) {
        double middle = (low + high) / 2;
        *(student_tail(middle, freedom_of(evidence)) > level ? &low : &high) = middle;
    }
    return pow(1 + high * standard_error(evidence) / evidence->sides[SIDE_BASE].mean, 2) - 1;
}

/* With whole degrees of freedom, P(|T| < t) is a finite series in the cosine of this angle. */
double student_tail(double t, unsigned freedom)
{
    double angle = atan(t / sqrt(freedom)), cosine = cos(angle);
    bool odd = freedom % 2;
    double sum = 0, term = odd ? cosine : 1;
    for (unsigned power = odd; power + 2 <= freedom; power += 2) {
        sum += term;
        term *= cosine * cosine * (power + 1) / (power + 2);
    }
    double within = odd ? (angle + sin(angle) * sum) / G_PI_2 : sin(angle) * sum;
    return CLAMP((1 - within) / 2, 0, 1);
}
