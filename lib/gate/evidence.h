/* Whether one quantity grew from the base runs to the new ones. docs/internals/gate.md gives the
 * model.
 *
 * Each run gives a value and a yardstick to divide it by, both from samples. The test is Student's,
 * on the square roots of those ratios: sampling adds the same variance to a root whatever its size,
 * and a value of 0 needs no special case. */
#pragma once

#include <stdbool.h>

/* With fewer runs on both sides together, the noise between runs is assumed, not measured. */
#define MIN_RUNS_FOR_NOISE 6
#define ASSUMED_NOISE 0.10

typedef enum {
    SIDE_BASE,
    SIDE_NEW,
} SideIndex;

typedef struct {
    unsigned runs;
    double values, yardsticks; /* sums */
    double mean, squares;      /* of the roots; `squares` sums their squared deviations */
    double sampling;           /* the sum of the variances that sampling gives the roots */
} EvidenceSide;

/* Starts as zeros. */
typedef struct {
    EvidenceSide sides[2];
} Evidence;

/* `quantum` is what one sample is worth. */
void evidence_add_ratio(Evidence *evidence, SideIndex side, double value, double yardstick,
                        double quantum);

/* For a value that is compared as it is. */
void evidence_add_value(Evidence *evidence, SideIndex side, double value, double quantum);

/* The rest need a run on each side. */

double evidence_mean(const Evidence *evidence, SideIndex side);

/* 0.3 for 30%; INFINITY if the base has nothing. */
double evidence_growth(const Evidence *evidence);

/* How much more a new run has than it would with no growth. */
double evidence_excess(const Evidence *evidence);

/* The standard error of log(1 + growth). */
double evidence_error(const Evidence *evidence);

/* The chance of at least this much growth between runs of the same code. */
double evidence_chance(const Evidence *evidence);

/* The growth whose chance would be `level`. */
double evidence_noise(const Evidence *evidence, double level);

/* P(T > t) in Student's distribution. */
double student_tail(double t, unsigned freedom);
